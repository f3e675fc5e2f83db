"""Settings of a dataset: where its files are, how to read them and how to split them."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from spanflow.settings.base import Count, Metric, Positive, Settings, Share
from spanflow.settings.reading import ReadOptions
from spanflow.settings.validation import Validation


class PinnedFile(Settings):
    """A public file: its path in the mirror folder, its address and its hash."""

    path: str
    url: Annotated[str, Field(pattern=r"^https?://")]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")]


Source = Annotated[
    Annotated[str, Field(min_length=1), Tag("path")] | Annotated[PinnedFile, Tag("pinned")],
    Discriminator(lambda value: "pinned" if isinstance(value, dict | PinnedFile) else "path"),
]


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Sources = Annotated[tuple[Source, ...], BeforeValidator(as_list)]
Remark = Annotated[str, BeforeValidator(lambda text: "" if text is None else text)]


class Split(Settings):
    """The shares taken for a split that has no files: `test` of everything, then `dev` of the rest."""

    seed: Count = 1
    """Picks the sentences."""
    test: Annotated[Share, Field(gt=0, lt=1)] = 0.2
    """The share of all sentences."""
    dev: Annotated[Share, Field(gt=0, lt=1)] = 0.1
    """The share of the rest."""


class Fold(Settings):
    """The part of train and dev that one run of a cross-validation holds out."""

    number: Positive
    of: Positive


class Dataset(Settings):
    """A labelled corpus: its files, how to read and split them, and whom to credit."""

    train: Sources = ()
    """A source, or a list of them. It is `[]` while there is only a word list."""
    dev: Sources = ()
    """Without it, a part of train."""
    test: Sources = ()
    """Without it, a part of train."""
    files: Sources = ()
    """Sources whose file names say which split each belongs to."""
    weak: Sources = ()
    """Sources that rules or a model labelled. They are trained on, and never reach dev or test."""
    read: ReadOptions = ReadOptions()
    """The reading flags, with `_` for `-`."""
    split: Split = Split()
    validation: Validation = Validation()
    """Changes the top-level block."""
    metric: Metric = "span_f1"
    """The score that promotion and sweeps compare."""
    credit: Remark = ""
    """Shown with the scores."""
    licence: Remark = ""
    """Shown in the model card."""
    how_to_get: Remark = ""
    """Shown when the files are missing."""

    @model_validator(mode="after")
    def _has_files(self) -> Self:
        if not (self.files or self.weak or "train" in self.model_fields_set):
            raise ValueError("needs `train` or `files`")
        return self

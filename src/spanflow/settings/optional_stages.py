"""Settings of the stages that an experiment may do without: augmentation, distillation and a fast form."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from spanflow.settings.base import Count, Number, Positive, Settings, Share
from spanflow.settings.data import as_list


class Augment(Settings):
    """Extra training sentences that are made by rule."""

    use: Literal["none", "alone", "mixed", "first"] = "none"
    """How the augmented sentences join the gold ones."""
    source: Annotated[str, Field(min_length=1)] = "ltrc"
    """The name of the dataset entry whose files are read."""
    sentences: Positive = 5000
    """How many sentences to make."""
    seed: Count = 1
    """Picks the sample."""
    labels: Literal["groups", "syntax"] = "groups"
    """The rules' word groups, or the source's own parts of speech and chunks."""

    respell: Share = 0.0
    """The share of the training sentences that are learnt a second time, under a spelling trick."""

    @model_validator(mode="after")
    def _syntax_comes_first(self) -> Self:
        if self.labels == "syntax" and self.use in ("alone", "mixed"):
            raise ValueError("syntax labels are not the dataset's, so they can only be learned with `use: first`")
        return self


class Distil(Settings):
    """Extra training sentences that a teacher model labels."""

    teacher: Annotated[str, Field(min_length=1)]
    """A registered name, which means its champion, a `models:/` URI or a model folder."""
    sources: Annotated[tuple[str, ...], BeforeValidator(as_list), Field(min_length=1)]
    """The names of the dataset entries whose text the teacher labels."""
    sentences: Positive | None = None
    """The most sentences to label."""
    use: Literal["first", "mixed"] = "first"
    """Learn them before the gold ones, or together. With no transformer, the default is `mixed`."""
    temperature: Annotated[Number, Field(ge=1)] | None = None
    """With one, the student learns the teacher's probabilities, evened out by it, instead of its tags.
    With no transformer, the default is 1."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """With bfloat16, the teacher labels with its float weights in that precision, and not in the form it ships in."""
    start: Literal["pretrained", "teacher"] = "pretrained"
    """Whose weights the student's encoder starts with."""


class Lists(Settings):
    """Word lists that overrule the model. Each is a text file or a sheet, or several."""

    always: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """Words and phrases that are always marked, each with its type if it has one."""
    never: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """Those that never are, each with the one phrase in which it is safe if it is not safe everywhere."""


class Export(Settings):
    """The form that a version ships in."""

    enabled: bool = True
    """Ship the encoder as int8, which is several times as fast as its float weights on a CPU."""
    max_loss: Number = 1.0
    """The most points on dev that int8 may clearly cost, or that a student may score below its teacher."""
    max_share: Share = 0.5
    """The largest share of dev's words that a student with no transformer may hand to its teacher."""

"""params.yaml as a whole, with recipes already merged into the experiments that name them."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from spanflow.errors import InputError
from spanflow.migrations import Stored
from spanflow.settings.base import Count, Positive, Settings
from spanflow.settings.data import Dataset
from spanflow.settings.model import Decoder, Fit, Flag, Head, Precision, without_loss_per_word
from spanflow.settings.operations import Operations
from spanflow.settings.optional_stages import Augment, Distil, Export, Lists
from spanflow.settings.promotion import Promotion
from spanflow.settings.validation import Validation


def _known_format(number: int) -> int:
    try:
        Stored.PARAMS.check(number)
    except InputError as error:
        raise ValueError(error.message) from None
    return number


def check_name(name: str) -> str:
    """Names end up in paths, shell commands and model URIs, so they are kept plain."""
    if not (name.isascii() and name[:1].isalpha() and name.replace("-", "").replace("_", "").isalnum()):
        raise ValueError("a name starts with a Latin letter and goes on with letters, digits, - and _")
    return name


Name = Annotated[str, Field(max_length=64), AfterValidator(check_name)]


def _learns_probabilities(head: Head) -> bool:
    return head.kind == "auto" or not without_loss_per_word(head)


class Recipe(Fit):
    """How to make a model, whatever the data."""

    decoder: Decoder = "viterbi"
    """How scores become tags."""
    target_precision: Precision | None = None
    """Give the model the lowest threshold with this span precision on dev."""
    flag: Flag = Flag()
    """Choose the threshold at which a post is flagged for this precision or recall on dev."""
    augment: Augment = Augment()
    train_sentences: Positive | None = None
    """Train on a fixed sample of this size."""
    distil: Distil | None = None
    export: Export = Export()

    @field_validator("distil")
    @classmethod
    def _suits_a_student(cls, distil: Distil | None, known: ValidationInfo) -> Distil | None:
        frozen, head = known.data.get("frozen"), known.data.get("head")
        if not (distil and frozen and head) or frozen.has_transformer:
            return distil
        if distil.start == "teacher":
            raise ValueError("a model with no transformer can't start from the teacher's; leave out distil.start")
        usual = {"use": "mixed", "temperature": 1.0 if _learns_probabilities(head) else None}
        return distil.model_copy(update={key: usual[key] for key in usual.keys() - distil.model_fields_set})

    @model_validator(mode="after")
    def _first_phase_has_one_task(self) -> Self:
        if self.distil and self.distil.use == self.augment.use == "first" and self.augment.labels == "syntax":
            raise ValueError("a first phase can't teach both syntax and the teacher's labels; set distil.use to mixed")
        return self

    @model_validator(mode="after")
    def _head_can_learn_probabilities(self) -> Self:
        if self.distil and self.distil.temperature and not _learns_probabilities(self.head):
            raise ValueError(
                f"{without_loss_per_word(self.head)}, so it can't learn a teacher's probabilities for each word; "
                "set distil.temperature to null, or choose another head"
            )
        return self

    @property
    def fit(self) -> Fit:
        return Fit(**{key: getattr(self, key) for key in Fit.model_fields}).shipped_as(int8=self.export.enabled)


class Experiment(Recipe):
    """A recipe applied to a dataset. Its name is also that of its registered model."""

    dataset: str
    """The dataset's name."""
    recipe: str | None = None
    """The recipe that its own keys change."""
    lists: Lists = Lists()
    promotion: Promotion = Promotion()

    @property
    def datasets(self) -> list[str]:
        """Every dataset that the model learns from."""
        augmenting = [self.augment.source] if self.augment.use != "none" else []
        return list(dict.fromkeys([self.dataset, *augmenting, *(self.distil.sources if self.distil else ())]))


Axis = Annotated[list[Any], Field(min_length=1)] | Annotated[dict[str, dict[str, Any]], Field(min_length=1)]
"""The values of one setting, or named bundles of settings. The first is the baseline."""


class Sweep(Settings):
    """Variants of an experiment, each trained at several seeds and tested against the first."""

    base: str
    """The experiment to vary."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Dotted settings for every run."""
    grid: dict[str, Axis]
    """Each axis with its values, baseline first."""
    seeds: Annotated[list[Count], Field(min_length=1)] = Field(default_factory=lambda: [1, 2, 3])
    """Each variant runs at these seeds."""
    keep_weights: bool = False
    """Keep each run's model."""
    folds: Annotated[Count, Field(ge=2, le=100)] | None = None
    """Cross-validate with this many folds."""


class Params(Settings):
    """The whole of params.yaml."""

    format: Annotated[Positive, AfterValidator(_known_format)] = Stored.PARAMS.version
    """The version of this file's format."""
    mirror: str = "../shared/data"
    """A folder with copies of the public files."""
    built_in: tuple[Literal["recipes", "sweeps", "datasets", "experiments"], ...] = ()
    """The sections in which spanflow's own entries can be named too."""
    default_experiments: Annotated[list[Name], Field(min_length=1)]
    """What runs when no experiment is named."""
    validation: Validation = Validation()
    promotion: Promotion = Promotion()
    recipes: dict[Name, Recipe] = Field(default_factory=dict)
    datasets: dict[Name, Dataset]
    experiments: dict[Name, Experiment]
    sweeps: dict[Name, Sweep] = Field(default_factory=dict)
    operations: Operations = Operations()

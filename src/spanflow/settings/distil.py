"""Which model teaches a student, and on what text."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from spanflow.settings.base import Number, Positive, Settings, unless_default
from spanflow.settings.data import as_list


class Distil(Settings):
    teacher: Annotated[str, Field(min_length=1)]
    """A registered name, which means its champion, a `models:/` URI or a model folder."""
    sources: Annotated[tuple[str, ...], BeforeValidator(as_list), Field(min_length=1)]
    """The names of the dataset entries whose text the teacher labels."""
    sentences: Positive | None = None
    """The most sentences to label."""
    use: Literal["first", "mixed"] = "first"
    """Learn them before the gold ones, or together."""
    temperature: Annotated[Number, Field(ge=1)] | None = unless_default(None)
    """With one, the student learns the teacher's probabilities, evened out by it, instead of its tags."""
    precision: Literal["float32", "bfloat16"] = unless_default("float32")
    """The precision of the teacher's matrix products."""
    start: Literal["pretrained", "teacher"] = unless_default("pretrained")
    """Whose weights the student's encoder starts with."""

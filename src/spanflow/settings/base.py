"""What all settings have in common."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


class Settings(BaseModel):
    """Frozen, and refuses keys that it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def unless_default(default: Any) -> Any:
    """A default that dumps leave out.

    Runs, checkpoints and stored scores are known by a hash of their settings. Any key added since format 1 must use
    this, or they would all count as out of date.
    """
    return Field(default, exclude_if=lambda value: value == default)


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Number = Annotated[float, BeforeValidator(_not_a_flag), Field(ge=0)]
Share = Annotated[Number, Field(le=1)]
Count = Annotated[int, BeforeValidator(_not_a_flag), Field(ge=0)]
Positive = Annotated[Count, Field(ge=1)]

Metric = Literal["exact_match", "span_f1", "macro_f1"]

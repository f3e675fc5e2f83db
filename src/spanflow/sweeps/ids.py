"""The ids of a sweep's runs. They come from data and settings alone, so they outlast releases and hold anywhere."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from spanflow.files import digest
from spanflow.migrations.sweeps import as_first_hashed
from spanflow.pipeline.plan import Plan

FOLDER = "_sweeps"
"""Under data/ and runs/. No experiment can have this name."""
_INCIDENTAL = {"release", "mirror", "code", "pinned", "arrivals"}
"""The keys of a plan that are neither data nor settings."""


def id_of(plans: Sequence[Plan]) -> str:
    """Only what differs from its default counts, so a new setting or a new stage changes no id."""
    return digest({plan.stage: changed for plan in plans if (changed := _changes(plan))})[:12]


def first_id_of(plans: Sequence[Plan], *, fine_tune_on_gpu: bool = False) -> str:
    """The id that scores of format 1 have for the same plans."""
    hashed = [
        as_first_hashed(f"plan {plan.stage}", plan.model_dump(mode="json"), changed, fine_tune_on_gpu=fine_tune_on_gpu)
        for plan in plans
        if (changed := _changes(plan))
    ]
    return digest(hashed)[:12]


def _changes(value: Any) -> Any:
    """A dump without the defaults. Unlike pydantic's own, it keeps the `kind` that tells one head from another."""
    if isinstance(value, list | tuple):
        return list(map(_changes, value))
    if not isinstance(value, BaseModel):
        return to_jsonable_python(value)
    ignored = _INCIDENTAL if isinstance(value, Plan) else ()
    return {
        name: _changes(getattr(value, name))
        for name, field in type(value).model_fields.items()
        if name == "kind" or (name not in ignored and getattr(value, name) != _default(field))
    }


def _default(field: Any) -> Any:
    return field.default_factory() if field.default_factory else field.default

"""What all settings have in common, as typed classes and as the nested dicts that are merged into them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from spanflow.errors import InputError

Tree = dict[str, Any]


class Settings(BaseModel):
    """Frozen, and refuses keys that it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Number = Annotated[float, BeforeValidator(_not_a_flag), Field(ge=0)]
Share = Annotated[Number, Field(le=1)]
Count = Annotated[int, BeforeValidator(_not_a_flag), Field(ge=0)]
Positive = Annotated[Count, Field(ge=1)]

Metric = Literal["exact_match", "span_f1", "macro_f1"]


def merge(base: Any, over: Any) -> Any:
    """`over` laid on `base`, key by key. Naming another `kind` starts afresh, since kinds have different keys."""
    if not isinstance(base, dict) or not isinstance(over, dict):
        return over
    if "kind" in over and over["kind"] != base.get("kind", over["kind"]):
        return over
    return base | {key: merge(base.get(key), value) for key, value in over.items()}


def nest(values: Mapping[str, Any]) -> Tree:
    """`{"a.b": 1}` as `{"a": {"b": 1}}`."""
    tree: Tree = {}
    for key, value in values.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        tree = merge(tree, value)
    return tree


def dotted(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The reverse of `nest`: each value under its dotted key."""
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def parse_overrides(overrides: Iterable[str]) -> Tree:
    """`KEY=VALUE` arguments by their dotted keys. A value is YAML, as it would be in params.yaml."""
    from ruamel.yaml import YAML, YAMLError  # the small install has none

    parsed = {}
    for override in overrides:
        key, equals, value = (part.strip() for part in override.partition("="))
        if not key or not equals:
            raise InputError(f"--set {override}: write KEY=VALUE, such as --set training.epochs=3")
        try:
            parsed[key] = YAML(typ="safe", pure=True).load(value)
        except (YAMLError, ValueError, RecursionError) as error:
            raise InputError(f"--set {override}: the value is not valid YAML; a list is written [a, b]") from error
    return parsed

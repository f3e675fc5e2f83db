"""Says what is wrong with a setting, and what was probably meant."""

import difflib
import re
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

Key = tuple[str | int, ...]
Model = typing.TypeVar("Model", bound=BaseModel)


class SettingError(Exception):
    """A problem at a key, before it is known which line or flag the key came from."""

    def __init__(self, key: Key, problem: str) -> None:
        super().__init__(f"{'.'.join(map(str, key))}: {problem}" if key else problem)
        self.key, self.problem = key, problem


def suggest(given: object, valid: Iterable[str]) -> str:
    choices = list(valid)
    nearest = difflib.get_close_matches(str(given).lower(), choices, n=1, cutoff=0.4)
    return (f"did you mean {nearest[0]!r}? " if nearest else "") + f"choose from: {', '.join(choices) or '(none)'}"


def require(name: object, known: Mapping[str, Any], what: str, key: Key = ()) -> None:
    if not isinstance(name, str) or name not in known:
        raise SettingError(key, f"there is no {what} {name!r}; {suggest(name, known)}")


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)


def _keys_at(model: type[BaseModel], location: Sequence[str | int]) -> list[str]:
    """The keys allowed where pydantic's `location` points. Its other parts are names, indices and kinds."""
    models, at_name = [model], False
    for part in location:
        fields = [each.model_fields[str(part)] for each in models if part in each.model_fields]
        if fields and not at_name:
            models = list(_models_in(fields[0].annotation))
            at_name = typing.get_origin(fields[0].annotation) is dict
        else:
            kinds = [each for each in models if "kind" in each.model_fields]
            models = [each for each in kinds if each.model_fields["kind"].default == part] or models
            at_name = False
    return list(dict.fromkeys(key for each in models for key in each.model_fields))


def _as_written(location: Sequence[str | int], tree: Any) -> Key:
    """`location` without the parts that pydantic adds for the branches of a union."""
    key = []
    for part in location:
        if (isinstance(tree, dict) and part in tree) or (isinstance(tree, list) and isinstance(part, int)):
            key.append(part)
            tree = tree[part]  # type: ignore[index]
    return tuple(key)


def explain(error: ValidationError, model: type[BaseModel], tree: Any, under: Key = ()) -> SettingError:
    """One of the error's problems in plain words. An unknown key comes first, as it often causes the others."""
    found = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    location, given, context = found["loc"], found["input"], found.get("ctx", {})
    key = under + _as_written(location, tree)
    match found["type"]:
        case "extra_forbidden":
            valid = _keys_at(model, location[:-1])
            holders = [each for each in valid if location[-1] in _keys_at(model, (*location[:-1], each))]
            advice = f"it belongs under {' or '.join(holders)}" if holders else suggest(location[-1], valid)
            return SettingError(key, f"unknown key; {advice}")
        case "missing":
            return SettingError(key, f"the key {location[-1]!r} is missing")
        case "literal_error":
            choices = [choice.strip("'") for choice in re.split(r", | or ", context["expected"])]
            return SettingError(key, f"{given!r} is not allowed; {suggest(given, choices)}")
        case "union_tag_invalid":
            choices = re.findall(r"'(\w+)'", context["expected_tags"])
            return SettingError((*key, "kind"), f"{context['tag']!r} is no kind; {suggest(context['tag'], choices)}")
        case "union_tag_not_found":
            return SettingError(key, "the key 'kind' is missing")
        case "model_type" | "model_attributes_type" | "dict_type":
            return SettingError(key, f"should hold indented keys, not {'nothing' if given is None else repr(given)}")
    problem = found["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return SettingError(key, problem if isinstance(given, dict) else f"{given!r} is not allowed: {problem}")


def typed(model: type[Model], tree: Any, under: Key = ()) -> Model:
    try:
        return model.model_validate(tree)
    except ValidationError as error:
        raise explain(error, model, tree, under) from None

"""Writes reference.md from the commands' help and the settings' attribute docstrings: `make reference`."""

import ast
import inspect
import json
import typing
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from spanflow.cli.app import build_app
from spanflow.settings.params import Params
from spanflow.settings.reading import ReadOptions
from spanflow.settings.validation import Grades

PAGE = Path(__file__).with_suffix(".md")
_DESCRIBED_ELSEWHERE = (ReadOptions, Grades)
_INTRODUCTION = (
    "# Reference\n\n`make reference` generates this page. Bold values hold where a key is left out, so a recipe may "
    "have others. Without a `frozen` block, the encoder is fine-tuned."
)


def _table(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [list(head), ["---" for _ in head], *rows]
    return "\n".join("|" + "|".join(cell.replace("|", "\\|") for cell in line) + "|" for line in lines)


def _is_for_reading(option: Any) -> bool:
    return getattr(option, "rich_help_panel", None) == "Reading"


def _flag_values(option: Any) -> str:
    """The default in bold, among the choices if there are any."""
    if option.required or option.is_flag:
        return "required" if option.required else ""
    default = option.show_default if isinstance(option.show_default, str) else option.default
    choices = _literals(option.type_descriptor.annotation) or ([] if default in (None, (), []) else [default])
    return _choices(map(str, choices), str(default))


def _literals(annotation: Any) -> list[Any]:
    literals = [each for each in _within(annotation) if typing.get_origin(each) is typing.Literal]
    return [choice for each in literals for choice in typing.get_args(each)]


def _choices(values: Iterable[str], default: str) -> str:
    return "/".join(f"**`{each}`**" if each == default else f"`{each}`" for each in values)


def _flags(options: Iterable[Any]) -> str:
    rows = ([f"`{each.opts[0]}`", _flag_values(each), each.help or ""] for each in options)
    return _table(["Flag", "Values", "Meaning"], rows)


def _commands() -> Iterator[str]:
    reading, described = {}, set()
    for name, command in typer.main.get_command(build_app()).commands.items():
        if command.hidden:
            continue
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        words = [(each.metavar or each.name.upper()).strip("[]") for each in arguments]
        usage = [word if each.required else f"[{word}]" for word, each in zip(words, arguments, strict=True)]
        notes = [f"`{word}`: {each.help}" for word, each in zip(words, arguments, strict=True) if each.help]
        shared = {each.name: each for each in command.params if _is_for_reading(each)}
        reading |= shared
        own = [each for each in command.params if each not in arguments and each.name not in shared]
        repeated = [each for each in own if _flags([each]) in described]
        described |= {_flags([each]) for each in own}
        also = [f"`{each.opts[0]}`" for each in repeated] + (["[reading flags](#reading-flags)"] if shared else [])
        yield f"### `{' '.join([name, *usage])}`"
        yield " ".join([command.help.splitlines()[0], *notes, *([f"Also takes {', '.join(also)}."] if also else [])])
        if fresh := [each for each in own if each not in repeated]:
            yield _flags(fresh)
    yield "### Reading flags"
    yield _flags(reading.values())


def descriptions(model: type[BaseModel]) -> dict[str, str]:
    """The first line of each field's attribute docstring."""
    found = {}
    for owner in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        for field, after in pairwise(ast.parse(inspect.getsource(owner)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                found[field.target.id] = after.value.value.splitlines()[0]
    return found


def _within(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in typing.get_args(annotation):
        yield from _within(argument)


def _blocks(field: FieldInfo) -> list[type[BaseModel]]:
    found = [each for each in _within(field.annotation) if isinstance(each, type) and issubclass(each, BaseModel)]
    return [] if str in _within(field.annotation) and typing.get_origin(field.annotation) is tuple else found


def _values(field: FieldInfo) -> str:
    """The default, and after it the other choices."""
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    if isinstance(default, BaseModel) or default in ((), {}, ""):
        return ""
    choices = _literals(field.annotation)
    values = dict.fromkeys([default, *choices]) if choices else [default]
    texts = [each if isinstance(each, str) else json.dumps(each, separators=(",", ":")) for each in values]
    return _choices(texts, texts[0])


def _settings(model: type[BaseModel], path: str, seen: set[type[BaseModel]]) -> Iterator[str]:
    """A table of the model's keys, less those of a base that has had its table; then one for each block in it."""
    inherited = {key for base in model.__mro__[1:] if base in seen for key in base.model_fields}
    seen.add(model)
    fields = {key: field for key, field in model.model_fields.items() if key not in inherited}
    text, kind = descriptions(model), fields.pop("kind", None)
    blocks = {
        key: [each for each in _blocks(field) if each not in _DESCRIBED_ELSEWHERE] for key, field in fields.items()
    }
    title = f"`{path}`" if path else "Top level"
    yield f"### {title}" + (f", `kind: {kind.default}`" if kind else "")
    rows = [
        [f"`{key}`", _values(fields[key]), text.get(key, "")]
        for key in fields
        if key in text or not _blocks(fields[key])
    ]
    yield _table(["Key", "Values", "Meaning"], rows) if rows else "No keys."
    for key, models in blocks.items():
        named = ".NAME" if typing.get_origin(fields[key].annotation) is dict else ""
        for each in models:
            if each not in seen:
                yield from _settings(each, f"{path}.{key}{named}".lstrip("."), seen)


def reference() -> str:
    settings = "A key that `params.yaml` leaves out has its default. An experiment takes a recipe's keys too."
    parts = [_INTRODUCTION, "## Commands", *_commands(), "## Settings", settings, *_settings(Params, "", set())]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")

"""Three-way merges of a workspace's files: what spanflow wrote, what the user has made of it, and the new text."""

import builtins
import re
import subprocess
import symtable
import tempfile
from pathlib import Path

from ruamel.yaml import YAML, YAMLError

_KEY = re.compile(r"^(?:(?: *#.*| *)\n)*( {2})?([\w.-]+):", re.MULTILINE)
"""A top-level key of dvc.yaml or a stage's name, with the comments above it."""


class ConflictError(Exception):
    """Both sides changed one thing. The message says what."""


def merge(name: str, written: str, edited: str, new: str) -> str:
    if edited in (written, new):
        return new
    if written == new:
        return edited
    if name.endswith("ignore"):
        return _merge_patterns(written, edited, new)
    return (_merge_stages if name.endswith(".yaml") else _merge_python)(written, edited, new)


def _merge_lines(written: str, edited: str, new: str) -> str:
    with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch:
        for name, text in (("edited", edited), ("written", written), ("new", new)):
            Path(scratch, name).write_text(text, encoding="utf-8")
        command = ["git", "merge-file", "--stdout", "edited", "written", "new"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise ConflictError(done.stderr.strip() or "this release changes the same lines")
    return done.stdout


def _merge_patterns(written: str, edited: str, new: str) -> str:
    """The user's own lines go after spanflow's, since in an ignore file the last match wins."""
    old, own, fresh = written.splitlines(), edited.splitlines(), new.splitlines()
    kept = [line for line in fresh if not line or line in own or line not in old]
    lines = [*kept, *(line for line in own if line not in (*old, *fresh))]
    return "\n".join(lines).strip("\n") + "\n"


def _merge_python(written: str, edited: str, new: str) -> str:
    merged = _merge_lines(written, edited, new)
    try:
        lost = _undefined(merged) - _undefined(edited)
    except SyntaxError as error:
        raise ConflictError(f"merged with this release's changes, it is not valid Python ({error.msg})") from None
    if lost:
        raise ConflictError(f"this release's file no longer defines {', '.join(sorted(lost))}")
    return merged


def _undefined(source: str) -> set[str]:
    module = symtable.symtable(source, "flow", "exec")
    tables, used = [module], set()
    for table in tables:
        tables += table.get_children()
        used |= {each.get_name() for each in table.get_symbols() if each.is_global() and each.is_referenced()}
    defined = {each.get_name() for each in module.get_symbols() if each.is_assigned() or each.is_imported()}
    return used - defined - {*dir(builtins), "__file__"}


def _merge_stages(written: str, edited: str, new: str) -> str:
    """Stage by stage, so that one of the user's own never collides with a change to its neighbour."""
    old, own, fresh = map(_sections, (written, edited, new))
    order = list(fresh)
    for before, key in zip([None, *own], own, strict=False):
        if key not in order:
            order.insert(_place(order, before, key), key)
    parts = []
    for key in order:
        base, mine, theirs = (each.get(key, "") for each in (old, own, fresh))
        try:
            parts.append(theirs if _same(mine, base) or _same(mine, theirs) else _merge_lines(base, mine, theirs))
        except ConflictError:
            raise ConflictError(f"this release changes {key[-1]} too") from None
    try:
        YAML(typ="safe", pure=True).load(merged := "".join(parts))
    except YAMLError:
        raise ConflictError("merged with this release's changes, it is not valid YAML") from None
    return merged


def _place(order: list[tuple[str, ...]], before: tuple[str, ...] | None, key: tuple[str, ...]) -> int:
    """Right after the section that it followed; a top-level key, after all that is under that one."""
    if before is None:
        return 0
    return 1 + max(index for index, each in enumerate(order) if each[: len(key)] == before[: len(key)])


def _sections(text: str) -> dict[tuple[str, ...], str]:
    text = text.rstrip("\n") + "\n"
    starts: dict[tuple[str, ...], int] = {}
    top = ""
    for found in _KEY.finditer(text):
        if not found[1]:
            top = found[2]
            starts[top,] = found.start() if starts else 0
        elif top == "stages":
            starts[top, found[2]] = found.start()
    ends = [*starts.values(), len(text)][1:]
    return {key: text[start:end] for (key, start), end in zip(starts.items(), ends, strict=True)}


def _same(one: str, other: str) -> bool:
    """But for the layout, which `dvc stage add` changes throughout the file."""
    comments = [re.findall(r"(?:^|\s)(#.*)", each) for each in (one, other)]
    try:
        load = YAML(typ="safe", pure=True).load
        return comments[0] == comments[1] and load(one) == load(other)
    except YAMLError:
        return one == other

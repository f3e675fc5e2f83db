"""Which split each file is, from its name."""

from collections.abc import Sequence
from pathlib import Path

import regex

from spanflow.errors import InputError, Origin
from spanflow.quality.tables import TRAIN

_NAME_PARTS = regex.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ROLES = {
    TRAIN: regex.compile(r"train(ing)?(set|data)?"),
    "dev": regex.compile(r"(dev(el(opment)?)?|val(id(ation)?)?)(set|data)?"),
    "test": regex.compile(r"test(ing)?(set|data)?"),
}


def name_splits(files: Sequence[Path]) -> dict[str, Path]:
    """Train, dev and test first, each the first file whose name says so; any other file goes by its path.

    If no name says train, the first file whose name says nothing is train.
    """
    _refuse_repeats(files)
    roles = {file: _role(file) for file in files}
    silent = [file for file in files if roles[file] is None]
    if silent and TRAIN not in roles.values():
        roles[silent[0]] = TRAIN
    firsts = {role: file for file, role in reversed(roles.items())}
    named = {role: firsts[role] for role in _ROLES if role in firsts}
    others = [file for file in files if file not in named.values()]
    return named | {f"./{file}" if str(file) in _ROLES else str(file): file for file in others}


def _role(file: Path) -> str | None:
    parts = [part.lower() for part in _NAME_PARTS.findall(file.name)]
    said = [role for role, pattern in _ROLES.items() if any(map(pattern.fullmatch, parts))]
    return said[0] if len(said) == 1 else None


def _refuse_repeats(files: Sequence[Path]) -> None:
    seen = set()
    for file in files:
        if file.resolve() in seen:
            raise InputError("this file is given twice. Each file is a split: name it once", Origin(str(file)))
        seen.add(file.resolve())

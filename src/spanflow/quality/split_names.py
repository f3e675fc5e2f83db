"""Which split each file is, from its name."""

from collections.abc import Sequence
from pathlib import Path

from spanflow.corpus.splitting import splits_named
from spanflow.errors import InputError, Origin
from spanflow.quality.tables import TRAIN

_ROLES = (TRAIN, "dev", "test")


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
    said = splits_named(file.name)
    return said[0] if len(said) == 1 else None


def _refuse_repeats(files: Sequence[Path]) -> None:
    seen = set()
    for file in files:
        if file.resolve() in seen:
            raise InputError("this file is given twice. Each file is a split: name it once", Origin(str(file)))
        seen.add(file.resolve())

"""Whole-or-nothing writes, hashes, versioned JSON, and CSV cells that stay text."""

import errno
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from spanflow.errors import InputError, Origin
from spanflow.migrations import Stored

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FORMULA = re.compile(r"'*+\s*+(?![+-][0-9]*+\.?[0-9]*+(?<=[0-9])(?:[eE][+-]?[0-9]++)?\Z)[=+@-]")


@contextmanager
def naming(target: Path | str, draft: Path | None = None) -> Iterator[None]:
    """Make a failed write name its target. The system names no file for a full disk, and else only the draft."""
    try:
        yield
    except OSError as error:
        if (error.filename is None and error.errno in _NO_ROOM) or (draft and draft.name in str(error.filename)):
            error.filename, error.filename2 = str(target), None
        raise


def _draft_prefix(target: Path) -> str:
    return f".spanflow-{digest(target.name)[:8]}-"


def drafts_of(path: Path) -> list[Path]:
    """What `staged` is making for `path`, or was making in a process that was killed."""
    return list(path.resolve().parent.glob(f"{_draft_prefix(path.resolve())}*"))


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a path beside `path` at which to make a file or folder; it replaces `path` only if the block ends well.

    What is replaced passes on its permissions and, where the system allows it, its owner.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{_draft_prefix(target)}{uuid.uuid4().hex[:12]}{target.suffix}")
    try:
        with naming(path, draft):
            yield draft
            with suppress(FileNotFoundError):
                _pass_on_access(target, draft)
            if draft.is_dir() and target.is_dir():
                shutil.rmtree(target)
            draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        with suppress(OSError):  # on a read-only disk this would hide the first error
            draft.unlink()


def _pass_on_access(old: Path, new: Path) -> None:
    status = old.stat()
    for owner in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.chown(new, *owner)
    with suppress(PermissionError):  # some mounted drives have no modes
        shutil.copymode(old, new)


def write_text(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_versioned(path: Path, value: Mapping[str, Any], stored: Stored = Stored.RECORD) -> None:
    """Store a JSON object with the version of its format under `format`."""
    write_json(path, stored.stamped(value))


def read_versioned(path: Path, stored: Stored = Stored.RECORD) -> dict[str, Any]:
    """Read what `write_versioned` stored, migrated to this release's version. One from a later release is refused."""
    try:
        value = read_json(path)
    except ValueError as error:
        raise InputError(f"this file is damaged or was not written by spanflow ({error})", Origin(str(path))) from error
    return stored.migrated(value, Origin(str(path)))


def as_text_cell(cell: Any) -> Any:
    """Put an apostrophe before a CSV cell that a spreadsheet would run as a formula. A number is none.

    A cell that already looks so guarded gets one more, which lets `from_text_cell` restore any text.
    """
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def from_text_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def sha256_of(path: Path) -> str:
    """In large blocks, since a thread that hashes beside a busy one waits for the interpreter after each."""
    found = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 24):
            found.update(block)
    return found.hexdigest()


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=os.fspath).encode()).hexdigest()

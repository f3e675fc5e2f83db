"""Whole-or-nothing writes, hashes and versioned JSON."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from spanflow.errors import InputError, Origin


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a path beside `path` at which to make a file or folder; it replaces `path` only if the block ends well."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".spanflow-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            shutil.rmtree(path)
        draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_versioned(path: Path, value: Mapping[str, Any], version: int = 1) -> None:
    """Store a JSON object with the version of its format under `format`."""
    write_json(path, {"format": version, **value})


def read_versioned(path: Path, newest: int = 1) -> dict[str, Any]:
    """Read what `write_versioned` stored, without its `format` key. A format from a later release is refused."""
    try:
        value = read_json(path)
        version = int(value.pop("format"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"this file is damaged or was not written by spanflow ({error})", Origin(str(path))) from error
    if version > newest:
        raise InputError(f"format {version} is from a later release; upgrade spanflow to read it", Origin(str(path)))
    return value


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=os.fspath).encode()).hexdigest()

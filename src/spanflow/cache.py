"""The user's cache, which all workspaces share. It only saves time, and may be deleted at any moment."""

import hashlib
import logging
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from spanflow.errors import InputError
from spanflow.files import read_versioned, sha256_of, staged, write_text, write_versioned

log = logging.getLogger(__name__)

DEFAULT_LIMIT_GB = 10
_REMEMBER_ABOVE_BYTES = 1 << 24
_HASHES = "hashes.json"


def cache_folder() -> Path:
    if chosen := os.environ.get("SPANFLOW_CACHE"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_cache_path  # late, so that a Hugging Face folder's copy of this module needs none

    return user_cache_path("spanflow")


def encoders_folder() -> Path:
    """It has an entry for each encoder that was exported, or trained in a first phase."""
    return cache_folder() / "encoders"


def size_limit() -> int:
    """In bytes."""
    given = os.environ.get("SPANFLOW_CACHE_GB") or DEFAULT_LIMIT_GB
    with suppress(ValueError, OverflowError):
        if float(given) >= 0:
            return int(float(given) * 1e9)
    raise InputError(f"SPANFLOW_CACHE_GB is {given!r}; set it to a number of gigabytes, such as {DEFAULT_LIMIT_GB}")


def _checksum_of(path: Path) -> str:
    from xxhash import xxh3_128  # late, as platformdirs is

    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_128).hexdigest()


def remembered_sha256(path: Path) -> str:
    """A large file's hash is remembered under a checksum, which reads every byte too, but several times as fast."""
    if path.stat().st_size < _REMEMBER_ABOVE_BYTES:
        return sha256_of(path)
    note = cache_folder() / "hashes" / _checksum_of(path)
    with suppress(OSError):
        if re.fullmatch("[0-9a-f]{64}", known := note.read_text(encoding="ascii", errors="ignore")):
            return known
    found = sha256_of(path)
    with suppress(OSError):
        if _checksum_of(path) == note.name:  # else the file changed while it was read
            write_text(note, found)
    return found


def take_entry(entry: Path, folder: Path) -> bool:
    """Copy all of the entry's files into `folder`, or none if one is missing or damaged."""
    hashes = {}
    with suppress(OSError, InputError):
        hashes = read_versioned(entry / _HASHES)
        if hashes.keys() == {path.name for path in entry.iterdir()} - {_HASHES} and all(
            remembered_sha256(shutil.copyfile(entry / name, folder / name)) == content
            for name, content in hashes.items()
        ):
            with suppress(OSError):
                os.utime(entry)
            return True
    for name in hashes:
        (folder / name).unlink(missing_ok=True)
    if entry.exists():
        log.warning("%s is damaged, so it is made again", entry)
    return False


def keep_entry(files: Sequence[Path], entry: Path) -> None:
    try:
        with staged(entry) as draft:
            draft.mkdir()
            for path in files:
                shutil.copyfile(path, draft / path.name)
        write_versioned(entry / _HASHES, {path.name: remembered_sha256(path) for path in files})
    except OSError as error:
        log.warning("the encoder could not be cached in %s (%s)", entry.parent, error)

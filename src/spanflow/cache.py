"""The user's cache, which all workspaces share. It only saves time, and may be deleted at any moment."""

import os
from contextlib import suppress
from pathlib import Path

from spanflow.errors import InputError
from spanflow.files import digest, sha256_of, write_text

DEFAULT_LIMIT_GB = 10
_REMEMBER_ABOVE_BYTES = 1 << 24


def cache_folder() -> Path:
    if chosen := os.environ.get("SPANFLOW_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "spanflow"


def size_limit() -> int:
    """In bytes."""
    given = os.environ.get("SPANFLOW_CACHE_GB") or DEFAULT_LIMIT_GB
    with suppress(ValueError, OverflowError):
        if float(given) >= 0:
            return int(float(given) * 1e9)
    raise InputError(f"SPANFLOW_CACHE_GB is {given!r}; set it to a number of gigabytes, such as {DEFAULT_LIMIT_GB}")


def remembered_sha256(path: Path) -> str:
    """A large file is hashed again only once it has changed. The kernel's change time can't be set back."""
    stat = path.stat()
    if stat.st_size < _REMEMBER_ABOVE_BYTES:
        return sha256_of(path)
    identity = [path.resolve(), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    note = cache_folder() / "hashes" / digest(identity)[:32]
    with suppress(OSError):
        if len(known := note.read_text(encoding="ascii", errors="ignore")) == 64:
            return known
    found = sha256_of(path)
    with suppress(OSError):
        write_text(note, found)
    return found

"""Hashes of a model's files. A large file is read once, and then known by its inode, size and modification time.

Unlike `cache.remembered_sha256`, this leaves out the path and the change time, which differ with every new hard link.
"""

from contextlib import suppress
from pathlib import Path

from spanflow.files import digest, sha256_of, write_text

_LARGE = 1 << 20


def file_hash(path: Path, state: Path | None) -> str:
    if state is None or path.stat().st_size < _LARGE:
        return sha256_of(path)
    note = _note(path, state)
    with suppress(FileNotFoundError):
        if known := note.read_text():
            return known
    found = sha256_of(path)
    # The note is named after the file as it was, so one that was written to meanwhile is read again next time.
    write_text(note, found)
    return found


def remember_hash(path: Path, state: Path, known: str) -> None:
    if path.stat().st_size >= _LARGE:
        write_text(_note(path, state), known)


def _note(path: Path, state: Path) -> Path:
    stat = path.stat()
    return state / "mlflow" / "hashes" / digest([stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns])[:32]

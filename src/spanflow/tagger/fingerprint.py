"""A model's fingerprint, the hash of its files, and the check that a registered version still has its own."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from spanflow.cache import remembered_sha256
from spanflow.errors import SpanflowError
from spanflow.files import digest

TAGGER = "tagger"
"""The spanflow model folder inside an MLflow model."""
CARD = "model_card.md"
"""Beside it. Every release has written the fingerprint there, so a copy can be checked without its registry."""


class DamagedModelError(SpanflowError):
    """A version's files are missing, or are not the ones that were registered."""


def hashes_of(folder: Path) -> dict[str, str]:
    """Each file's hash by its path in the folder. Hidden files, which file browsers leave, are no part of a model."""
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): remembered_sha256(path) for path in files}


def fingerprint_of(folder: Path) -> str:
    """A hash of a model folder's content, which includes its decoder."""
    return digest(hashes_of(folder))


@dataclass(frozen=True)
class ModelFolder:
    """Where a model lies, and the fingerprint that it must have. A check reads every byte, whatever a file's time."""

    path: Path
    fingerprint: str | None = None
    """None if there is nothing to check against, as for a model that was never registered."""
    name: str = "this version"

    @classmethod
    def at(cls, path: Path) -> Self:
        """A folder that was named by its path, which may lie in an MLflow model."""
        card = path.absolute().parent / CARD
        if path.absolute().name != TAGGER or not card.is_file() or not card.with_name("MLmodel").is_file():
            return cls(path)
        found = re.search(rb"^\| Fingerprint \| ([0-9a-f]{64}) \|", card.read_bytes(), re.MULTILINE)
        return cls(path, found[1].decode() if found else None)

    def checked(self) -> Path:
        """The path, or DamagedModelError."""
        if self.fingerprint and fingerprint_of(self.path) != self.fingerprint:
            raise DamagedModelError(
                f"the files of {self.name} at {self.path} are not the ones that were registered. "
                "Restore them from a backup, or use another version"
            )
        return self.path

    @contextmanager
    def checking(self) -> Iterator[Path]:
        """Check on another thread while the block loads the model. Damage outranks any error that it causes there."""
        with ThreadPoolExecutor(1) as pool:
            check = pool.submit(self.checked)
            try:
                yield self.path
            except Exception:
                check.result()
                raise
            check.result()

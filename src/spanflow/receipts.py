"""The rule for users' files: spanflow replaces only what it wrote and nobody has changed since.

A receipt lists the SHA-256 of each file that was written, as `sha256sum` prints it. A folder keeps its receipt inside,
so that the two move together. That of a lone file is in the cache.
"""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from spanflow.cache import cache_folder
from spanflow.errors import InputError, Origin
from spanflow.files import digest, naming, sha256_of, staged, write_text

log = logging.getLogger(__name__)

RECEIPT = ".sha256sums"

Sums = set[tuple[str, str]]
"""Files, each as its hash and its name."""
Changed = Literal["refuse", "keep", "replace"]


class ChangedFileError(InputError):
    """Writing would replace a file that may hold a person's work."""

    def __init__(self, file: Path | str, how: str = "pass --force (force=True in Python)") -> None:
        cause = "spanflow has no record of writing this as it is now, so it may hold someone's work"
        super().__init__(f"{cause}. Move it away, or {how} to replace it", Origin(str(file)))


def read_receipt(receipt: Path) -> Sums:
    """A receipt that is missing or damaged vouches for nothing."""
    with suppress(OSError, UnicodeError):
        return {(line[:64], line[66:]) for line in receipt.read_text(encoding="utf-8").split("\n") if line}
    return set()


def write_receipt(receipt: Path, sums: Sums) -> None:
    write_text(receipt, "".join(f"{sha256}  {name}\n" for name, sha256 in sorted(each[::-1] for each in sums)))


def sums_of(paths: Iterable[Path], folder: Path) -> Sums:
    return {(sha256_of(path), path.relative_to(folder).as_posix()) for path in paths if path.is_file()}


def holds_work(path: Path, name: str, known: Sums) -> bool:
    """Whether there is a file whose contents would be lost: it is not empty, and is none of those `known`."""
    return path.is_file() and path.stat().st_size > 0 and (sha256_of(path), name) not in known


def _receipt_of(file: Path) -> Path:
    return cache_folder() / "receipts" / digest(file.resolve())[:32]


def is_replaceable(file: Path) -> bool:
    return not holds_work(file, "-", read_receipt(_receipt_of(file)))


def check_replaceable(file: Path | None, *, force: bool = False) -> None:
    """Refuse now what `replacing` would refuse, before any slow work."""
    if file and not force and not is_replaceable(file):
        raise ChangedFileError(file)


@contextmanager
def replacing(file: Path, *, force: bool = False) -> Iterator[Path]:
    """As `staged`, for a file that a user named. It is checked again at the end, in case it was edited meanwhile."""
    check_replaceable(file, force=force)
    with staged(file) as draft:
        yield draft
        check_replaceable(file, force=force)
        written = {(sha256_of(draft), "-")}
    with suppress(OSError):  # without a cache, the next run only asks for --force
        write_receipt(_receipt_of(file), written)


@contextmanager
def replacing_in(folder: Path, changed: Changed = "refuse") -> Iterator[Path]:
    """Yield an empty folder, whose files then take the place of those that spanflow wrote in `folder` before.

    Other files stay. `changed` says what to do about one that is in the way. A refusal comes before any change.
    """
    if not folder.exists():
        with staged(folder) as draft:
            draft.mkdir()
            yield draft
            write_receipt(draft / RECEIPT, sums_of(draft.rglob("*"), draft))
        return
    if not folder.is_dir():
        raise InputError("this is a file. Name a folder to write", Origin(str(folder)))
    with tempfile.TemporaryDirectory(prefix=".spanflow-", dir=folder) as name, naming(folder, draft := Path(name)):
        yield draft
        old, new = read_receipt(folder / RECEIPT), sums_of(draft.rglob("*"), draft)
        names, known = sorted(name for _, name in new), old | new
        in_the_way = [name for name in names if changed != "replace" and holds_work(folder / name, name, known)]
        for name in in_the_way:
            if changed == "refuse":
                raise ChangedFileError(folder / name)
            log.warning(
                "%s was edited, so it is kept and may be out of date. Move it away for a new one", folder / name
            )
        write_receipt(folder / RECEIPT, known)  # whenever this is stopped, the receipt covers what is there
        for name in sorted({*names} - {*in_the_way}):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(folder / name)
        for sha256, name in old:
            inside = (folder / name).resolve().is_relative_to(folder.resolve())
            if name not in names and inside and (folder / name).is_file() and sha256_of(folder / name) == sha256:
                (folder / name).unlink()
        write_receipt(folder / RECEIPT, new)

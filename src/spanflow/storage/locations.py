"""A folder or an S3 prefix, behind one protocol. Names are relative to it, with `/` between their parts."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from spanflow.files import sha256_of, staged
from spanflow.storage import s3


class Location(Protocol):
    """A place that holds files: a folder or an S3 prefix. `location_at` makes the right one."""

    def address(self, name: str = "") -> str: ...

    def files(self) -> dict[str, str]:
        """Each file's name, in order, and a fingerprint that changes with its content."""

    def get(self, name: str, path: Path) -> None: ...

    def put(self, path: Path, name: str) -> None:
        """Readers see the whole file or none of it."""

    def remove(self, name: str) -> None: ...


def location_at(address: str, root: Path) -> Location:
    """A relative folder is taken from `root`."""
    if address.startswith("s3://"):
        return Prefix(address.removesuffix("/"))
    return Folder((root / Path(address).expanduser()).resolve())


@dataclass(frozen=True)
class Prefix:
    """A `Location` in S3."""

    uri: str

    def address(self, name: str = "") -> str:
        return f"{self.uri}/{name}"

    def files(self) -> dict[str, str]:
        return {found.uri.removeprefix(self.address()): found.etag for found in s3.objects_under(self.uri)}

    def get(self, name: str, path: Path) -> None:
        s3.download(self.address(name), path)

    def put(self, path: Path, name: str) -> None:
        s3.upload(path, self.address(name))

    def remove(self, name: str) -> None:
        s3.delete(self.address(name))


@dataclass(frozen=True)
class Folder:
    """A `Location` on this machine."""

    path: Path

    def address(self, name: str = "") -> str:
        return f"{self.path}/{name}"

    def files(self) -> dict[str, str]:
        return dict(self._fingerprints())

    def get(self, name: str, path: Path) -> None:
        shutil.copyfile(self.address(name), path)

    def put(self, path: Path, name: str) -> None:
        with staged(Path(self.address(name))) as draft:
            shutil.copyfile(path, draft)

    def remove(self, name: str) -> None:
        Path(self.address(name)).unlink(missing_ok=True)

    def _fingerprints(self) -> Iterator[tuple[str, str]]:
        for path in sorted(filter(Path.is_file, self.path.rglob("*"))):
            try:
                fingerprint = sha256_of(path)
            except FileNotFoundError:
                continue  # renamed since the listing, as an upload is when it ends
            except PermissionError:
                fingerprint = "unreadable"  # `get` will say so, for this file alone
            yield path.relative_to(self.path).as_posix(), fingerprint

"""A folder as one S3 object, so that it is there whole or not at all."""

import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

from spanflow.errors import UnavailableError
from spanflow.files import staged
from spanflow.storage import s3


def exists(uri: str) -> bool:
    try:
        return bool(s3.list_objects(uri))
    except UnavailableError:
        return False


def send(folder: Path, files: Iterable[Path], uri: str) -> None:
    """Upload those files of `folder`. They are not compressed, which would gain little on weights."""
    with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch:
        with zipfile.ZipFile(Path(scratch) / "archive", "w", strict_timestamps=False) as archive:
            for file in files:
                archive.write(file, file.relative_to(folder))
        s3.upload(Path(scratch) / "archive", uri)


def receive(uri: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch, staged(folder) as draft:
        s3.download(uri, Path(scratch) / "archive")
        with zipfile.ZipFile(Path(scratch) / "archive") as archive:
            archive.extractall(draft)

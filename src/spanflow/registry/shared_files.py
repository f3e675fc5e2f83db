"""The embedded registry stores a file once, however many versions hold it.

Each version's file is a hard link to the file named after its hash in one folder. So a version is a whole MLflow model
to any program, and the disk counts the users. Nothing is linked to a file outside the registry, which could be
rewritten in place.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from spanflow.errors import SpanflowError
from spanflow.files import sha256_of


def shared_folder(state: Path) -> Path:
    return state / "mlflow" / "files"


def store_once(state: Path, source: Path, content: str, target: Path) -> None:
    """Give `target` the bytes of `source`, whose hash is `content`. It is a plain copy on a disk without hard links."""
    shared = shared_folder(state) / content
    for folder in (shared.parent, target.parent):
        folder.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        if sha256_of(shared) == content:
            target.hardlink_to(shared)
            return
        shared.unlink()
    shutil.copyfile(source, target)
    if sha256_of(target) != content:
        raise SpanflowError(f"{source} changed while it was being registered; run the command again")
    with suppress(OSError):
        target.chmod(target.stat().st_mode & 0o444)
        shared.hardlink_to(target)

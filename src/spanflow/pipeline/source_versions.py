"""Keeps each file of sources/ in DVC's cache, with a pointer beside it for git.

A pointer for each file, not one for the folder, lets git merge the batches that two people add.
"""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

from spanflow.errors import SpanflowError
from spanflow.workspace.layout import Workspace
from spanflow.workspace.missing import pointer_of
from spanflow.workspace.sources import FOLDER, SourceFile, local_path

log = logging.getLogger(__name__)


def version_sources(workspace: Workspace, files: Sequence[SourceFile]) -> None:
    """`dvc add` for those that are new or changed. It takes none of DVC's locks, so that a stage can call it."""
    folder = workspace.root.resolve() / FOLDER
    paths = {local_path(workspace, file.name).resolve() for file in files if file.url is None}
    stale = sorted(path for path in paths if path.is_relative_to(folder) and not _is_recorded(path))
    if not stale:
        return
    from dvc.exceptions import DvcException

    try:
        _add(workspace, stale)
    except DvcException as error:
        raise SpanflowError(f"DVC could not version the files in {folder}: {error}") from error


def _is_recorded(path: Path) -> bool:
    if not pointer_of(path).is_file():
        return False
    with path.open("rb") as file:
        md5 = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    return f"md5: {md5}".encode() in pointer_of(path).read_bytes()


def _add(workspace: Workspace, paths: Sequence[Path]) -> None:
    from dvc.repo import Repo

    with Repo(str(workspace.root.resolve())) as repo:
        owners = {Path(out.fs_path): Path(out.stage.path) for out in repo.index.outs}
        for path in paths:
            pointer = pointer_of(path)
            # The user's own stage may write the file, or git or a `dvc add` of its folder may version it.
            if any(owners.get(each, pointer) != pointer for each in (path, *path.parents)):
                continue
            if repo.scm.is_tracked(str(path)):
                continue
            if repo.scm.is_ignored(str(pointer)):
                log.warning("%s/ is not versioned, as .gitignore leaves all of it out; run: spanflow upgrade", FOLDER)
                return
            stage = repo.stage.create(
                single_stage=True, validate=False, fname=str(pointer), wdir=str(path.parent), outs=[path.name]
            )
            stage.outs[0].save()
            stage.outs[0].commit(relink=False)
            stage.dump()

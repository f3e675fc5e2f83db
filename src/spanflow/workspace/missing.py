"""Notices a source that has gone, so that a corpus never shrinks unless the user has said so.

Two things remember a source, and git carries both to a clone: its DVC pointer, and the plan of each `ingest` that
read it. The plans also cover what has no pointer, such as an S3 object.
"""

import os
import shlex
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from spanflow.errors import InputError, Origin
from spanflow.files import read_json, write_json
from spanflow.workspace.layout import DataFolder, Workspace

POINTER = ".dvc"
_MOST_NAMED = 5


def pointer_of(path: Path) -> Path:
    return path.with_name(path.name + POINTER)


def refuse_missing(workspace: Workspace, sources: Sequence[str], present: Collection[str]) -> None:
    """Stop if a file that was under one of `sources` is not among `present`.

    With no file and no pointer at all, as in a clone of a workspace that never versioned them, the caller decides.
    """
    pointed = {name for source in sources for name in _pointed_at(workspace, source)}
    copies = {name: copy for name, copy in _ingested(workspace) if present and _is_under(name, sources)}
    gone = sorted(name for name in {*pointed, *copies} - {*present} if not _path(workspace, name).exists())
    if not gone:
        return
    first = gone[0]
    if workspace.home != workspace.root:
        restore = f"A DVC experiment sees only what git knows, so `git add` {shlex.quote(first + POINTER)}"
    elif first in pointed:
        restore = f"Get it back with `dvc pull`, or in the workspace that had it `dvc checkout {shlex.quote(first)}`"
    elif copies[first].is_dir():
        restore = f"Put it back; there is a copy in {copies[first].relative_to(workspace.root)}"
    else:
        restore = "Put it back"
    others = f", and so {'is 1 other' if len(gone) == 2 else f'are {len(gone) - 1} others'}" if len(gone) > 1 else ""
    named = gone if len(gone) <= _MOST_NAMED else [each for each in sources if any(_is_under(n, [each]) for n in gone)]
    edit = "take it out of params.yaml and " if first in sources else ""
    raise InputError(
        f"this source is gone{others}. {restore}. To go on without it, {edit}run: spanflow forget {shlex.join(named)}",
        Origin(first),
    )


def forget(workspace: Workspace, names: Sequence[str]) -> list[str]:
    """Confirm that these sources, or the missing files under these folders, are meant to be gone. Returns them."""
    ingested = {name for name, _ in _ingested(workspace)}
    gone: set[str] = set()
    for given in names:
        known = {name for name in ingested if _means(workspace, given, name)}
        for source in (given, os.path.relpath(given, workspace.root)):
            known.update(_pointed_at(workspace, source))
        if not known:
            raise InputError("is no source that this workspace has read", Origin(given))
        if not (missing := {name for name in known if not _path(workspace, name).exists()}):
            raise InputError("is still there; delete or move it first", Origin(given))
        gone |= missing
    for data, plan in _plans(workspace):
        kept = [file for file in plan["files"] if file["name"] not in gone]
        if kept != plan["files"]:
            # With its hash of the sources cleared, the plan can no longer stand in for them.
            write_json(data.plan("ingest"), plan | {"files": kept, "sources": ""})
    for name in gone:
        pointer_of(_path(workspace, name)).unlink(missing_ok=True)
    return sorted(gone)


def _path(workspace: Workspace, name: str) -> Path:
    return workspace.root / Path(name).expanduser()


def _is_under(name: str, sources: Sequence[str]) -> bool:
    return any(f"{name}/".startswith(f"{source.rstrip('/')}/") for source in sources)


def _means(workspace: Workspace, given: str, name: str) -> bool:
    """A source is typed as params.yaml has it, or as a path from the current folder."""
    return _is_under(name, [given]) or _path(workspace, name).resolve().is_relative_to(Path(given).resolve())


def _pointed_at(workspace: Workspace, source: str) -> Iterator[str]:
    path = _path(workspace, source)
    if path.name and pointer_of(path).is_file():
        yield source
    for pointer in path.rglob(f"?*{POINTER}"):
        yield f"{source.rstrip('/')}/{pointer.relative_to(path).with_suffix('')}"


def _plans(workspace: Workspace) -> Iterator[tuple[DataFolder, dict[str, Any]]]:
    for data in map(DataFolder, sorted((workspace.root / "data").glob("*"))):
        try:
            plan = read_json(data.plan("ingest"))
        except (OSError, ValueError):  # no plan, or git's conflict markers in it; the next run writes it anew
            continue
        yield data, plan


def _ingested(workspace: Workspace) -> Iterator[tuple[str, Path]]:
    """Each source in a plan, with the folder into which `ingest` copies it."""
    for data, plan in _plans(workspace):
        yield from ((file["name"], data.raw) for file in plan["files"])

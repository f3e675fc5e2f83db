"""Clears what a killed run has left: its entries in DVC's table of locks, and unfinished files."""

import shutil
from contextlib import suppress
from pathlib import Path

import psutil

from spanflow.files import read_json
from spanflow.workspace.layout import Workspace

_DRAFTS = ".spanflow-*"


def clear_leftovers(workspace: Workspace) -> None:
    """Call this under DVC's lock. While another DVC command runs a stage, nothing is touched."""
    table = workspace.root / ".dvc" / "tmp" / "rwlock"
    holders = _holders(table)
    if any(_is_running(pid, table.stat().st_mtime) for pid in holders):
        return
    table.unlink(missing_ok=True)
    folders = [workspace.root / name for name in ("data", "runs", "results", "report", ".spanflow/downloads")]
    for draft in [draft for folder in folders for draft in folder.rglob(_DRAFTS)]:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)


def _holders(table: Path) -> set[int]:
    try:
        locks = read_json(table)
    except (FileNotFoundError, ValueError):  # DVC was killed while it wrote the file
        return set()
    readers = [holder for holders in locks.get("read", {}).values() for holder in holders]
    return {holder["pid"] for holder in (*readers, *locks.get("write", {}).values())}


def _is_running(pid: int, since: float) -> bool:
    """DVC asks only if the id exists, which it does for a zombie, and after a container's restart for a stranger."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= since + 1
    return False

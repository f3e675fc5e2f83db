"""The files that spanflow writes into a workspace, and how `upgrade` renews them while keeping the user's edits."""

import difflib
import itertools
import logging
import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from spanflow import migrations
from spanflow.errors import InputError, Origin, SpanflowError
from spanflow.files import read_versioned, staged, write_versioned
from spanflow.migrations import Stored
from spanflow.settings.built_in import TEMPLATE
from spanflow.workspace.layout import Workspace
from spanflow.workspace.merging import ConflictError, merge

log = logging.getLogger(__name__)

RECORD = "template.lock"
"""Kept by git, so that any clone can be upgraded."""
KEEP_SOURCES = "sources/.gitkeep"
"""dvc.yaml depends on that folder, so every clone must have it."""
_FIRST_RECORD = Path(migrations.__file__).with_name("template-0.1.lock")
"""What the first release wrote. It left no record of its own."""
_REPOSITORY_IGNORES = "\n# The lines from here on are for spanflow's own repository"
"""Where, in .gitignore, the lines that every workspace needs end."""


def is_checkout(workspace: Workspace) -> bool:
    """Whether the workspace's files are the template itself."""
    return workspace.root.resolve() == TEMPLATE.resolve()


def current_files() -> dict[str, str]:
    """Each file's text in this release, by its path in a workspace."""
    flows = [f"flows/{flow.name}" for flow in sorted((TEMPLATE / "flows").glob("*.py"))]
    names = ["dvc.yaml", *flows, ".gitignore", ".dvcignore", ".dvc/.gitignore"]
    files = {name: (TEMPLATE / name).read_text(encoding="utf-8") for name in names}
    ignores = files[".gitignore"]
    return files | {".gitignore": ignores[: ignores.index(_REPOSITORY_IGNORES)], KEEP_SOURCES: ""}


def recorded_files(workspace: Workspace) -> dict[str, str]:
    """The same, as the release that made or last upgraded the workspace wrote them."""
    if is_checkout(workspace):
        return current_files()
    own = workspace.root / RECORD
    lines = read_versioned(own if own.is_file() else _FIRST_RECORD, Stored.TEMPLATE)["files"]
    return {name: "".join(each) for name, each in lines.items()}


def record_files(workspace: Workspace, files: dict[str, str]) -> None:
    write_versioned(
        workspace.root / RECORD,
        {"files": {name: text.splitlines(True) for name, text in files.items()}},
        Stored.TEMPLATE,
    )


def link_command(workspace: Workspace) -> None:
    """Lets a bare `dvc repro` find this installation's command."""
    command, link = Path(sys.executable).with_name("spanflow"), workspace.state / "bin" / "spanflow"
    if command.is_file():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(command)


@dataclass(frozen=True)
class Change:
    """What an upgrade does to one file."""

    name: str
    text: str | None
    """None removes the file."""
    note: str
    backup: Path | None = None

    def __str__(self) -> str:
        return f"{self.name}: {self.note}"


def upgrade(workspace: Workspace, *, overwrite: bool = False) -> list[Change]:
    """Change every file or none. With `overwrite`, a file whose edits can't be kept is set aside and replaced."""
    if is_checkout(workspace):
        return []
    written, new = recorded_files(workspace), current_files()
    changes, conflicts = [], []
    for name in new | written:
        edited = _read(workspace, name)
        try:
            change = _change(name, written.get(name), edited, new.get(name))
        except ConflictError as conflict:
            conflicts.append(f"{name}: {conflict}. Your edits:\n{_edits(written.get(name, ''), edited or '')}")
            backup = _free_name(workspace.root / name)
            change = Change(name, new.get(name), f"your file was moved to {backup.name}", backup)
        if change.text != edited:
            changes.append(change)
    if conflicts and not overwrite:
        raise SpanflowError(
            "\n".join(conflicts) + "\nNothing was changed. "
            "To upgrade, run `spanflow upgrade --overwrite`, which keeps each such file as FILE.orig, "
            "and then make these edits again."
        )
    _apply(workspace, changes)
    record_files(workspace, new)
    link_command(workspace)
    _name_tracked_text(workspace)
    return changes


def upgrade_first_release(workspace: Workspace) -> None:
    """Upgrade a workspace that can't run as it is: its flows import modules that have moved, or a stage is gone."""
    tasks = _read(workspace, "flows/tasks.py")
    has_first_flows = tasks and "spanflow.api.flows" not in tasks and not (workspace.root / RECORD).is_file()
    if has_first_flows or "${spanflow} export " in (_read(workspace, "dvc.yaml") or ""):
        log.info("This workspace has the pipeline of an earlier release, which must be upgraded before it can run")
        for change in upgrade(workspace):
            log.info("  %s", change)


def _name_tracked_text(workspace: Workspace) -> None:
    """Git goes on tracking a file that it took under an earlier .gitignore."""
    command = ["git", "-c", "core.quotePath=false", "ls-files", "--cached", "--ignored", "--exclude-standard"]
    found = subprocess.run(command, cwd=workspace.root, capture_output=True, text=True, errors="replace", check=False)
    if names := found.stdout.splitlines():
        others = f" and {len(names) - 10} more" if len(names) > 10 else ""
        log.warning(
            "git already tracks files that may hold corpus text: %s%s. To stop tracking one, run: git rm --cached FILE",
            *(", ".join(names[:10]), others),
        )


def _read(workspace: Workspace, name: str) -> str | None:
    try:
        return (workspace.root / name).read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return None
    except UnicodeDecodeError as error:
        raise InputError("is not UTF-8 text; save it with that encoding", Origin(name)) from error


def _change(name: str, written: str | None, edited: str | None, new: str | None) -> Change:
    if edited is None:
        return Change(name, new, "added")
    if new is None:
        if edited != written:
            raise ConflictError("this release has no such file")
        return Change(name, None, "removed")
    if written is None and edited != new:
        raise ConflictError("this release has a file of the same name")
    text = merge(name, written or "", edited, new)
    return Change(name, text, "updated" if edited == written else "updated, keeping your edits")


def _edits(written: str, edited: str) -> str:
    lines = difflib.unified_diff(written.splitlines(), edited.splitlines(), n=2, lineterm="")
    return "".join(f"  {line}\n" for line in itertools.islice(lines, 2, None))


def _free_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}{f'.{number}' if number else ''}.orig") for number in itertools.count())
    return next(name for name in names if not name.exists())


def _apply(workspace: Workspace, changes: list[Change]) -> None:
    """Every file is written in full before any is replaced, so a full disk changes nothing."""
    with ExitStack() as drafts:
        for change in changes:
            path = workspace.root / change.name
            if change.text is not None:
                drafts.enter_context(staged(path)).write_text(change.text, encoding="utf-8", newline="")
            if change.backup:
                shutil.copyfile(path, drafts.enter_context(staged(change.backup)))
    for change in changes:
        if change.text is None:
            (workspace.root / change.name).unlink()

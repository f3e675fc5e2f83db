"""The files that spanflow writes into a workspace, and the record of them that `upgrade` merges against."""

import sys
from pathlib import Path

from spanflow.files import read_versioned, write_versioned
from spanflow.settings.built_in import TEMPLATE
from spanflow.workspace.layout import Workspace

RECORD = "template.lock"
"""Kept by git, so that any clone can be upgraded."""
KEEP_SOURCES = "sources/.gitkeep"
"""dvc.yaml depends on that folder, so every clone must have it."""
_FIRST_RECORD = Path(__file__).with_name("template-0.1.lock")
"""What the first release wrote. It left no record of its own."""
_WORKSPACE_IGNORES = "# The workspace's"
"""Where, in .gitignore, the lines that every workspace needs begin."""


def is_checkout(workspace: Workspace) -> bool:
    """Whether the workspace's files are the template itself."""
    return workspace.root.resolve() == TEMPLATE.resolve()


def current_files() -> dict[str, str]:
    """Each file's text in this release, by its path in a workspace."""
    flows = [f"flows/{flow.name}" for flow in sorted((TEMPLATE / "flows").glob("*.py"))]
    names = ["dvc.yaml", *flows, ".gitignore", ".dvcignore", ".dvc/.gitignore"]
    files = {name: (TEMPLATE / name).read_text(encoding="utf-8") for name in names}
    ignores = files[".gitignore"]
    return files | {
        ".gitignore": "\n__pycache__/\n.env\n" + ignores[ignores.index(_WORKSPACE_IGNORES) :],
        KEEP_SOURCES: "",
    }


def recorded_files(workspace: Workspace) -> dict[str, str]:
    """The same, as the release that made or last upgraded the workspace wrote them."""
    own = workspace.root / RECORD
    lines = read_versioned(own if own.is_file() else _FIRST_RECORD)["files"]
    return {name: "".join(each) for name, each in lines.items()}


def record_files(workspace: Workspace, files: dict[str, str]) -> None:
    write_versioned(workspace.root / RECORD, {"files": {name: text.splitlines(True) for name, text in files.items()}})


def link_command(workspace: Workspace) -> None:
    """Lets a bare `dvc repro` find this installation's command."""
    command, link = Path(sys.executable).with_name("spanflow"), workspace.state / "bin" / "spanflow"
    if command.is_file():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(command)

"""Makes a new workspace from the files of the checkout, which a wheel carries as well."""

import io
import logging
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import GROUP
from spanflow.errors import InputError, Origin
from spanflow.files import write_text
from spanflow.settings.base import Settings
from spanflow.settings.params import Name
from spanflow.settings.problems import SettingError, typed
from spanflow.settings.reading import ReadOptions
from spanflow.workspace.layout import Workspace

log = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parent.parent
TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parent.parent
_COPIED = ("dvc.yaml", ".dvcignore", ".dvc/config", ".dvc/.gitignore")
_WORKSPACE_IGNORES = "# The workspace's"
"""Where, in .gitignore, the lines that every workspace needs begin."""
_SAMPLES = ["slang-sample", "grouping-sample"]


class _Choices(Settings):
    name: Name


def create_workspace(
    folder: Path,
    files: Mapping[str, Path],
    *,
    name: str | None = None,
    encoder: str | None = None,
    options: ReadOptions | None = None,
) -> Workspace:
    """A workspace on `files`, by split, or on the bundled samples. Nothing is written unless the files read well."""
    workspace = Workspace(folder.resolve())
    copied = [*_COPIED, *(f"flows/{flow.name}" for flow in sorted((TEMPLATE / "flows").glob("*.py")))]
    for each in ("params.yaml", *copied):
        if (workspace.root / each).exists():
            raise InputError(
                "is already there, and init overwrites nothing; name a new folder", Origin(f"{folder / each}")
            )
    if (files or name) and "train" not in files:
        raise InputError("--dev, --test and --name go with --train FILE")

    yaml = YAML()
    yaml.width = 200
    yaml.indent(mapping=2, sequence=4, offset=2)
    params = yaml.load((TEMPLATE / "params.yaml").read_text(encoding="utf-8"))
    if encoder is not None:
        params["recipes"]["default"]["encoder"] = str(Path(encoder).resolve()) if Path(encoder).is_dir() else encoder
    if files:
        name = _checked_name(name or "mine")
        _use_files(params, workspace, name, files, options or ReadOptions())
    else:
        params["default_experiments"][:] = _SAMPLES
    text = io.StringIO()
    yaml.dump(params, text)

    for each in copied:
        (workspace.root / each).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(TEMPLATE / each, workspace.root / each)
    write_text(workspace.params, text.getvalue())
    _start_git(workspace)
    _link_command(workspace)
    return workspace


def _checked_name(name: str) -> str:
    try:
        return typed(_Choices, {"name": name}).name
    except SettingError as error:
        raise InputError(f"--{error}") from None


def _use_files(params: Any, workspace: Workspace, name: str, files: Mapping[str, Path], options: ReadOptions) -> None:
    corpora = {split: read_corpus(path, options).sentences for split, path in files.items()}
    spans = [span for sentence in corpora["train"] for span in sentence.spans]
    dataset: dict[str, Any] = {split: _bring_in(workspace, name, split, path) for split, path in files.items()}
    grouped = bool(spans) and all(span.label == GROUP and len(span) > 1 for span in spans)
    dataset["metric"] = "exact_match" if grouped else "span_f1"
    if read := options.model_dump(mode="json", exclude_defaults=True):
        dataset["read"] = read
    params["default_experiments"][:] = [name]
    _only(params["datasets"], name, dataset | {"credit": "", "licence": ""})
    _only(params["experiments"], name, {"dataset": name, "recipe": "default"})
    # A floor suits a task that is known. On a first corpus it would only leave the user without a champion.
    params["promotion"]["floors"]["span_f1"] = 0
    for sweep in params["sweeps"].values():
        sweep["base"] = name
        for axis in sweep["grid"].values():
            for variant in [key for key in axis if isinstance(axis, dict) and "augment.use" in axis[key]]:
                del axis[variant]


def _only(section: Any, name: str, value: Any) -> None:
    section.clear()
    section[name] = value


def _bring_in(workspace: Workspace, name: str, split: str, path: Path) -> str:
    """The file's path in the workspace. One from outside is copied in, so that the workspace can be moved."""
    inside = path.resolve()
    if not inside.is_relative_to(workspace.root):
        inside = workspace.root / "sources" / name / split / path.name
        if inside.exists():
            raise InputError("is already there, and init overwrites nothing; name a new folder", Origin(str(inside)))
        inside.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, inside)
        log.info("copied %s to %s; later changes go there", path, inside)
    return inside.relative_to(workspace.root).as_posix()


def _start_git(workspace: Workspace) -> None:
    if not (workspace.root / ".git").exists():
        subprocess.run(["git", "init", "--quiet", "--initial-branch=main"], cwd=workspace.root, check=True)
    ignores = (TEMPLATE / ".gitignore").read_text(encoding="utf-8")
    with (workspace.root / ".gitignore").open("a", encoding="utf-8") as file:
        file.write("\n__pycache__/\n.env\n" + ignores[ignores.index(_WORKSPACE_IGNORES) :])


def _link_command(workspace: Workspace) -> None:
    """Lets a bare `dvc repro` find this installation's command."""
    command, link = Path(sys.executable).with_name("spanflow"), workspace.state / "bin" / "spanflow"
    if command.is_file() and not link.is_symlink():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(command)

"""Workspaces on a toy corpus and the tiny encoder, and the real commands run in them."""

import importlib
import io
import os
import resource
import shutil
import subprocess
import sys
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from ruamel.yaml import YAML

from spanflow.cli.app import main
from spanflow.corpus.writing import write_corpus
from spanflow.pipeline.dvc_repo import Repository
from spanflow.pipeline.executor import only_run
from spanflow.pipeline.run import PipelineRun
from spanflow.settings.base import merge, nest
from spanflow.workspace.create import create_workspace
from spanflow.workspace.layout import Workspace
from tests.support.models import QUICK, SMALL_CONTEXT, toy_splits

BIN = Path(sys.executable).parent
_HELD = ExitStack()
_AUTHOR = {"NAME": "test", "EMAIL": "test@example.com"}
TOY_SETTINGS = {
    "recipes.default": {"frozen": None, "head": {"kind": "softmax"}, "training": {**QUICK, "keep_last": None}},
    "validation.min_sentences": 5,
}
FROZEN = {"recipes.default.frozen": SMALL_CONTEXT, "recipes.default.head.kind": "crf"}


def make_workspace(folder, encoder, name="mine", splits=None):
    """A workspace whose one experiment fine-tunes in a second. Its corpus is sources/{train,dev,test}.conll."""
    files = {split: Path(folder) / "sources" / f"{split}.conll" for split in splits or toy_splits()}
    for split, sentences in (splits or toy_splits()).items():
        write_corpus(sentences, files[split])
    workspace = create_workspace(Path(folder), files, name=name, encoder=str(encoder))
    edit_params(workspace, TOY_SETTINGS)
    return workspace


def edit_params(workspace, settings):
    """Write dotted settings into params.yaml."""
    yaml = YAML(typ="safe")
    yaml.sort_base_mapping_type_on_output = False
    yaml.dump(merge(yaml.load(workspace.params), nest(settings)), workspace.params)


def command(folder, program, *arguments, status=0, stdin="", binaries=BIN, **variables):
    """Run one of the virtual environment's programs, without activating it, and check its exit status."""
    done = subprocess.run(
        [binaries / program, *map(str, arguments)],
        cwd=folder,
        env={**os.environ, **variables},
        input=stdin,
        capture_output=True,
        text=True,
        timeout=1200,
        check=False,
    )
    assert done.returncode == status, f"{done.stdout}\n{done.stderr}"
    return done


def main_in(folder, *arguments):
    """`spanflow ARGUMENT...` in this process, which a test keeps apart and reuses to save the imports."""
    os.chdir(folder)
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            main(list(map(str, arguments)))
        except SystemExit as stop:
            return subprocess.CompletedProcess(arguments, stop.code or 0, out.getvalue(), err.getvalue())


def hold_run(workspace):
    """Keep one stage process for every later `main_in` of this process."""
    _HELD.enter_context(only_run(workspace))


def copy_of(workspace, folder):
    """For a test that changes a workspace which others share."""
    return Workspace(Path(shutil.copytree(workspace.root, folder, symlinks=True)))


def commit_all(folder):
    author = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _AUTHOR.items()}
    for arguments in (["add", "--all"], ["commit", "--message", "Run"]):
        subprocess.run(["git", *arguments], cwd=folder, env=os.environ | author, check=True, capture_output=True)


def run_stages(workspace, *names, overrides=(), until=None, variables=None):
    """Run DVC's stages as a stage process does, but in this one, which has the imports. Returns those that ran."""
    with patch.dict(os.environ, variables or {}), chdir(workspace.root):
        run, repository = PipelineRun.plan(workspace, names, overrides), Repository(workspace)
        kinds = [stage.kind for stage in run.stages]
        stages = run.stages[: len(kinds) - kinds[::-1].index(until) if until else None]
        return [stage.name for stage in stages if repository.act("repro", stage.address, run.overrides_for(stage))]


def run_in_process(workspace, stages):
    """Do the stages' work without DVC, which saves each its imports."""
    for stage in stages:
        importlib.import_module(f"spanflow.pipeline.stages.{stage.kind}").run(workspace, *filter(None, [stage.item]))


@contextmanager
def room_for(size):
    """As on a full disk, the system refuses a write that would take any file past `size` bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

"""DVC's own commands, in a workspace that has run once without promoting."""

import json
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from dvc.repo import Repo

from spanflow.pipeline.dvc_repo import NO_PROMOTE_VARIABLE
from spanflow.registry.overview import list_models
from tests.support.registry import runs_of
from tests.support.workspaces import BIN, command, commit_all, copy_of, edit_params, make_workspace, run_stages

pytestmark = pytest.mark.slow

AUTHOR = {f"GIT_{role}_{key}": "test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
FEW_COLUMNS = "--only-changed", "--drop", "State|Exec|params.yaml$|sources|results|[^:]*/[^:]*$"


@pytest.fixture(scope="module")
def tried(tmp_path_factory, tiny_encoder):
    workspace = make_workspace(tmp_path_factory.mktemp("dvc") / "workspace", tiny_encoder)
    run_stages(workspace, variables={NO_PROMOTE_VARIABLE: "1"})
    commit_all(workspace.root)
    return workspace


@pytest.fixture
def workspace(tried, tmp_path, monkeypatch):
    monkeypatch.chdir((copy := copy_of(tried, tmp_path / "copy")).root)
    return copy


def standing(workspace):
    (model,) = list_models(workspace.state)
    return len(model.versions), model.champion


def status():
    with Repo() as repo:
        return repo.status()


def test_no_promote_holds_a_version_and_the_run_that_promotes_it_says_so(workspace, cli):
    assert "version 1, held" in cli("run", "--no-promote").out
    assert standing(workspace) == (1, None)
    assert "The champion is version 1 now" in cli("run").out
    assert standing(workspace) == (1, 1)


def test_status_names_only_the_registrys_stages_until_a_setting_or_a_source_changes(workspace):
    assert status() == {"register@mine": ["always changed"], "promote@mine": ["always changed"]}
    edit_params(workspace, {"recipes.default.training.epochs": 3})
    with (workspace.root / "sources/train.conll").open("a") as source:
        source.write("\nनया\tO\n")
    assert status()["plan@mine"] == [{"changed deps": {"params.yaml": "modified", "sources": "modified"}}]


def test_params_diff_shows_what_set_changed_and_dvc_repro_would_undo_it(workspace):
    run_stages(workspace, overrides=["training.epochs=3"], until="plan")
    with Repo() as repo:
        assert repo.params.diff()["diff"] == {"runs/mine/plan/set.json": {"training.epochs": {"old": None, "new": 3}}}
    assert "plan@mine" in status()


def test_a_temporary_experiment_registers_in_the_workspace_and_never_promotes(workspace):
    change = "+experiments.mine.decoder=argmax"
    done = command(workspace.root, "dvc", "exp", "run", "--temp", "-S", change, PATH="/usr/bin:/bin", **AUTHOR)
    assert "version 2, held" in done.stderr
    assert "Running stage 'train@mine'" not in done.stdout
    assert standing(workspace) == (2, None)
    assert json.loads(workspace.outcome("mine").read_text())["version"] == 1
    table = command(workspace.root, "dvc", "exp", "show", "--csv", *FEW_COLUMNS).stdout
    header = table.splitlines()[0].split(",")
    assert "experiments.mine.decoder" in header
    assert len(header) <= 12, header


def test_a_queued_experiment_logs_to_the_workspaces_mlflow_and_never_promotes(workspace, tmp_path):
    log = tmp_path / "log"
    variables = {"PATH": f"{BIN}:/usr/bin:/bin", **AUTHOR}  # DVC starts its worker by name
    command(workspace.root, "dvc", "exp", "run", "--queue", "-S", "+experiments.mine.seed=2", **variables)
    try:
        # Into a file: the worker would hold a pipe open, and a race in its message queue can keep it from ever ending.
        command(
            workspace.root, "sh", "-c", 'dvc exp run --run-all > "$0" 2>&1', log, binaries=Path("/bin"), **variables
        )
    finally:
        for worker in workspace.root.glob(".dvc/tmp/exps/celery/dvc-exp-worker-*.pid"):
            with suppress(psutil.NoSuchProcess):
                psutil.Process(int(worker.read_text())).kill()  # it would wait ten seconds for more
    assert "version 2, held" in log.read_text()
    assert standing(workspace) == (2, None)
    runs = runs_of(workspace.state, "mine")
    assert {run.data.params["seed"]: run.info.status for run in runs} == {"1": "FINISHED", "2": "FINISHED"}
    table = command(workspace.root, "dvc", "exp", "show", *FEW_COLUMNS).stdout
    assert "experiments.mine.seed" in table
    assert max(map(len, table.splitlines())) <= 120, table

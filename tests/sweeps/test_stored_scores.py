"""Which stored scores a sweep reuses, and which may share a row."""

import shlex
import shutil

import pytest
from pydantic import create_model

from spanflow.pipeline.plan import PACKAGE, Planner
from spanflow.report.sweep_tables import markdown
from spanflow.scoring.summary import summarise
from spanflow.scoring.sweeps import SweepResult
from spanflow.settings.loading import Configuration
from spanflow.settings.model import CrfHead, FlowHead, Training
from spanflow.sweeps.driver import SweepRun
from spanflow.sweeps.ids import id_of
from spanflow.workspace.layout import Workspace
from tests.conftest import ROOT
from tests.support.encoders import cache_as
from tests.support.models import toy_splits
from tests.support.workspaces import copy_of, edit_params, make_workspace, run_in_process


def swept(workspace, *overrides):
    run = SweepRun.plan(workspace, "tiny", overrides)
    for job in run.jobs:
        run_in_process(workspace, [stage for stage in job.stages if stage.kind != "validate"])
        run.record(job)
    return run


def rows(run):
    return [(row.variant["decoder"], row.seeds) for row in summarise(run.result(), "dev")]


def seeds_to_train(run):
    return [job.plan.fit.seed for job in run.jobs]


@pytest.fixture(scope="module")
def stored(tmp_path_factory, tiny_encoder):
    workspace = make_workspace(tmp_path_factory.mktemp("stored"), tiny_encoder, splits=toy_splits(train=16, dev=6))
    sweep = {"base": "mine", "seeds": [1, 2], "set": {"training.epochs": 1}, "grid": {"decoder": ["viterbi", "argmax"]}}
    edit_params(workspace, {"sweeps": None})
    edit_params(workspace, {"sweeps.tiny": sweep})
    swept(workspace)
    return workspace


@pytest.fixture
def workspace(stored, tmp_path):
    return copy_of(stored, tmp_path / "copy")


@pytest.fixture(params=["code", "release"])
def other_spanflow(request, tmp_path, monkeypatch):
    if request.param == "release":
        monkeypatch.setattr("spanflow.sweeps.driver.__version__", "99.0")
    else:
        package = shutil.copytree(PACKAGE, tmp_path / "spanflow", ignore=shutil.ignore_patterns("__pycache__"))
        (package / "training/loop.py").write_text("FIX = 1")
        monkeypatch.setattr("spanflow.pipeline.plan.PACKAGE", package)


@pytest.mark.slow
def test_a_further_seed_of_the_same_code_is_all_that_is_trained(workspace):
    assert seeds_to_train(SweepRun.plan(workspace, "tiny", ["seeds=[1,2,3]"])) == [3]


@pytest.mark.slow
def test_whole_rows_outlast_a_change_to_spanflow_and_a_further_seed_never_joins_them(workspace, other_spanflow):
    assert swept(workspace).jobs == []
    apart = swept(workspace, "seeds=[3]")
    assert rows(apart) == [("viterbi", 2), ("argmax", 2), ("viterbi", 1), ("argmax", 1)]
    assert all(markdown(apart.result(), ["dev"]).count(each.measured_with) == 3 for each in apart.result().runs)
    whole = swept(workspace, "seeds=[1,2,3]")
    assert (seeds_to_train(whole), rows(whole)) == ([1, 2], [("viterbi", 3), ("argmax", 3)])
    assert SweepResult.load(whole.path) == whole.result()


@pytest.mark.slow
def test_seeds_of_two_commits_of_an_encoder_never_share_a_row(workspace, tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    cache_as(tiny_encoder, "toy/encoder", tmp_path / "hub")
    edit_params(workspace, {"recipes.default.encoder": "toy/encoder"})
    swept(workspace, "seeds=[1]")
    assert seeds_to_train(SweepRun.plan(workspace, "tiny")) == [2]
    model = tmp_path / "hub/models--toy--encoder"
    shutil.copytree(tiny_encoder, model / "snapshots" / ("b" * 40))
    (model / "refs/main").write_text("b" * 40)
    assert seeds_to_train(SweepRun.plan(workspace, "tiny")) == [1, 2]


@pytest.mark.slow
def test_seeds_that_a_change_of_data_drops_are_named(workspace, log):
    edit_params(workspace, {"datasets.mine.read.one_type": "X"})
    assert SweepRun.plan(workspace, "tiny", ["seeds=[3]"]).result().runs == []
    assert "decoder=argmax: the stored scores of seeds 1, 2 are dropped" in log.text


def test_an_id_ignores_a_new_setting_at_its_default_and_tells_heads_apart(tmp_path):
    workspace = make_workspace(tmp_path, "toy/encoder")
    configuration = Configuration.load(workspace.params)
    plan = Planner(workspace, configuration.params, pins=False).train_plan(configuration.experiment("mine"), "data")

    def id_with(**changes):
        return id_of([plan.model_copy(update={"fit": plan.fit.model_copy(update=changes)})])

    later, given = create_model("Later", __base__=Training, new=(int, 1)), plan.fit.training.model_dump()
    assert id_with(training=later(**given)) == id_with() != id_with(training=later(**given, new=2))
    assert len({id_with(), id_with(head=CrfHead()), id_with(head=FlowHead())}) == 3


@pytest.mark.parametrize("path", sorted((ROOT / "results/sweeps").glob("*.json")), ids=lambda path: path.stem)
def test_the_command_of_each_of_this_repositorys_results_reuses_them(path, tmp_path, monkeypatch):
    monkeypatch.setattr(SweepRun, "_write_stages", lambda *_: None)
    workspace, result = Workspace(tmp_path), SweepResult.load(path)
    workspace.sweep_results.mkdir(parents=True)
    shutil.copy(path, workspace.sweep_results)
    shutil.copy(ROOT / "params.yaml", tmp_path)
    name, *flags = shlex.split(result.command)[2:]
    run = SweepRun.plan(workspace, name, [*flags[1:-2:2], f"seeds={result.runs[0].seed}"])
    assert len(run.result().runs) == len(result.runs)
    assert run.jobs == [] or run.grid.keep_weights

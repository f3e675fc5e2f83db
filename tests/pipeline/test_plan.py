"""Which stages a change reaches, seen in their plan files."""

import re
import shutil

import pytest
from ruamel.yaml import YAML

from spanflow.errors import SpanflowError, UnavailableError
from spanflow.files import read_json
from spanflow.pipeline import stages as supplied
from spanflow.pipeline.plan import PACKAGE, Planner
from spanflow.pipeline.run import PipelineRun
from spanflow.pipeline.stage_table import STAGES, run_stage_work
from spanflow.pipeline.stages import ingest, plan
from spanflow.pipeline.stages.train import TrainPlan
from spanflow.settings.loading import load_params
from tests.conftest import ROOT
from tests.support.encoders import cache_as
from tests.support.workspaces import copy_of, edit_params, make_workspace


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    workspace = make_workspace(tmp_path_factory.mktemp("plan"), "../encoder")
    planner = Planner(workspace, load_params(workspace.params))
    planner.files("mine")
    planner.version_sources()
    return workspace


@pytest.fixture
def workspace(planned, tmp_path, tiny_encoder):
    shutil.copytree(tiny_encoder, tmp_path / "encoder")
    return copy_of(planned, tmp_path / "workspace")


def plans(workspace):
    plan.run(workspace, "mine")
    return {path.stem: path.read_text() for path in workspace.root.glob("*/mine/plan/*.json")}


def changed_by(workspace, change):
    before = plans(workspace)
    change()
    return {stage for stage, text in plans(workspace).items() if text != before[stage]} - {"register"}


@pytest.mark.parametrize(
    ("settings", "stages"),
    [
        ({"recipes.default.training.epochs": 9}, {"train"}),
        ({"recipes.horizon.training.epochs": 9}, set()),
        ({"experiments.mine.decoder": "argmax"}, {"evaluate"}),
        ({"experiments.mine.export.max_loss": 2}, {"train"}),
        ({"experiments.mine.subwords.max_length": 64}, {"validate", "prepare", "train"}),
        ({"experiments.mine.augment.sentences": 10}, set()),
        ({"validation.grades.leaks": "warning"}, {"validate"}),
        ({"promotion.confidence": 0.99}, {"promote"}),
        ({"datasets.mine.split.seed": 2}, {"ingest"}),
    ],
)
def test_a_setting_reaches_only_the_stages_that_use_it(workspace, settings, stages):
    assert changed_by(workspace, lambda: edit_params(workspace, settings)) == stages


def test_an_edited_source_or_encoder_is_noticed(workspace):
    source, config = workspace.root / "sources/dev.conll", workspace.root.parent / "encoder/config.json"
    assert changed_by(workspace, lambda: source.write_text("नया\tO\n")) == {"ingest"}
    assert changed_by(workspace, lambda: config.write_text(config.read_text() + " ")) == {"prepare", "train"}


def test_sources_that_are_gone_stand_as_ingested_only_while_params_lists_the_same_ones(workspace, caplog):
    plans(workspace)
    ingest.run(workspace, "mine")
    assert changed_by(workspace, lambda: shutil.rmtree(workspace.root / "sources")) == set()
    assert "Going on with the copy that DVC has" in caplog.text
    edit_params(workspace, {"datasets.mine.train": "sources/other.conll"})
    with pytest.raises(UnavailableError, match=r"other\.conll"):
        plans(workspace)


def test_an_encoder_in_the_home_folder_is_hashed(workspace, monkeypatch):
    monkeypatch.setenv("HOME", str(workspace.root.parent))
    edit_params(workspace, {"recipes.default.encoder": "~/encoder"})
    config = workspace.root.parent / "encoder/config.json"
    assert changed_by(workspace, lambda: config.write_text(config.read_text() + " ")) == {"prepare", "train"}


def test_a_hub_encoder_keeps_the_commit_that_it_was_first_planned_with(workspace, tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    cache_as(tiny_encoder, "toy/encoder", tmp_path / "hub")
    edit_params(workspace, {"recipes.default.encoder": "toy/encoder"})
    (branch,) = (tmp_path / "hub").glob("*/refs/main")
    snapshot = branch.parent.parent / "snapshots" / branch.read_text()
    shutil.copytree(snapshot, snapshot.with_name("b" * 40))
    assert changed_by(workspace, lambda: branch.write_text("b" * 40)) == set()
    assert TrainPlan.load(workspace.run("mine")).job(workspace).fit.encoder == f"toy/encoder@{snapshot.name}"


@pytest.mark.parametrize(
    ("file", "stages"),
    [
        ("training/loop.py", {"train"}),
        ("tagger/heads/crf.py", {"prepare", "train"}),
        ("tagger/context/layers.py", {"prepare", "train"}),
        ("quality/suites.py", {"validate"}),
        ("cli/app.py", set()),
        ("report/page.py", set()),
    ],
)
def test_a_change_to_spanflow_reaches_the_stages_that_run_that_code(workspace, tmp_path, monkeypatch, file, stages):
    package = shutil.copytree(PACKAGE, tmp_path / "spanflow", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr("spanflow.pipeline.plan.PACKAGE", package)
    assert (
        changed_by(workspace, lambda: (package / file).write_text((package / file).read_text() + "FIX = 1")) == stages
    )


def test_code_that_has_moved_away_from_a_stages_patterns_is_an_error(workspace, monkeypatch):
    monkeypatch.setattr(TrainPlan, "code_in", (*TrainPlan.code_in, "training/gone.py"))
    with pytest.raises(SpanflowError, match=r"TrainPlan\.code_in names training/gone\.py"):
        plans(workspace)


def test_the_table_of_stages_has_those_of_dvc_yaml_in_their_order():
    assert list(STAGES) == list(YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"])


def test_what_dvc_does_not_watch_is_noticed_and_planned(workspace):
    plans(workspace)
    plan.require_current(workspace, "mine")
    config = workspace.root.parent / "encoder/config.json"
    config.write_text(config.read_text() + " ")
    with pytest.raises(SpanflowError, match=r"train@mine: something has changed .* repeat the command"):
        plan.require_current(workspace, "mine")
    plan.require_current(workspace, "mine")


def test_the_manuals_recipe_adds_a_stage(workspace, tmp_path, monkeypatch, request):
    module, entry = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)[-2:]
    (tmp_path / "count.py").write_text(module)
    with (workspace.root / "dvc.yaml").open("a") as file:
        file.write(entry)
    monkeypatch.setattr(supplied, "__path__", [*supplied.__path__, str(tmp_path)])
    monkeypatch.setitem(STAGES, "count", "CountPlan")
    kinds = [stage.kind for stage in PipelineRun.plan(workspace).stages]
    for kind in kinds[: kinds.index("count") + 1]:
        run_stage_work(workspace, kind, "mine")
    assert read_json(workspace.run("mine").path / "count.json") == 24

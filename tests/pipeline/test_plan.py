"""Which stages a change reaches, seen in their plan files."""

import shutil

import pytest

from spanflow.errors import UnavailableError
from spanflow.pipeline.stages import ingest, plan
from tests.support.workspaces import edit_params, make_workspace


@pytest.fixture
def workspace(tmp_path, tiny_encoder):
    return make_workspace(tmp_path / "workspace", shutil.copytree(tiny_encoder, tmp_path / "encoder"))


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

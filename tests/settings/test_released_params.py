"""params.yaml and dvc.yaml as the first release shipped them. None of these files is ever regenerated."""

import json
import shutil

import pytest

from spanflow.files import read_json
from spanflow.pipeline.graph import read_stages
from spanflow.settings.grid import expand
from spanflow.settings.loading import Configuration
from spanflow.sweeps.driver import SweepRun
from spanflow.workspace.create import create_workspace
from tests.conftest import ROOT
from tests.support.workspaces import make_workspace, run_in_process

FOLDER = ROOT / "tests" / "fixtures" / "params-0.1"


def as_far_as(found, recorded):
    """`found` without the keys that later releases have added."""
    if isinstance(found, dict) and isinstance(recorded, dict):
        return {key: as_far_as(found[key], recorded[key]) for key in recorded if key in found}
    if isinstance(found, list) and isinstance(recorded, list) and len(found) == len(recorded):
        return list(map(as_far_as, found, recorded))
    return found


def meaning(path):
    configuration = Configuration.load(path)
    return {
        "params": configuration.params.model_dump(mode="json"),
        "runs": {name: len(expand(configuration, name).cells) for name in configuration.params.sweeps},
    }


def test_every_setting_and_default_means_what_it_did():
    """But for `gaps`, whose new default CHANGELOG.md explains."""
    recorded = json.loads((FOLDER / "recorded.json").read_text().replace('"cover"', '"keep"'))
    assert as_far_as(meaning(FOLDER / "params.yaml"), recorded) == recorded


def test_a_sweeps_runs_keep_the_ids_that_their_stored_scores_have(tmp_path):
    workspace = create_workspace(tmp_path, {})
    shutil.copyfile(FOLDER / "params.yaml", workspace.params)
    run = SweepRun.plan(workspace, "grouping", ["seeds=1", "encoder=xlm-r", "method=[plain,rules-first]"])
    assert [run._ids(job, 1)[1] for job in run.jobs] == ["cda7fea25a7e", "f7369563c091"]


@pytest.mark.slow
def test_a_workspace_with_the_first_releases_stages_still_trains(tmp_path, tiny_encoder):
    workspace = make_workspace(tmp_path, tiny_encoder)
    shutil.copyfile(FOLDER / "stages.yaml", workspace.root / "dvc.yaml")
    stages = read_stages(workspace, ["mine"])
    run_in_process(workspace, [stage for stage in stages if stage.kind not in ("validate", "register", "promote")])
    assert read_json(workspace.run("mine").metrics)["dev"]["span_f1"] > 0.9

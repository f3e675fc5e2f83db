"""A whole workspace that the first release made and ran. tests/fixtures/workspace-0.1/README.md describes it."""

import json
import sys
import tarfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from spanflow.files import read_json
from spanflow.workspace.layout import Workspace
from spanflow.workspace.template import current_files, recorded_files
from tests.conftest import ROOT
from tests.support.workspaces import hold_run, main_in

pytestmark = pytest.mark.slow

FOLDER = ROOT / "tests/fixtures/workspace-0.1"
RECORDED = read_json(FOLDER / "recorded.json")
"""What the first release's `spanflow tag` made of the test file, with each version."""


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    with tarfile.open(FOLDER / "workspace.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "tagger")
    return Workspace(tmp_path / "tagger")


def assert_champion_tags_as(cli, version):
    done = cli("tag", "--model", "slang", "sources/slang/test/test.conll")
    assert done.status == 0, done.err
    records = [json.loads(line) for line in done.out.splitlines()]
    assert [" ".join(record["tags"]) for record in records] == RECORDED[str(version)]["tags"]
    scores = [span["score"] for record in records for span in record["spans"]]
    assert scores == pytest.approx(RECORDED[str(version)]["scores"], abs=1e-3)


def with_fresh_flows(folder, *arguments):
    for name in [name for name in sys.modules if name.partition(".")[0] == "flows"]:
        del sys.modules[name]
    return main_in(folder, *arguments)


@pytest.fixture
def spanflow(workspace):
    """Commands in one other process, which keeps its imports, its stage process and its Prefect server."""
    with ProcessPoolExecutor(1, get_context("spawn"), hold_run, [workspace]) as pool:

        def run(*arguments):
            done = pool.submit(with_fresh_flows, workspace.root, *arguments).result(1200)
            assert done.returncode == 0, done.stderr
            return done.stdout

        yield run


def assert_retrains_are_judged(spanflow, cli, *, seed, version):
    """From champion 1, a worse model becomes `version` and a better one the next; the rollback leads back to 1."""

    def run(epochs, rate):
        settings = [f"seed={seed}", f"training.epochs={epochs}", f"training.learning_rate={rate}"]
        return spanflow("run", *(part for each in settings for part in ("--set", each)))

    assert f"version {version}, refused: " in run(2, 1e-3)
    assert_champion_tags_as(cli, 1)
    assert f"version {version + 1}, promoted: it beats version 1" in run(8, 5e-3)
    assert cli("rollback", "slang").status == 0
    assert_champion_tags_as(cli, 1)


def test_it_tags_retrains_and_rolls_back_before_and_after_an_upgrade(workspace, spanflow, cli):
    def own_files(names):
        return {name: (workspace.root / name).read_text() for name in names}

    first, params = recorded_files(workspace), workspace.params.read_text()
    assert_champion_tags_as(cli, 1)
    assert_retrains_are_judged(spanflow, cli, seed=2, version=3)
    assert own_files(first) == first
    assert not list(workspace.root.glob("sources/**/*.dvc"))

    spanflow("upgrade")
    assert own_files(current_files()) == current_files()
    assert workspace.params.read_text() == params
    assert_champion_tags_as(cli, 1)
    assert_retrains_are_judged(spanflow, cli, seed=3, version=5)
    assert len(list(workspace.root.glob("sources/**/*.dvc"))) == 3

    assert cli("rollback", "slang").status == 0  # of a promotion that the first release made
    assert_champion_tags_as(cli, 2)

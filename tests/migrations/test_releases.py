"""Whole workspaces that each earlier release made and ran. The README.md beside each archive describes it."""

import json
import shlex
import shutil
import sys
import tarfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import mlflow.pyfunc
import pytest

from spanflow.corpus.reading import read_corpus
from spanflow.corpus.store import load_sentences
from spanflow.errors import InputError
from spanflow.files import read_json
from spanflow.registry.embedded_store import EmbeddedStore
from spanflow.registry.models import look_up, resolve_model
from spanflow.registry.overview import list_models
from spanflow.registry.pruning import plan_pruning
from spanflow.scoring.sweeps import SweepResult
from spanflow.sweeps.driver import SweepRun
from spanflow.tagger.fingerprint import DamagedModelError
from spanflow.workspace.layout import SPLITS, Workspace
from spanflow.workspace.template import current_files
from tests.conftest import ROOT
from tests.support.registry import client_of, damage
from tests.support.workspaces import hold_run, main_in

pytestmark = pytest.mark.slow

FIRST, SECOND = "workspace-0.1", "workspace-66ee52d"
TEST = "sources/slang/test/test.conll"


@pytest.fixture(params=[FIRST, SECOND])
def release(request):
    return ROOT / "tests/fixtures" / request.param


@pytest.fixture
def workspace(release, tmp_path, monkeypatch):
    with tarfile.open(release / "workspace.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    workspace = Workspace(tmp_path / "tagger")
    workspace.sweep_results.mkdir(exist_ok=True)
    for path in release.glob("heads-*.json"):
        shutil.copy(path, workspace.sweep_results)
    monkeypatch.chdir(workspace.root)
    return workspace


@pytest.fixture
def assert_as_recorded(release):
    """Compares records of the test file with what the release's own `spanflow tag` made of it with a version."""

    def check(records, version):
        recorded = read_json(release / "recorded.json")[str(version)]
        assert [" ".join(record["tags"]) for record in records] == recorded["tags"]
        scores = [span["score"] for record in records for span in record["spans"]]
        assert scores == pytest.approx(recorded["scores"], abs=1e-3)

    return check


def tagged(cli, model="slang"):
    done = cli("tag", "--model", model, TEST)
    assert done.status == 0, done.err
    return [json.loads(line) for line in done.out.splitlines()]


def test_its_versions_and_its_saved_model_tag_as_they_did(workspace, release, cli, assert_as_recorded):
    (model,) = list_models(workspace.state)
    assert (model.champion, model.rollbacks, [each.decision.forced for each in model.versions]) == (1, [2], [True] * 2)
    assert not plan_pruning(workspace.state).versions
    assert cli("status").out.startswith("slang: the champion is version 1")
    assert_as_recorded(tagged(cli), 1)
    assert_as_recorded(tagged(cli, "runs/slang/trained/model"), 2)
    if release.name == SECOND:
        export = look_up("slang", workspace.state)[1].local / "exported"
        assert [record["tags"] for record in tagged(cli, export)] == [record["tags"] for record in tagged(cli)]


def test_mlflow_runs_a_versions_own_entry_point_which_refuses_damaged_files(workspace, monkeypatch, assert_as_recorded):
    folder = resolve_model("slang", workspace.state)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", EmbeddedStore.chosen(workspace.state).uri)
    texts = [each.text for each in read_corpus(workspace.root / TEST).sentences]
    assert_as_recorded(mlflow.pyfunc.load_model("models:/slang@champion").predict(texts), 1)
    damage(folder)
    with pytest.raises(DamagedModelError):
        mlflow.pyfunc.load_model("models:/slang@champion")


def test_its_sweep_scores_are_reused_and_reported_and_no_new_seed_joins_them(workspace, cli):
    (path,) = workspace.sweep_results.glob("*.json")
    result = SweepResult.load(path)
    name, *flags = shlex.split(result.command)[2:]
    run = SweepRun.plan(workspace, name, flags[1::2])
    assert (run.jobs, run.result().runs, len(result.runs)) == ([], result.runs, 8)
    assert len(SweepRun.plan(workspace, name, [*flags[1:-2:2], "seeds=[1,2,3]"]).jobs) == 2 * 3
    assert cli("report").status == 0
    page = (workspace.report / "index.html").read_text()
    assert all(part in page for part in ("The champion is version 1", "Measured with spanflow 0.1.0"))


def test_its_ledger_has_no_version_and_a_later_one_is_refused(workspace):
    ledger = EmbeddedStore.chosen(workspace.state).catalogue("slang").tags["spanflow.ledger"]
    client_of(workspace.state).set_tag(ledger, "spanflow.format", "99")
    with pytest.raises(InputError, match="ledger: format 99 is from a later release"):
        list_models(workspace.state)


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


def test_it_retrains_on_the_same_splits_is_upgraded_and_rolls_back(
    workspace, release, spanflow, cli, assert_as_recorded
):
    def own_files(names):
        return {name: (workspace.root / name).read_text() for name in names}

    def splits():
        return [[(each.text, each.spans) for each in load_sentences(workspace.data("slang").corpus(s))] for s in SPLITS]

    params, before = workspace.params.read_text(), splits()
    better = ["--set", "training.epochs=8", "--set", "training.learning_rate=5e-3"]
    said = spanflow("run", "--set", "seed=3", *better)
    assert splits() == before
    if release.name == FIRST:
        assert "version 3, promoted: it beats version 1" in said
    else:  # whose champion makes no mistake
        assert "version 3, refused: it does not beat version 1" in said
        assert "version 3, promoted" in cli("promote", "slang", "--force").out
    assert own_files(current_files()) == current_files()
    assert workspace.params.read_text() == params
    assert len(list(workspace.root.glob("sources/slang/*/*.dvc"))) == 3

    for version in (1, 2):  # the second undoes a promotion that the release made
        assert cli("rollback", "slang").status == 0
        assert_as_recorded(tagged(cli), version)

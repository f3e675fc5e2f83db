"""Every shipped sweep, narrowed to two variants or so, on the tiny encoder. They run once, in one workspace."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient

from spanflow.corpus.writing import write_corpus
from spanflow.scoring.sweeps import SweepResult
from spanflow.sweeps.driver import SweepRun
from spanflow.workspace.create import create_workspace
from tests.support.models import chunked_text, toy_splits
from tests.support.workspaces import command, copy_of, edit_params, hold_run, main_in

pytestmark = pytest.mark.slow

QUICK = ["training.epochs=2", "training.learning_rate=5e-3"]
NARROWED = {
    "encoders": [],
    "constraints": [],
    "generators": ["head.generators=[8, 2]"],
    "curriculum": ["curriculum=[medium, very-strong]"],
    "freezing": ["head.freeze_after=[null, 1]", "training.patience=3"],
    "regularisers": ["regularisers=[all, no-magnitude]"],
    "heads": ["recipe=hi-semflow"],
    "grouping": ["method=[class-weights, rules-first]", "augment.sentences=20"],
}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = create_workspace(tmp_path_factory.mktemp("sweeps"), {})
    write_corpus(toy_splits(train=150)["train"], workspace.root / "toy.conll")
    (workspace.root / "chunks.conll").write_text(chunked_text())
    edit_params(workspace, {"datasets.toy.train": "toy.conll", "datasets.ltrc.train": "chunks.conll"})
    return workspace


@pytest.fixture(scope="module")
def swept(workspace, tiny_encoder):
    """All the sweeps in turn, from one process that keeps its stage process and its Prefect server."""
    found = {}
    with ProcessPoolExecutor(1, get_context("spawn"), hold_run, [workspace]) as pool:

        def sweep(name, *overrides, flags=(), status=0):
            common = [f"encoder={tiny_encoder}", "dataset=toy", "seeds=1", *QUICK]
            settings = [part for each in (*common, *overrides) for part in ("--set", each)]
            before = trainings(workspace)
            done = pool.submit(main_in, workspace.root, "sweep", name, *settings, *flags).result(1200)
            assert done.returncode == status, done.stderr
            newest = max(workspace.sweep_results.glob(f"{name}-*.json"), key=lambda path: path.stat().st_mtime_ns)
            return SimpleNamespace(
                done=done, result=SweepResult.load(newest), before=before, after=trainings(workspace)
            )

        for name, overrides in NARROWED.items():
            found[name] = sweep(name, *overrides, flags=["--jobs", 2 if name == "encoders" else 1])
        found["failing"] = sweep("encoders", "head.kind=softmax", "training.frozen_layers=[99, 0]", status=1)
        found["screening"] = sweep("screening", "idea=plain", "folds=2")
    return found


@pytest.fixture
def copy(workspace, swept, tmp_path):
    return copy_of(workspace, tmp_path / "copy")


def trainings(workspace):
    return {path: path.stat().st_mtime_ns for path in workspace.root.glob("runs/_sweeps/*/trained/history.json")}


@pytest.mark.parametrize(
    ("name", "runs", "new"),
    [
        ("encoders", 2, 2),
        ("constraints", 4, 0),
        ("generators", 2, 1),
        ("curriculum", 2, 1),
        ("freezing", 2, 1),
        ("regularisers", 2, 1),
        ("heads", 9, 1),
        ("grouping", 2, 2),
    ],
)
def test_a_sweep_trains_only_what_no_earlier_one_has(swept, name, runs, new):
    sweep = swept[name]
    assert [run.error for run in sweep.result.runs] == [None] * runs
    assert all(0 < run.splits["test"].metrics["macro_f1"] <= 1 for run in sweep.result.runs)
    assert sweep.before.items() <= sweep.after.items()
    assert len(sweep.after) - len(sweep.before) == new
    assert "baseline" in sweep.done.stdout


def test_runs_keep_predictions_and_no_weights(swept):
    runs = [history.parent.parent for history in swept["grouping"].after]
    assert len(runs) == 9
    assert all((run / "predictions/argmax/test.jsonl").is_file() for run in runs)
    assert not any((run / "trained/model").exists() for run in runs)


def test_runs_nest_under_a_parent_in_mlflow(workspace, swept):
    (database,) = (workspace.state / "mlflow").glob("*.db")
    client = MlflowClient(f"sqlite:///{database}")
    runs = client.search_runs([client.get_experiment_by_name("sweep-heads").experiment_id])
    (parent,) = (run.info.run_id for run in runs if "mlflow.parentRunId" not in run.data.tags)
    assert [run.data.tags.get("mlflow.parentRunId") for run in runs].count(parent) == 9


def test_dvc_repro_reproduces_a_run_byte_for_byte(copy, swept):
    run = copy.run(f"_sweeps/{swept['encoders'].result.runs[0].run_id}").path
    lock, before = (run / "dvc.lock").read_text(), trainings(copy)
    command(copy.root, "dvc", "repro", "--force", "--single-item", run / "dvc.yaml")
    assert trainings(copy) != before
    assert (run / "dvc.lock").read_text() == lock


def test_further_seeds_join_the_stored_scores_unless_the_data_has_changed(copy, tiny_encoder):
    overrides = [f"encoder={tiny_encoder}", "dataset=toy", *QUICK]
    run = SweepRun.plan(copy, "encoders", [*overrides, "seeds=[2]"])
    assert [(score.variant["head.kind"], score.seed) for score in run.result().runs] == [("softmax", 1), ("flow", 1)]
    edit_params(copy, {"datasets.toy.split.seed": 2})
    assert SweepRun.plan(copy, "encoders", [*overrides, "seeds=[2]"]).result().runs == []


def test_a_failed_run_does_not_stop_the_rest(swept):
    assert [run.error is None for run in swept["failing"].result.runs] == [False, True]
    assert "1 of 2 runs failed" in swept["failing"].done.stderr


def test_a_cross_validation_scores_train_and_dev_and_not_test(swept):
    ((name, split),) = swept["screening"].result.runs[0].splits.items()
    assert (name, len(split.folds)) == ("cv", 2)
    assert "Log-loss per gap" in swept["screening"].done.stdout


def test_the_report_has_every_sweep(copy, cli, monkeypatch):
    monkeypatch.chdir(copy.root)
    assert cli("report").status == 0
    page = (copy.report / "index.html").read_text()
    assert all(f"spanflow sweep {name}" in page for name in (*NARROWED, "screening"))


def test_list_prints_a_line_per_run_and_writes_nothing(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(create_workspace(tmp_path, {}).root)
    lines = cli("sweep", "generators", "--list").out.splitlines()
    assert len(set(lines)) == 6 * 5 * 3
    assert lines[0] == "dataset=hislang encoder=muril head.generators=8 seed=1"
    assert not (tmp_path / "runs").exists()

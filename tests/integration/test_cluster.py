"""A sweep and batch tagging on a real Dask scheduler and two worker processes, each in a folder of its own."""

import json
import shutil
import signal
import subprocess
import sys

import pytest

from infra.processes import Background, Launch, alive
from infra.site import HOST, Site, is_free
from spanflow.files import sha256_of
from spanflow.pipeline.stages import train
from spanflow.scoring.sweeps import SweepResult
from spanflow.storage import s3
from spanflow.sweeps.driver import SweepRun
from spanflow.workspace.layout import Workspace
from tests.conftest import ROOT
from tests.support.models import toy_splits, train_tiny_model
from tests.support.operations import Connections
from tests.support.stack import wait_for
from tests.support.workspaces import BIN, command, edit_params, make_workspace

pytest_plugins = ["tests.support.stack"]
pytestmark = pytest.mark.slow

STUDENT = {"head.kind": "flow", "distil": {"teacher": "teacher", "sources": "text", "start": "teacher"}}
EXPORTED = "models-format-2/frozen-exported"
SWEEP = {"base": "mine", "seeds": [1], "keep_weights": True, "grid": {"model": {"plain": {}, "student": STUDENT}}}


class Cluster:
    def __init__(self, folder):
        self.site, self.processes = Site(folder, {}), {}
        self.address = f"tcp://{HOST}:{self.site.port('scheduler')}"

    def start(self):
        self._start("scheduler", "scheduler", "--port", str(self.site.port("scheduler")))
        wait_for(lambda: not is_free(self.site.port("scheduler")), "the scheduler")
        for name in ("one", "two"):
            options = ["--nthreads", "1", "--no-nanny", "--local-directory", self.site.folder / name]
            self._start(name, "worker", self.address, *options)

    def _start(self, name, *arguments):
        (self.site.folder / name).mkdir()
        self.processes[name] = Background(self.site.folder / name, name)
        loopback = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]
        self.processes[name].start(Launch([sys.executable, "-m", "dask", *arguments, *loopback]))

    def trainings(self, name):
        children = self.processes[name].running().children()
        return [
            child for child in children if alive(child) and "spanflow.pipeline.processes" in " ".join(child.cmdline())
        ]

    def stop(self):
        for process in self.processes.values():
            process.stop(signal.SIGKILL, 0)


@pytest.fixture
def cluster(tmp_path):
    cluster = Cluster(tmp_path / "cluster")
    yield cluster
    cluster.stop()


def start_sweep(workspace, cluster, *arguments):
    with (workspace.root.parent / "sweep.log").open("w") as log:
        whole = [BIN / "spanflow", "sweep", "two", "--scheduler", cluster.address, *arguments]
        return subprocess.Popen(whole, cwd=workspace.root, stdout=log, stderr=log)


def wait_for_training(cluster, sweep, workspace):
    """The name of a worker that is training, and the process in which it does so."""

    def busy():
        assert sweep.poll() is None, (workspace.root.parent / "sweep.log").read_text()
        alive_workers = [name for name in ("one", "two") if cluster.processes[name].running()]
        return [(name, process) for name in alive_workers for process in cluster.trainings(name)]

    return wait_for(busy, "a worker to train", seconds=1800)[0]


def trained_here(workspace):
    """The same sweep by the local training stage, in a copy of the workspace."""
    copy = Workspace(shutil.copytree(workspace.root, workspace.root.with_name("copy"), symlinks=True))
    shutil.rmtree(copy.sweep_results)
    run = SweepRun.plan(copy, "two")
    for job in run.jobs:
        shutil.rmtree(copy.run(job.item).trained)
        train.run(copy, job.item)
        run.record(job)
    return run


def hashes(folder):
    return {path.relative_to(folder): sha256_of(path) for path in folder.rglob("*") if path.is_file()}


def test_a_sweep_outlives_a_worker_and_gives_the_local_scores(
    tmp_path, tiny_encoder, cluster, use_servers, s3_prefix, monkeypatch
):
    connections = Connections(tmp_path / "connections", monkeypatch)
    use_servers("prefect")
    cluster.start()
    # A relative path, which means nothing in the workers' folders.
    workspace = make_workspace(tmp_path / "workspace", tiny_encoder)
    shutil.copytree(tiny_encoder, workspace.root / "encoder")
    shutil.copytree(train_tiny_model(tmp_path / "teacher", tiny_encoder, toy_splits()), workspace.root / "teacher")
    (workspace.root / "text.txt").write_text("\n".join(each.text for each in toy_splits(seed=5)["dev"]))
    settings = {"recipes.default.encoder": "encoder", "datasets.text.train": "text.txt", "sweeps.two": SWEEP}
    edit_params(workspace, settings | {"operations.exchange": s3_prefix})

    sweep = start_sweep(workspace, cluster)
    victim, training = wait_for_training(cluster, sweep, workspace)
    cluster.processes[victim].running().kill()
    wait_for(lambda: not alive(training), "the training to end with its worker", seconds=60)
    assert sweep.wait(1800) == 0, (tmp_path / "sweep.log").read_text()

    monkeypatch.chdir(workspace.root)
    local = trained_here(workspace)
    result = SweepResult.load(workspace.sweep_results / "two.json")
    assert [run.error for run in result.runs] == [None, None]
    assert result == local.result()
    for job in local.jobs:
        assert hashes(workspace.run(job.item).trained) == hashes(local.workspace.run(job.item).trained)
    stages = [stage.address for job in local.jobs for stage in job.stages]
    assert json.loads(command(workspace.root, "dvc", "status", "--json", *stages).stdout) == {}
    assert [found.uri.split("/")[-2] for found in s3.list_objects(s3_prefix)] == ["inputs"] * 4

    endless = start_sweep(workspace, cluster, "--set", "training.epochs=1000000", "--set", "model=plain")
    wait_for(lambda: any(cluster.site.folder.glob("*/*/spanflow/*/checkpoints/*/state.json")), "an epoch to end")
    survivor, training = wait_for_training(cluster, endless, workspace)
    endless.terminate()
    endless.wait(600)
    wait_for(lambda: not alive(training), "the training to end with its sweep", seconds=120)
    assert cluster.processes[survivor].running()
    assert connections.of_kind("outside") == []


_TAG = """
import sys
from flows.tag import tag
tag(sys.argv[1], "inbox", "tagged", scheduler=sys.argv[2])
"""


def test_a_batchs_files_are_tagged_by_the_workers_as_they_would_be_here(
    tmp_path, tiny_encoder, cluster, use_servers, s3_prefix, cli
):
    use_servers("prefect")
    cluster.start()
    workspace, model = make_workspace(tmp_path / "workspace", tiny_encoder), ROOT / "tests/fixtures" / EXPORTED
    edit_params(workspace, {"operations.exchange": s3_prefix, "operations.drift_threshold": None})
    (inbox := workspace.root / "inbox").mkdir()
    for seed in range(3):
        (inbox / f"{seed}.txt").write_text("\n".join(each.text for each in toy_splits("slang", seed=seed)["dev"]))
    (inbox / "bad.txt").write_text("राम ने", encoding="utf-16")

    arguments = [sys.executable, "-c", _TAG, model, cluster.address]
    done = subprocess.run(arguments, cwd=workspace.root, capture_output=True, text=True)
    assert f"1 failed and 3 tagged. The first to fail: {inbox}/bad.txt:1: " in done.stderr, done.stderr
    for seed in range(3):
        here = cli("tag", "--model", model, inbox / f"{seed}.txt").out
        assert (workspace.root / f"tagged/{seed}.txt.jsonl").read_text() == here
    receipts = [path.suffixes[0] for path in workspace.root.glob("tagged/.receipts/*.json")]
    assert sorted(receipts) == [".refused", *[".tagged"] * 3]
    assert any(cluster.site.folder.glob("*/*/spanflow/*/spanflow.json"))
    assert [found.uri.split("/")[-2] for found in s3.list_objects(s3_prefix)] == ["inputs"]  # the model, and no text

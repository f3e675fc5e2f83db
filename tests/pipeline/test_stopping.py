"""Signals to a real run, in a stage of the user's own and in a training."""

import os
import signal
import subprocess

import psutil
import pytest

from infra.processes import alive
from tests.support.registry import runs_of
from tests.support.stack import wait_for
from tests.support.startup.preloading import FOLDER_VARIABLE
from tests.support.workspaces import BIN, edit_params, make_workspace

pytestmark = pytest.mark.slow

SLOW_STAGE = "stages: {slow: {cmd: sh -c 'echo working; exec sleep 600' && true, outs: [out], always_changed: true}}"
STOPPED = "Stopped. The same command goes on from the last finished stage or epoch."


class Run:
    def __init__(self, workspace, log):
        self.log = log
        with log.open("w") as file:
            arguments = {"cwd": workspace.root, "stdout": file, "stderr": file, "start_new_session": True}
            self.process = subprocess.Popen([BIN / "spanflow", "run"], **arguments)

    def wait_for_line(self, text):
        def found():
            assert self.process.poll() is None, self.log.read_text()
            return text in self.log.read_text()

        wait_for(found, text, pause=0.1)

    def stop(self, send, number):
        """What it printed after the signal. Every process that it had started must end."""
        family, before = psutil.Process(self.process.pid).children(recursive=True), self.log.read_text()
        assert len(family) >= 2
        send(self.process.pid, number)
        self.process.wait(60)
        wait_for(lambda: not any(map(alive, family)), "its processes to end", seconds=60, pause=0.1)
        return self.log.read_text().removeprefix(before).splitlines()


def test_each_signal_ends_everything_and_the_waiting_run_takes_over(tmp_path, tiny_encoder, monkeypatch):
    monkeypatch.setenv("SPANFLOW_GRACE_SECONDS", "30")  # so that a busy machine changes nothing
    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)  # each process is a real child of its run
    workspace = make_workspace(tmp_path / "workspace", tiny_encoder)
    edit_params(workspace, {"recipes.default.training.epochs": 1_000_000})
    definition = workspace.root / "dvc.yaml"
    supplied, runs = definition.read_text(), []
    definition.write_text(SLOW_STAGE)

    def start():
        runs.append(Run(workspace, tmp_path / f"{len(runs)}.log"))
        return runs[-1]

    try:
        (first := start()).wait_for_line("working")
        (second := start()).wait_for_line("another run is using this workspace")
        first.stop(os.kill, signal.SIGKILL)

        second.wait_for_line("working")
        (third := start()).wait_for_line("another run is using this workspace")
        definition.write_text(supplied)
        assert second.stop(os.kill, signal.SIGTERM) == [STOPPED]

        third.wait_for_line("Epoch 2/")
        (training,) = runs_of(workspace.state, "mine")
        assert (training.info.status, "epoch/train_loss" in training.data.metrics) == ("RUNNING", True)
        said = third.stop(os.killpg, signal.SIGINT)
        assert [line for line in said if not line.startswith("Epoch")] == [STOPPED]
        assert [run.info.status for run in runs_of(workspace.state, "mine")] == ["KILLED"]
        assert [run.process.returncode for run in runs] == [-9, 143, 130]
    finally:
        for run in runs:
            run.process.kill()
            run.process.wait()

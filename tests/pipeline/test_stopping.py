"""Signals to a real run, whose one slow stage stands for a training."""

import os
import signal
import subprocess

import psutil
import pytest

from infra.processes import alive
from spanflow.workspace.create import create_workspace
from tests.support.stack import wait_for
from tests.support.workspaces import BIN

pytestmark = pytest.mark.slow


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
        assert len(family) >= 3
        send(self.process.pid, number)
        self.process.wait(60)
        wait_for(lambda: not any(map(alive, family)), "its processes to end", seconds=60, pause=0.1)
        return self.log.read_text().removeprefix(before).splitlines()


def test_each_signal_ends_everything_and_the_waiting_run_takes_over(tmp_path):
    workspace = create_workspace(tmp_path / "workspace", {})
    (workspace.root / "dvc.yaml").write_text(
        "stages: {slow: {cmd: sh -c 'echo working; exec sleep 600' && true, outs: [out], always_changed: true}}"
    )
    runs = [Run(workspace, tmp_path / "0.log")]
    try:
        for send, number in [(os.kill, signal.SIGKILL), (os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]:
            run = runs[-1]
            run.wait_for_line("working")
            if number != signal.SIGTERM:
                runs.append(Run(workspace, tmp_path / f"{number}.log"))
                runs[-1].wait_for_line("another run is using this workspace")
            said = run.stop(send, number)
            if number != signal.SIGKILL:
                assert run.process.returncode == 128 + number
                assert said == ["Stopped. The same command goes on from the last finished stage or epoch."]
    finally:
        for run in runs:
            run.process.kill()
            run.process.wait()

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from spanflow.errors import InputError, SpanflowError
from spanflow.pipeline.executor import only_run, run_stage, stages_to_run
from spanflow.pipeline.graph import Stage
from spanflow.pipeline.processes import share_of_machine
from spanflow.workspace.create import create_workspace
from tests.support.stack import wait_for

pytestmark = pytest.mark.slow

STAGES = """\
stages:
  slow: {cmd: echo $$ > pid.part && mv pid.part pid && exec sleep 600}
  broken: {cmd: exit 3}
  refused: {cmd: spanflow stage plan nothing}
  edited: {cmd: touch edited && spanflow stage plan nothing}
  quick: {cmd: touch made, outs: [made]}
  other: {cmd: touch other, outs: [other]}
"""
WAITER = """\
from pathlib import Path
from spanflow.pipeline.graph import Stage
from spanflow.workspace.layout import Workspace
from spanflow.pipeline.executor import run_stage
run_stage(Workspace(Path.cwd()), Stage("dvc.yaml", "slow"))
"""


@pytest.fixture
def workspace(tmp_path):
    workspace = create_workspace(tmp_path, {})
    (workspace.root / "dvc.yaml").write_text(STAGES)
    return workspace


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stage_ends_with_the_run_that_started_it(workspace, how):
    with subprocess.Popen([sys.executable, "-c", WAITER], cwd=workspace.root) as run:
        wait_for((workspace.root / "pid").exists, "the stage to start", pause=0.1)
        stage = psutil.Process(int((workspace.root / "pid").read_text()))
        run.send_signal(how)
    assert wait_for(lambda: is_gone(stage), "the stage to end", seconds=60, pause=0.1)


def test_a_stages_error_comes_back_as_its_own_kind_and_an_edited_command_runs_as_written(workspace):
    with only_run(workspace):
        for name in ("refused", "edited"):
            with pytest.raises(InputError, match=r"^there is no experiment 'nothing'"):
                run_stage(workspace, Stage("dvc.yaml", name))
        with pytest.raises(SpanflowError, match="exited with 3"):
            run_stage(workspace, Stage("dvc.yaml", "broken"))
        assert [run_stage(workspace, Stage("dvc.yaml", "quick")) for _ in range(2)] == [True, False]
    assert (workspace.root / "edited").exists()


def test_a_stage_that_another_job_has_run_is_not_run_again(workspace):
    with only_run(workspace):
        stages_to_run(workspace, [None])
        assert run_stage(workspace, Stage("dvc.yaml", "other"))
        assert run_stage(workspace, Stage("dvc.yaml", "quick"), variables={"JOB": "2"})
        stages_to_run(workspace, [None])
        assert not run_stage(workspace, Stage("dvc.yaml", "quick"))


def hold_dvcs_lock(workspace, pid):
    draft, table = workspace.run("mine").path / ".spanflow-0123" / "weights", workspace.root / ".dvc/tmp/rwlock"
    for path in (draft, table):
        path.parent.mkdir(parents=True, exist_ok=True)
    draft.touch()
    table.write_text(json.dumps({"write": {str(workspace.root / "made"): {"pid": pid, "cmd": "dvc repro"}}}))
    return draft


def test_a_run_takes_over_from_a_killed_one_but_not_from_one_that_lives(workspace):
    with only_run(workspace), subprocess.Popen(["true"]) as killed:
        draft = hold_dvcs_lock(workspace, os.getpid())
        subprocess.run(["git", "check-ignore", "--quiet", draft], cwd=workspace.root, check=True)
        stages_to_run(workspace, [None])
        with pytest.raises(SpanflowError, match="is busy"):
            run_stage(workspace, Stage("dvc.yaml", "quick"))
        assert draft.exists()

        wait_for(lambda: is_gone(psutil.Process(killed.pid)), "a zombie", pause=0.05)
        hold_dvcs_lock(workspace, killed.pid)
        stages_to_run(workspace, [None])
        assert run_stage(workspace, Stage("dvc.yaml", "quick"))
        assert not draft.parent.exists()


@pytest.mark.parametrize(("listed", "gpus"), [(None, ["GPU-a", "GPU-b", "GPU-a"]), ("3,5", ["3", "5", "3"]), ("", [])])
def test_jobs_are_spread_over_the_gpus(tmp_path, monkeypatch, listed, gpus):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a\necho GPU-b\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if listed is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    shares = [share_of_machine(slot, 3) for slot in range(3)]
    assert [share["CUDA_VISIBLE_DEVICES"] for share in shares if "CUDA_VISIBLE_DEVICES" in share] == gpus

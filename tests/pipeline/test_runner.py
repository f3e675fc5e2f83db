import signal
import subprocess
import sys

import psutil
import pytest

from spanflow.errors import InputError, SpanflowError
from spanflow.pipeline.graph import Stage
from spanflow.pipeline.runner import run_stage
from spanflow.workspace.create import create_workspace
from tests.support.stack import wait_for

pytestmark = pytest.mark.slow

STAGES = """\
stages:
  slow: {cmd: echo $$ > pid.part && mv pid.part pid && exec sleep 600}
  broken: {cmd: exit 3}
  refused: {cmd: spanflow stage plan nothing}
"""
WAITER = """\
from pathlib import Path
from spanflow.pipeline.graph import Stage
from spanflow.workspace.layout import Workspace
from spanflow.pipeline.runner import run_stage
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


def test_a_stages_error_comes_back_as_its_own_kind(workspace):
    with pytest.raises(InputError, match=r"^there is no experiment 'nothing'"):
        run_stage(workspace, Stage("dvc.yaml", "refused"))
    with pytest.raises(SpanflowError, match="exited with 3"):
        run_stage(workspace, Stage("dvc.yaml", "broken"))

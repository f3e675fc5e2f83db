"""Runs one DVC stage in a process group of its own, and brings back its error."""

import contextlib
import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from spanflow import errors
from spanflow.files import read_json, write_json
from spanflow.workspace.graph import Stage
from spanflow.workspace.layout import Workspace

log = logging.getLogger(__name__)

OVERRIDES_VARIABLE = "SPANFLOW_OVERRIDES"
REPLY_VARIABLE = "SPANFLOW_REPLY"

Action = Literal["repro", "status", "commit"]

_running: set[int] = set()


def run_stage(
    workspace: Workspace,
    stage: Stage,
    overrides: Sequence[str] = (),
    *,
    action: Action = "repro",
    variables: Mapping[str, str] | None = None,
) -> bool:
    """Reproduce the stage, and say whether it was out of date. Its upstream stages must have been run.

    `status` only asks that. `commit` records outputs that were made elsewhere as the stage's own.
    """
    with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch:
        reply = Path(scratch) / "reply.json"
        environment = {
            **os.environ,
            **(variables or {}),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
            OVERRIDES_VARIABLE: json.dumps(list(overrides)),
            REPLY_VARIABLE: str(reply),
        }
        command = [sys.executable, "-P", "-m", "spanflow.workspace.repro", action, stage.address]
        with subprocess.Popen(
            command, cwd=workspace.root, env=environment, stdin=subprocess.PIPE, start_new_session=True
        ) as process:
            _running.add(process.pid)
            try:
                process.wait()
            finally:
                _end_group(process.pid)
        if not reply.is_file():
            raise errors.SpanflowError(f"{stage.name} ended with status {process.returncode}")
        answer = read_json(reply)
    if "error" in answer:
        raise getattr(errors, answer["error"])(answer["message"])
    return answer["changed"]


def _end_group(leader: int) -> None:
    _running.discard(leader)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def share_of_machine(slot: int, slots: int) -> dict[str, str]:
    """The variables that give one of several jobs its part of the cores, and of the GPUs in CUDA_VISIBLE_DEVICES."""
    if slots == 1:
        return {}
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    variables = {"OMP_NUM_THREADS": str(max(1, cores // slots))}
    if listed := os.environ.get("CUDA_VISIBLE_DEVICES"):
        gpus = listed.split(",")
        variables["CUDA_VISIBLE_DEVICES"] = gpus[slot % len(gpus)]
    return variables


def reply_with(error: errors.SpanflowError) -> bool:
    """Hand a stage's error to the `run_stage` that waits for it. False if none does, as under a bare `dvc repro`."""
    if REPLY_VARIABLE not in os.environ:
        return False
    kind = next(each for each in type(error).__mro__ if each.__module__ == errors.__name__)
    write_json(Path(os.environ[REPLY_VARIABLE]), {"error": kind.__name__, "message": str(error)})
    return True


def overrides_of_run() -> list[str]:
    """The `--set` arguments of the run that started this stage."""
    return json.loads(os.environ.get(OVERRIDES_VARIABLE, "[]"))


@contextlib.contextmanager
def only_run(workspace: Workspace) -> Iterator[None]:
    """Wait until no other run uses the workspace, and keep others out. A killed run's lock goes with it."""
    workspace.state.mkdir(exist_ok=True)
    lock = FileLock(workspace.state / "run.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info("another run is using this workspace; waiting for it")
        lock.acquire(poll_interval=1)
    try:
        yield
    finally:
        for leader in list(_running):  # stages that other threads started, when the run is interrupted
            _end_group(leader)
        lock.release()

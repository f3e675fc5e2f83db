"""Runs one DVC stage in a process group of its own, and brings back its error."""

import atexit
import contextlib
import gc
import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from spanflow import errors
from spanflow.files import read_json, write_json
from spanflow.pipeline.graph import Stage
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
    environment = {
        **(variables or {}),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
        OVERRIDES_VARIABLE: json.dumps(list(overrides)),
    }
    return run_apart(stage.name, ["spanflow.pipeline.repro", action, stage.address], workspace.root, environment)


def run_apart(
    what: str,
    module_and_arguments: Sequence[str],
    folder: Path,
    variables: Mapping[str, str],
    wanted: Callable[[], bool] | None = None,
) -> bool:
    """Run a module that calls `answer_parent`, and return its answer. It is ended early if `wanted()` turns false."""
    with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch:
        reply = Path(scratch) / "reply.json"
        command = [sys.executable, "-P", "-m", *module_and_arguments]
        environment = {**os.environ, **variables, REPLY_VARIABLE: str(reply)}
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.PIPE, start_new_session=True
        ) as process:
            _running.add(process.pid)
            try:
                while process.returncode is None and (wanted is None or wanted()):
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(1 if wanted else None)
            finally:
                _end_group(process.pid)
        if not reply.is_file():
            raise errors.SpanflowError(f"{what} ended with status {process.returncode}")
        answer = read_json(reply)
    if "error" in answer:
        raise getattr(errors, answer["error"])(answer["message"])
    return answer["changed"]


def collect_seldom() -> None:
    """For a process with heavy imports, where finding no garbage takes up to a third of the time, partly at exit."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def answer_parent(work: Callable[[], bool]) -> None:
    """The main function of a process that `run_apart` starts."""
    collect_seldom()
    threading.Thread(target=_end_with_parent, args=(os.dup(0),), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    reply = Path(os.environ[REPLY_VARIABLE])
    try:
        write_json(reply, {"changed": work()})
    except errors.SpanflowError as error:
        if not reply.is_file():  # else the stage under DVC has said more precisely what went wrong
            reply_with(error)


def _end_with_parent(pipe: int) -> None:
    """The pipe closes however the parent ends, `kill -9` included. Training must not go on without it."""
    os.read(pipe, 1)
    os.killpg(0, signal.SIGKILL)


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

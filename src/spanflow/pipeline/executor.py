"""One run at a time in a workspace, and the processes in which its stages run.

A stage process lasts as long as the run, so that DVC and each heavy library are imported once.
"""

import fcntl
import logging
import os
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from spanflow.errors import SpanflowError
from spanflow.pipeline import dvc_repo
from spanflow.pipeline.graph import Stage, read_stages
from spanflow.pipeline.processes import Child, stop
from spanflow.pipeline.stage_table import slow_imports
from spanflow.workspace.layout import Workspace

log = logging.getLogger(__name__)


class _StageProcesses:
    """As many as there are stages at once. Each holds the run's lock too, so that the next run waits for its end."""

    def __init__(
        self, workspace: Workspace, variables: Mapping[str, str] | None = None, files: Sequence[int] = ()
    ) -> None:
        self.owner = threading.get_ident()
        self._workspace, self._files, self._guard = workspace, files, threading.Lock()
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
        self._variables = {**(variables or {}), "PATH": path}
        self._all: list[Child] = []
        self._idle: list[tuple[Mapping[str, str], Child]] = []
        self._closed = False

    @contextmanager
    def borrow(self, variables: Mapping[str, str]) -> Iterator[Child]:
        with self._guard:
            if self._closed:
                raise SpanflowError("the run has ended")
            found = next((each for each in self._idle if each[0] == variables and each[1].alive), None)
            if found:
                self._idle.remove(found)
            else:
                found = variables, Child(self._workspace.root, {**variables, **self._variables}, self._files)
                self._all.append(found[1])
        try:
            yield found[1]
        finally:
            self._idle.append(found)

    def call(self, what: str, method: str, *arguments: Any, variables: Mapping[str, str] | None = None) -> Any:
        with self.borrow(variables or {}) as child:
            return child.call(what, partial(dvc_repo.call, self._workspace, method, *arguments))

    def close(self) -> None:
        with self._guard:
            self._closed = True
        stop(self._all)


_runs: dict[Workspace, _StageProcesses] = {}


@contextmanager
def only_run(workspace: Workspace, variables: Mapping[str, str] | None = None) -> Iterator[None]:
    """Wait until no other run uses the workspace, and keep others out. A killed run's lock goes with it.

    Every stage of the run gets `variables`.
    """
    if workspace in _runs and _runs[workspace].owner == threading.get_ident():
        yield
        return
    with exclusive(workspace.state / "run.lock", "another run is using this workspace") as lock:
        _runs[workspace] = _StageProcesses(workspace, variables, [lock])
        try:
            yield
        finally:
            _runs.pop(workspace).close()


def is_running(workspace: Workspace) -> bool:
    try:
        with (workspace.state / "run.lock").open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError) as error:
        return isinstance(error, BlockingIOError)
    return False


@contextmanager
def exclusive(path: Path, busy: str) -> Iterator[int]:
    """Lock the file, and yield its descriptor. A child process that is given that holds the lock as well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log.info("%s; waiting for it", busy)
            fcntl.flock(file, fcntl.LOCK_EX)
        yield file.fileno()


def run_stage(
    workspace: Workspace,
    stage: Stage,
    overrides: Sequence[str] = (),
    *,
    action: dvc_repo.Action = "repro",
    variables: Mapping[str, str] | None = None,
) -> bool:
    """Reproduce the stage, and say whether it was out of date. Its upstream stages must have been run.

    `status` only asks that. `commit` records outputs that were made elsewhere as the stage's own.
    """
    processes = _runs.get(workspace) or _StageProcesses(workspace)
    try:
        return processes.call(stage.name, "act", action, stage.address, overrides, variables=variables)
    finally:
        if processes is not _runs.get(workspace):
            processes.close()


def stages_to_run(workspace: Workspace, items: Sequence[str | None]) -> list[Stage]:
    """`read_stages` at the start of a run, whose stage process keeps the graph and clears up after a killed run."""
    if workspace not in _runs:
        return read_stages(workspace, items)
    _runs[workspace].call("DVC", "clear_leftovers")
    return _runs[workspace].call("DVC", "read_stages", items)


def out_of_date(workspace: Workspace, stages: Sequence[Stage]) -> list[str]:
    """The addresses of those that DVC would run."""
    addresses = [stage.address for stage in stages]
    if workspace not in _runs:
        return dvc_repo.Repository(workspace).out_of_date(addresses)
    return _runs[workspace].call("DVC", "out_of_date", addresses)


def import_ahead(workspace: Workspace, kinds: Sequence[str]) -> None:
    """Under `only_run`: have the stage process import what such stages need, until it is given one to run."""
    with _runs[workspace].borrow({}) as child:
        child.import_ahead(["dvc.repo", *slow_imports(kinds)])

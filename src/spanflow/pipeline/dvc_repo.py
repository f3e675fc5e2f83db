"""DVC, as a run uses it: the graph is read once, and spanflow's own stages are done in this process.

DVC still decides what is out of date, restores from its run cache, and records the outputs.
"""

import json
import logging
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal

import psutil

from spanflow.errors import SpanflowError
from spanflow.files import read_json, write_json
from spanflow.pipeline.console import explain, full_disk_behind
from spanflow.pipeline.dvc_cache import restored_on_failure
from spanflow.pipeline.graph import Stage, in_order, reading_errors, stage_of
from spanflow.pipeline.processes import error_as_json, error_from, uninterrupted
from spanflow.pipeline.stage_table import run_stage_work
from spanflow.workspace.layout import Workspace

Action = Literal["repro", "status", "commit"]

NO_PROMOTE_VARIABLE = "SPANFLOW_NO_PROMOTE"
OVERRIDES_VARIABLE = "SPANFLOW_OVERRIDES"
REPLY_VARIABLE = "SPANFLOW_REPLY"

_SUPPLIED_COMMAND = re.compile(
    r'(env PATH="\$PATH(:(\$DVC_ROOT/)?\.(venv|spanflow)/bin)+" )?spanflow stage (?P<kind>\w+)( (?P<item>[\w/-]+))?'
)
_DRAFTS = ".spanflow-*"


class Repository:
    """A workspace's DVC repository, held open between stages."""

    def __init__(self, workspace: Workspace) -> None:
        from dvc.repo import Repo

        logging.getLogger("dvc").setLevel(logging.CRITICAL)
        self.workspace = workspace
        with reading_errors():
            self._repo = Repo(str(workspace.root), _wait_for_lock=True)
        self._items: Sequence[str | None] | None = None
        self._ordered: list[Stage] = []
        self._loaded: dict[str, Any] = {}

    def read_stages(self, items: Sequence[str | None]) -> list[Stage]:
        if items != self._items:
            self._repo._reset()
            with reading_errors():
                graph = self._repo.index.graph
            self._loaded = {stage_of(self.workspace, stage).address: stage for stage in graph}
            self._items, self._ordered = items, in_order(self.workspace, graph, items)
        return self._ordered

    def clear_leftovers(self) -> None:

        with self._repo.lock:
            clear_leftovers(self.workspace)

    def out_of_date(self, addresses: Sequence[str]) -> list[str]:
        """A stage of spanflow's that always runs counts only if what it reads or writes has changed."""
        with self._locked():
            return [address for address in addresses if self._is_out_of_date(self._stage(address))]

    def act(self, action: Action, address: str, overrides: Sequence[str]) -> bool:
        if action == "status":
            return bool(self.out_of_date([address]))
        self._items = None  # other stage processes may now change dvc.lock too
        reply = self.workspace.state / f"error-{os.getpid()}.json"
        os.environ.update({OVERRIDES_VARIABLE: json.dumps(list(overrides)), REPLY_VARIABLE: str(reply)})
        try:
            with self._locked():
                return self._commit(address) if action == "commit" else self._reproduce(address, bool(overrides))
        except BaseException:
            self._loaded.pop(address, None)
            if reply.is_file():  # an edited command has said more precisely what went wrong
                raise error_from(read_json(reply)) from None
            raise
        finally:
            reply.unlink(missing_ok=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from dvc.exceptions import DvcException
        from dvc.repo import lock_repo

        try:
            with lock_repo(self._repo), self._repo.scm_context(quiet=True):
                yield
        except DvcException as error:
            killed = "; it was killed, perhaps for want of memory" if str(error).endswith((" -9", " 137")) else ""
            raise full_disk_behind(error) or SpanflowError(f"{error}{killed}") from error
        except OSError as error:
            raise explain(error) from error

    def _stage(self, address: str) -> Any:
        if address not in self._loaded:
            file, _, name = address.partition(":")
            self._loaded[address] = self._repo.stage.load_one(str(self.workspace.root / file), name)
        return self._loaded[address]

    def _is_out_of_date(self, stage: Any) -> bool:
        if not (stage.always_changed and self._own(stage)):
            return stage.changed()
        return any(reason != "always changed" for reasons in stage.status().values() for reason in reasons)

    def _own(self, stage: Any) -> tuple[str, str | None] | None:
        """The arguments of `spanflow stage`, if the stage's command is that and nothing else."""
        found = _SUPPLIED_COMMAND.fullmatch(stage.cmd) if isinstance(stage.cmd, str) else None
        at_root = Path(stage.wdir).resolve() == self.workspace.root.resolve()
        return (found["kind"], found["item"]) if found and at_root else None

    def _reproduce(self, address: str, overridden: bool) -> bool:
        from dvc.stage.serialize import to_lockfile

        stage = self._stage(address)
        own, before = self._own(stage), to_lockfile(stage)
        # What a plan reads is not all in DVC's view, so it is made anew in every run.
        plans = stage.name.partition("@")[0] == "plan"
        if plans:
            (self.workspace.root / "sources").mkdir(exist_ok=True)
        with self._in_this_process(own):
            if not stage.reproduce(force=plans):
                return False
        is_new = stage.cmd_changed or to_lockfile(stage) != before
        if plans and overridden and own:
            # Left out of date, so that a bare `dvc repro` goes back to params.yaml.
            del self._loaded[address]
        elif is_new:
            self._record(stage)
        return is_new or not (own and (plans or stage.always_changed))

    def _commit(self, address: str) -> bool:
        stage = self._stage(address)
        stage.save()
        stage.commit()
        self._record(stage)
        return True

    def _record(self, stage: Any) -> None:
        with uninterrupted, restored_on_failure(Path(stage.path).with_suffix(".lock")):  # DVC writes it in place
            stage.dump(update_pipeline=False)
        stage.cmd_changed = False

    @contextmanager
    def _in_this_process(self, own: tuple[str, str | None] | None) -> Iterator[None]:
        """DVC has no way but a shell to run a stage, so the function that starts one is replaced for a while."""
        from dvc.stage import run

        in_a_shell = run.cmd_run
        if own:
            run.cmd_run = lambda *_, **__: run_stage_work(self.workspace, *own)
        try:
            yield
        finally:
            run.cmd_run = in_a_shell


_repository = cache(Repository)


def call(workspace: Workspace, method: str, *arguments: Any) -> Any:
    """In a stage process: a method of its one `Repository`."""
    return getattr(_repository(workspace), method)(*arguments)


def overrides_of_run() -> list[str]:
    """The `--set` arguments of the run that started this stage."""
    return json.loads(os.environ.get(OVERRIDES_VARIABLE, "[]"))


def reply_with(error: SpanflowError) -> bool:
    """Hand a stage's error to the run that waits for it. False if none does, as under a bare `dvc repro`."""
    if REPLY_VARIABLE not in os.environ:
        return False
    write_json(Path(os.environ[REPLY_VARIABLE]), error_as_json(error))
    return True


def clear_leftovers(workspace: Workspace) -> None:
    """Call this under DVC's lock. While another DVC command runs a stage, nothing is touched."""
    table = workspace.root / ".dvc" / "tmp" / "rwlock"
    holders = _holders(table)
    if any(_is_running(pid, table.stat().st_mtime) for pid in holders):
        return
    table.unlink(missing_ok=True)
    folders = [workspace.root / name for name in ("data", "runs", "results", "report", ".spanflow/downloads")]
    for draft in [draft for folder in folders for draft in folder.rglob(_DRAFTS)]:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)


def _holders(table: Path) -> set[int]:
    try:
        locks = read_json(table)
    except (FileNotFoundError, ValueError):  # DVC was killed while it wrote the file
        return set()
    readers = [holder for holders in locks.get("read", {}).values() for holder in holders]
    return {holder["pid"] for holder in (*readers, *locks.get("write", {}).values())}


def _is_running(pid: int, since: float) -> bool:
    """DVC asks only if the id exists, which it does for a zombie, and after a container's restart for a stranger."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= since + 1
    return False

"""Child processes that run this one's functions, and that end when it does, even after `kill -9`."""

import atexit
import contextlib
import importlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, Self, TypeVar

from spanflow import errors
from spanflow.libraries import collect_seldom
from spanflow.pipeline.console import full_disk_behind, log_to_stderr
from spanflow.redaction import hide_secrets_in_logs, traceback_of

T = TypeVar("T")

GRACE_SECONDS = float(os.environ.get("SPANFLOW_GRACE_SECONDS") or 1.5)
"""Between SIGTERM and SIGKILL: enough to remove drafts, and to tell MLflow that a training was stopped."""

uninterrupted = threading.Lock()
"""A child is not stopped while it holds this."""


class Child:
    """It leads a process group of its own, so a terminal's Ctrl-C reaches only the parent, which then stops it."""

    def __init__(self, folder: Path, variables: Mapping[str, str] | None = None, files: Sequence[int] = ()) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({theirs.fileno()})"],
                cwd=folder,
                env={**os.environ, **(variables or {})},
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno(), *files],
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        stop([self])

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def import_ahead(self, modules: Iterable[str]) -> None:
        """Import these, in this order, for as long as the child has nothing else to do."""
        with contextlib.suppress(OSError):
            self._connection.send(list(modules))

    def start(self, work: Callable[[], object]) -> None:
        with contextlib.suppress(OSError):  # `result` says that the child has ended
            self._connection.send(work)

    def result(self, what: str, wanted: Callable[[], bool] | None = None) -> Any:
        """Wait for what was started. The child is stopped if the wait is interrupted, or `wanted()` turns false."""
        try:
            while wanted is not None and wanted() and not self._connection.poll(1):
                pass
            if wanted is not None and not self._connection.poll():
                raise EOFError
            answer = self._connection.recv()
        except (EOFError, OSError):
            stop([self])
            killed = "; it was killed, perhaps for want of memory" if self._process.returncode == -9 else ""
            raise errors.SpanflowError(f"{what} ended with status {self._process.returncode}{killed}") from None
        except BaseException:
            stop([self])
            raise
        if "error" in answer:
            raise error_from(answer)
        return answer["result"]

    def call(self, what: str, work: Callable[[], T], wanted: Callable[[], bool] | None = None) -> T:
        self.start(work)
        return self.result(what, wanted)


def stop(children: Iterable[Child]) -> None:
    processes = [child._process for child in children if child._process.stdin and not child._process.stdin.closed]
    for process in processes:
        if process.stdin:
            process.stdin.close()
    deadline = time.monotonic() + GRACE_SECONDS + 0.5
    for process in processes:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(max(0, deadline - time.monotonic()))
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def error_as_json(error: errors.SpanflowError) -> dict[str, str]:
    kind = next(each for each in type(error).__mro__ if each.__module__ == errors.__name__)
    return {"error": kind.__name__, "message": str(error)}


def error_from(answer: Mapping[str, str]) -> errors.SpanflowError:
    return getattr(errors, answer["error"])(answer["message"])


def share_of_machine(slot: int, slots: int) -> dict[str, str]:
    """The variables that give one of several jobs its part of the cores and of the GPUs."""
    if slots == 1:
        return {}
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    variables = {"OMP_NUM_THREADS": str(max(1, cores // slots))}
    if gpus := _gpus():
        variables["CUDA_VISIBLE_DEVICES"] = gpus[slot % len(gpus)]
    return variables


def _gpus() -> list[str]:
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return listed.split(",") if listed else []
    try:
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        return subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()
    except (OSError, subprocess.CalledProcessError):
        return []


def serve(connection_fd: int) -> None:
    """The main function of a child."""
    end_group = partial(os.killpg, 0, signal.SIGKILL)
    atexit.register(end_group)  # the first registered is the last to run
    collect_seldom()
    log_to_stderr()
    hide_secrets_in_logs()
    connection, ahead = Connection(connection_fd), deque[str]()
    with contextlib.suppress(KeyboardInterrupt, EOFError, ConnectionError):
        signal.signal(signal.SIGTERM, _interrupt_once)
        threading.Thread(target=_end_with_parent, args=(os.dup(0),), daemon=True).start()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        while True:
            while ahead and not connection.poll():
                with contextlib.suppress(Exception):  # the work that needs the module will report this
                    importlib.import_module(ahead.popleft())
            if isinstance(request := connection.recv(), list):
                ahead = deque(request)
            else:
                connection.send(_answer(request))
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _interrupt_once(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def _answer(work: Callable[[], object]) -> Mapping[str, object]:
    try:
        return {"result": work()}
    except errors.SpanflowError as error:
        return error_as_json(error)
    except Exception as error:
        if full := full_disk_behind(error):
            return error_as_json(full)
        print(traceback_of(error), end="", file=sys.stderr)
        return error_as_json(errors.SpanflowError(f"{type(error).__name__}: {error}"))
    finally:
        sys.stdout.flush()


def _end_with_parent(pipe: int) -> None:
    """The pipe closes however the parent ends."""
    os.read(pipe, 1)
    uninterrupted.acquire()
    os.killpg(0, signal.SIGTERM)
    signal.pthread_kill(
        threading.main_thread().ident or 0, signal.SIGTERM
    )  # a wait ends only in the thread that gets it
    time.sleep(GRACE_SECONDS)
    os.killpg(0, signal.SIGKILL)

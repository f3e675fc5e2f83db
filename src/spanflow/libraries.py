"""How spanflow sets up the libraries that it uses, and what it says when one is not installed."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

from spanflow.errors import SpanflowError

NO_CALLS_HOME = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "ORT_DISABLE_TELEMETRY": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "USE_HUB_KERNELS": "NO",  # on CUDA, transformers would fetch code from the Hub and run it
}
_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")
_WAITING = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "4"}


def switch_off_calls_home() -> None:
    """Set each variable that the user has not set. Child processes inherit them."""
    for name, value in NO_CALLS_HOME.items():
        os.environ.setdefault(name, value)


def let_idle_threads_sleep() -> None:
    """A thread that spins while it waits takes the core that its partner needs, once another process is busy.

    torch and numpy read these variables when they are imported. One that the user has set is kept.
    """
    for name, value in _WAITING.items():
        os.environ.setdefault(name, value)


def collect_seldom() -> None:
    """For a process with heavy imports, where finding no garbage takes up to a third of the time, partly at exit."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def thread_count() -> int:
    """OMP_NUM_THREADS, which torch obeys too, else the cores that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def threads_each(count: int | None) -> Iterator[None]:
    """For an encoder that is first loaded in the block, or in a process that it starts. None leaves it as it is.

    numpy gets one thread, since the layers above an encoder are too small to gain from more.
    """
    counts = {"OPENBLAS_NUM_THREADS": 1} | dict.fromkeys(_THREAD_COUNTS if count else (), count)
    before = {name: os.environ.get(name) for name in counts}
    os.environ.update({name: str(value) for name, value in counts.items()})
    try:
        yield
    finally:
        for name, value in before.items():
            del os.environ[name]
            os.environ.update({} if value is None else {name: value})


class NotInstalledError(SpanflowError, ImportError):
    """The small install was asked for something that only the full one can do."""


def require_full_install(task: str, library: str = "torch") -> None:
    from importlib.metadata import distributions

    if any(found.version.endswith("+small") for found in distributions(name="spanflow")):
        raise NotInstalledError(
            f"{task} needs {library}, which the small install of spanflow leaves out. "
            "For the full install, run `pip install --constraint constraints.txt .` in a clone"
        ) from None


@contextmanager
def explaining_missing_libraries(task: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name:
            require_full_install(task, error.name.partition(".")[0])
        raise

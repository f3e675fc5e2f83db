"""A Dask worker's side of a sweep: one training, from inputs in S3 to a result in S3. It needs no workspace."""

import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from filelock import FileLock

from spanflow.errors import InputError
from spanflow.pipeline.processes import Child, share_of_machine, stop
from spanflow.pipeline.stages.train import TrainingJob, TrainPlan
from spanflow.settings.model import Fit
from spanflow.storage import s3
from spanflow.version import __version__

_IDLE_SECONDS = 60
"""How long a job's process waits for another job. It has its imports done, but also holds memory, on a GPU too."""

_slots: dict[int, int] = {}
"""Each of a worker's threads has one share of its cores and GPUs."""
_idle: dict[int, tuple[Child, threading.Timer]] = {}


@dataclass(frozen=True)
class RemoteJob:
    """A `TrainingJob` whose folders are archives in S3."""

    release: str
    """The driver's `training_release`."""
    fit: Fit
    keep_weights: bool
    prepared: str
    encoder: str | None
    """Set if the encoder is a folder on the driver. The worker fetches any other by its name and commit."""
    result: str
    teacher: str | None = None

    def fetch(self, folder: Path) -> TrainingJob:
        encoder = str(fetch_folder(self.encoder, folder)) if self.encoder else self.fit.encoder
        fit = self.fit.model_copy(update={"encoder": encoder})
        teacher = fetch_folder(self.teacher, folder) if self.teacher else None
        return TrainingJob(fetch_folder(self.prepared, folder), fit, self.keep_weights, teacher)


def training_release() -> str:
    """This release with a hash of its training code, which a worker must share with the driver."""
    return f"{__version__} (code {TrainPlan.code_hash()[:8]})"


def require_release(drivers: str) -> None:
    if drivers != (own := training_release()):
        raise InputError(f"a worker has spanflow {own} and the driver {drivers}; install the same on both")


def run_on_dask(remote: RemoteJob) -> None:
    run_job(remote, *this_worker())


def this_worker() -> tuple[Path, dict[str, str], Callable[[], bool]]:
    """For the task that is running: a folder, the variables for its share of the machine, and whether it is wanted."""
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    slot = _slots.setdefault(threading.get_ident(), len(_slots))
    # Beside the worker's own folder, which Dask empties: a worker that comes back finds its checkpoints.
    folder = Path(worker.local_directory).parent / "spanflow"

    def wanted() -> bool:
        return task.state != "cancelled" and worker.status.name not in ("closing", "closed")

    return folder, share_of_machine(slot, worker.state.nthreads), wanted


def run_job(remote: RemoteJob, folder: Path, variables: dict[str, str], wanted: Callable[[], bool]) -> None:
    """Train in another process, which ends if `wanted()` turns false. No step that has finished is repeated."""
    require_release(remote.release)
    own = folder / PurePosixPath(remote.result).stem
    with FileLock(own.with_suffix(".lock")):
        if s3.exists(remote.result):
            return
        if not (own / "trained").is_dir():
            work = partial(remote.fetch(folder).run, own / "trained", own / "checkpoints")
            with job_process(folder, variables) as child:
                child.call("training", work, wanted)
        s3.upload_archive(own / "trained", filter(Path.is_file, (own / "trained").rglob("*")), remote.result)
        shutil.rmtree(own)


@contextmanager
def job_process(folder: Path, variables: dict[str, str]) -> Iterator[Child]:
    """This thread's last one, if it is still waiting."""
    thread = threading.get_ident()
    child, timer = _idle.pop(thread, (None, None))
    if timer:
        timer.cancel()
    if child is None or not child.alive:
        child = Child(folder, variables)
    try:
        yield child
    finally:
        timer = threading.Timer(_IDLE_SECONDS, _end_idle, [thread])
        timer.daemon = True
        _idle[thread] = child, timer
        timer.start()


def _end_idle(thread: int) -> None:
    if found := _idle.pop(thread, None):
        stop([found[0]])


def fetch_folder(uri: str, folder: Path) -> Path:
    copy = folder / PurePosixPath(uri).stem
    with FileLock(copy.with_suffix(".lock")):
        if not copy.is_dir():
            s3.download_archive(uri, copy)
    return copy

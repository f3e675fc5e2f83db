"""A Dask worker's side of a sweep: one training, from inputs in S3 to a result in S3. It needs no workspace."""

import shutil
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from filelock import FileLock

from spanflow.errors import InputError
from spanflow.files import read_versioned, write_versioned
from spanflow.pipeline.runner import answer_parent, run_apart, share_of_machine
from spanflow.settings.model import Fit
from spanflow.storage import archives
from spanflow.version import __version__

_slots: dict[int, int] = {}
"""Each of a worker's threads has one share of its cores and GPUs."""


@dataclass(frozen=True)
class Order:
    release: str
    fit: Fit
    keep_weights: bool
    prepared: str
    encoder: str | None
    """Set if the encoder is a folder on the driver. The worker fetches any other by its name."""
    result: str


def fulfil_on_dask(order: Order) -> None:
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    slot = _slots.setdefault(threading.get_ident(), len(_slots))
    # Beside the worker's own folder, which Dask empties: a worker that comes back finds its checkpoints.
    folder = Path(worker.local_directory).parent / "spanflow"

    def wanted() -> bool:
        return task.state != "cancelled" and worker.status.name not in ("closing", "closed")

    fulfil(order, folder, share_of_machine(slot, worker.state.nthreads), wanted)


def fulfil(order: Order, folder: Path, variables: dict[str, str], wanted: Callable[[], bool]) -> None:
    """Train in a process of its own, which ends if `wanted()` turns false. No step that has finished is repeated."""
    if order.release != __version__:
        raise InputError(
            f"a worker has spanflow {__version__} and the driver {order.release}; install the same on both"
        )
    job = folder / PurePosixPath(order.result).stem
    with FileLock(job.with_suffix(".lock")):
        if archives.exists(order.result):
            return
        if not (job / "trained").is_dir():
            encoder = str(_fetch(order.encoder, folder)) if order.encoder else order.fit.encoder
            settings = {
                "prepared": str(_fetch(order.prepared, folder)),
                "fit": order.fit.model_dump(mode="json") | {"encoder": encoder},
                "keep_weights": order.keep_weights,
            }
            write_versioned(job / "settings.json", settings)
            run_apart("training", [__name__, str(job)], job, variables, wanted)
        archives.send(job / "trained", filter(Path.is_file, (job / "trained").rglob("*")), order.result)
        shutil.rmtree(job)


def _fetch(uri: str, folder: Path) -> Path:
    copy = folder / PurePosixPath(uri).stem
    with FileLock(copy.with_suffix(".lock")):
        if not copy.is_dir():
            archives.receive(uri, copy)
    return copy


def _train(job: Path) -> bool:
    from spanflow.training.run import train

    settings = read_versioned(job / "settings.json")
    fit = Fit.model_validate(settings["fit"])
    train(Path(settings["prepared"]), fit, job / "trained", job / "checkpoints", keep_weights=settings["keep_weights"])
    return True


if __name__ == "__main__":
    answer_parent(lambda: _train(Path(sys.argv[1])))

"""The MLflow run of a training: opened at its start, with live curves, and continued when the training is."""

import json
import logging
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import Timeout

from spanflow.errors import SpanflowError
from spanflow.files import digest, read_json, write_text
from spanflow.registry.runs import Point, curve_points, data_tags, log_points, log_results, logged_points
from spanflow.registry.store import Store, local_lock, open_store
from spanflow.version import __version__

if TYPE_CHECKING:
    from mlflow.entities import Run

    from spanflow.training.history import Epoch

log = logging.getLogger(__name__)

HISTORY = "spanflow.history"
"""The hash of a finished training's history, by which registration finds its run."""
_TRAINING = "spanflow.training"
_WORKSPACE = "spanflow.workspace"
_LONGEST_ERROR = 2000


def history_key(history: Mapping[str, Any]) -> str:
    return digest({key: value for key, value in history.items() if key != "format"})


@contextmanager
def training_run(
    state: Path,
    name: str,
    *,
    settings: Mapping[str, Any],
    device: str,
    dataset: str,
    data_hashes: Mapping[str, str],
    history: Path,
) -> Iterator[Callable[["Epoch", str], None]]:
    """Yield the hook for each epoch. The block must write `history`. A registry that fails costs only a warning."""
    # Another decoder needs no training, so it is registration that records it.
    settings = {key: value for key, value in settings.items() if key != "decoder"}
    key = digest([name, settings, data_hashes])
    run = _TrainingRun(state, name, key)
    with local_lock(state, f"train {key}"):
        try:
            run.open(settings, device, dataset, data_hashes)
            yield run.log_epoch
            run.finish(read_json(history))
        except Exception as error:
            run.stop("FAILED", str(error))
            raise
        except BaseException:
            run.stop("KILLED")
            raise


@dataclass
class _TrainingRun:
    state: Path
    name: str
    key: str
    run_id: str | None = None
    live: bool = True
    logged: set[Point] = field(default_factory=set)

    def open(self, settings: Mapping[str, Any], device: str, dataset: str, data_hashes: Mapping[str, str]) -> None:
        tags = {_TRAINING: self.key, _WORKSPACE: _workspace_id(self.state), "spanflow.dataset": dataset}
        tags |= {"spanflow.release": __version__, **data_tags(data_hashes)}
        with self._tolerant(), open_store(self.state) as store:
            experiment = store.experiment(self.name)
            run = self._interrupted(store, experiment, tags[_WORKSPACE])
            run = run or store.client.create_run(experiment, tags=tags, run_name=f"{self.name}-{self.key[:8]}")
            self.run_id, self.logged = run.info.run_id, logged_points(store, run)
            store.client.update_run(run.info.run_id, "RUNNING")
            store.client.set_tag(run.info.run_id, "spanflow.device", device, synchronous=True)
            if "spanflow.error" in run.data.tags:
                store.client.delete_tag(run.info.run_id, "spanflow.error")
            log_results(store, run, settings, {}, {})
            _log_dataset(store, run, dataset, data_hashes)

    def log_epoch(self, epoch: "Epoch", phase: str) -> None:
        if self.run_id and self.live:
            points = [point for point in curve_points({phase: [epoch.model_dump()]}) if point not in self.logged]
            with self._tolerant(), open_store(self.state) as store:
                log_points(store, self.run_id, points, int(time.time() * 1000))

    def finish(self, history: Mapping[str, Any]) -> None:
        if self.run_id:
            with self._tolerant(), open_store(self.state) as store:
                log_results(store, store.client.get_run(self.run_id), {}, history, {})
                store.client.set_tag(self.run_id, HISTORY, history_key(history), synchronous=True)
                store.client.set_terminated(self.run_id)

    def stop(self, status: str, error: str = "") -> None:
        if self.run_id and self.live:
            with self._tolerant(), open_store(self.state) as store:
                store.client.set_terminated(self.run_id, status)
                if error:
                    store.client.set_tag(self.run_id, "spanflow.error", error[-_LONGEST_ERROR:], synchronous=True)

    def _interrupted(self, store: Store, experiment: str, workspace: str) -> "Run | None":
        """This training's unfinished run. Those that other trainings here left open, as by kill -9, are closed."""
        runs = store.runs(experiment, _WORKSPACE, workspace, unfinished=True)
        for run in runs:
            if run.info.status == "RUNNING" and (key := run.data.tags[_TRAINING]) != self.key:
                with suppress(Timeout), local_lock(self.state, f"train {key}").acquire(blocking=False):
                    store.client.set_terminated(run.info.run_id, "KILLED")
        return next((run for run in runs if run.data.tags[_TRAINING] == self.key), None)

    @contextmanager
    def _tolerant(self) -> Iterator[None]:
        try:
            yield
        except SpanflowError as error:
            if self.live:
                log.warning("this training's curves are not shown live; registration will log them. Cause: %s", error)
            self.live = False


def _log_dataset(store: Store, run: "Run", dataset: str, data_hashes: Mapping[str, str]) -> None:
    from mlflow.entities import Dataset, DatasetInput, InputTag

    inputs = [
        DatasetInput(
            Dataset(f"{dataset} {split}", content[:32], "meta", json.dumps({"fingerprint": content})),
            [InputTag("mlflow.data.context", split)],
        )
        for split, content in data_hashes.items()
        if split != "dataset"
    ]
    if inputs:
        store.client.log_inputs(run.info.run_id, inputs)


def _workspace_id(state: Path) -> str:
    """Tells this workspace's runs from those of a colleague who trains the same thing."""
    path = state / "mlflow" / "workspace-id"
    if not path.is_file():
        write_text(path, uuid.uuid4().hex)
    return path.read_text()

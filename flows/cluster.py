"""Trainings and batch tagging as tasks on a Dask cluster, whose workers share no disk with this process."""

import logging
from collections.abc import Iterable, Mapping
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

import cloudpickle
from distributed import KilledWorker
from prefect.futures import PrefectFuture, as_completed
from prefect_dask import DaskTaskRunner

import flows
from flows.tasks import error_of, stage_task
from spanflow.api.flows import (
    ClusterBatch,
    InputError,
    Job,
    Operations,
    RemoteFile,
    RemoteJob,
    ServiceError,
    SpanflowError,
    SweepRun,
    Transfers,
    run_on_dask,
    tag_on_dask,
)

log = logging.getLogger("spanflow.cluster")

# Each task takes the flow along, and workers have spanflow but not this workspace's flows/.
cloudpickle.register_pickle_by_value(flows)


def train_on_cluster(run: SweepRun, jobs: Iterable[Job], scheduler: str) -> None:
    transfers, operations = Transfers.of(run), run.params.operations
    running: dict[PrefectFuture[Any], tuple[Job, RemoteJob]] = {}

    def collect(future: PrefectFuture[Any]) -> None:
        _wait(future)
        stage_task("collect", partial(transfers.collect, *running[future]), operations)()

    with DaskTaskRunner(address=scheduler) as cluster:
        _connect(cluster)
        for job in jobs:
            if remote := stage_task("send", partial(transfers.send, job), operations)():
                task = stage_task(job.stages[-1].name, partial(run_on_dask, remote), operations)
                running[cluster.submit(task, {})] = job, remote
            else:
                run.record(job)
        for future in as_completed(list(running)):
            run.record(running[future][0], error_of(partial(collect, future)))


def tag_on_cluster(batch: ClusterBatch, files: Mapping[str, str], scheduler: str, operations: Operations) -> None:
    """`files` has each file's fingerprint by its name."""
    running: dict[PrefectFuture[Any], tuple[str, RemoteFile]] = {}
    try:
        with DaskTaskRunner(address=scheduler) as cluster:
            _connect(cluster)
            for name in files:
                with batch.trying(name):
                    remote = stage_task("send", partial(batch.send, name), operations)()
                    task = stage_task(f"tag@{name}", partial(tag_on_dask, remote), operations)
                    running[cluster.submit(task, {})] = name, remote
            for future in as_completed(list(running)):
                name, remote = running[future]
                with batch.trying(name):
                    collect = partial(batch.collect, name, files[name], remote, _wait(future))
                    stage_task("collect", collect, operations)()
    finally:
        for _, remote in running.values():
            stage_task("discard", partial(batch.discard, remote), operations)()


def _connect(cluster: DaskTaskRunner) -> None:
    try:
        threads = cluster.client.nthreads()
    except ValueError as error:
        raise InputError(f"{cluster.address!r} is not a scheduler's address, such as tcp://127.0.0.1:8786") from error
    except OSError as error:
        raise ServiceError(f"the Dask scheduler at {cluster.address} does not answer; check that it is up") from error
    log.info("Dask has %d workers, for %d tasks at once", len(threads), sum(threads.values()))


def _wait(future: PrefectFuture[Any]) -> Any:
    try:
        return future.result()
    except KilledWorker as error:
        raise SpanflowError("each worker that took this task died, perhaps for want of memory") from error
    except CancelledError as error:
        raise ServiceError("the connection to the Dask scheduler was lost") from error
    except OSError as error:
        raise SpanflowError(f"on the worker: {error}") from error

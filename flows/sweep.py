"""A sweep, with a task for each of its DVC stages. A failed run does not stop the rest."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from prefect import flow
from prefect.artifacts import create_markdown_artifact
from prefect.futures import PrefectFuture, as_completed

from flows.tasks import error_of, push_task, stage_task
from spanflow.api.flows import (
    Job,
    SpanflowError,
    Stage,
    SweepResult,
    SweepRun,
    Workspace,
    only_run,
    raise_if_failed,
    run_stage,
    share_of_machine,
    sweep_as_markdown,
)


def _submit(run: SweepRun, stage: Stage, variables: dict[str, str]) -> PrefectFuture[Any]:
    work = partial(run_stage, run.workspace, stage, variables=variables)
    return stage_task(stage.name, work, run.params.operations).submit()


def _jobs_with_data(run: SweepRun) -> Iterator[Job]:
    """Runs each job's data stages when its turn comes. A job whose data fails is recorded, and left out."""
    data: dict[str, SpanflowError | None] = {}
    for job in run.jobs:
        run.announce(job)
        if job.plan.data not in data:
            errors = (error_of(_submit(run, stage, {}).result) for stage in job.stages[:-1])
            data[job.plan.data] = next(filter(None, errors), None)
        if error := data[job.plan.data]:
            run.record(job, error)
        else:
            yield job


def _train_here(run: SweepRun, at_once: int) -> None:
    running: dict[PrefectFuture[Any], tuple[Job, int]] = {}

    def finish_one() -> None:
        future = next(as_completed(list(running)))
        run.record(running.pop(future)[0], error_of(future.result))

    for job in _jobs_with_data(run):
        slot = min(set(range(at_once)) - {taken for _, taken in running.values()})
        running[_submit(run, job.stages[-1], share_of_machine(slot, at_once))] = job, slot
        if len(running) == at_once:
            finish_one()
    while running:
        finish_one()


@flow(name="spanflow-sweep", persist_result=False)
def sweep(
    name: str, overrides: list[str] | None = None, jobs: int = 1, scheduler: str | None = None, unattended: bool = False
) -> SweepResult:
    """Trains here, or on the Dask cluster of `scheduler`. An unattended run pushes, and fails if any job has."""
    workspace = Workspace.find()
    with only_run(workspace):
        run = SweepRun.plan(workspace, name, overrides or [])
        if scheduler:
            from flows.cluster import train_on_cluster

            train_on_cluster(run, _jobs_with_data(run), scheduler)
        else:
            _train_here(run, jobs)
        result = stage_task("log", run.finish, run.params.operations)()
        create_markdown_artifact(sweep_as_markdown(result), key="spanflow-sweep")
        if unattended:
            push_task(workspace, run.params.operations)()
            raise_if_failed(result)
    return result

"""A sweep, with a task for each of its DVC stages. A failed run does not stop the rest."""

from functools import partial
from typing import Any

from prefect import flow
from prefect.artifacts import create_markdown_artifact
from prefect.futures import PrefectFuture, as_completed

from flows.tasks import stage_task
from spanflow.errors import SpanflowError
from spanflow.report.tables import markdown
from spanflow.scoring.sweeps import SweepResult
from spanflow.workspace.graph import Stage
from spanflow.workspace.layout import Workspace
from spanflow.workspace.runner import only_run, run_stage, share_of_machine
from spanflow.workspace.sweep import Job, SweepRun


def _error_of(future: PrefectFuture[Any]) -> SpanflowError | None:
    try:
        future.result()
    except SpanflowError as error:
        return error
    return None


def _submit(run: SweepRun, stage: Stage, variables: dict[str, str]) -> PrefectFuture[Any]:
    work = partial(run_stage, run.workspace, stage, variables=variables)
    return stage_task(stage.name, work, run.params.operations).submit()


def _train_all(run: SweepRun, at_once: int) -> None:
    data: dict[str, SpanflowError | None] = {}
    running: dict[PrefectFuture[Any], tuple[Job, int]] = {}

    def data_error(job: Job) -> SpanflowError | None:
        if job.plan.data not in data:
            errors = (_error_of(_submit(run, stage, {})) for stage in job.stages[:-1])
            data[job.plan.data] = next(filter(None, errors), None)
        return data[job.plan.data]

    def finish_one() -> None:
        future = next(as_completed(list(running)))
        run.record(running.pop(future)[0], _error_of(future))

    for job in run.jobs:
        if len(running) == at_once:
            finish_one()
        run.announce(job)
        if error := data_error(job):
            run.record(job, error)
        else:
            slot = min(set(range(at_once)) - {taken for _, taken in running.values()})
            running[_submit(run, job.stages[-1], share_of_machine(slot, at_once))] = job, slot
    while running:
        finish_one()


@flow(name="spanflow-sweep", persist_result=False)
def sweep(name: str, overrides: list[str] | None = None, jobs: int = 1) -> SweepResult:
    workspace = Workspace.find()
    with only_run(workspace):
        run = SweepRun.plan(workspace, name, overrides or [])
        _train_all(run, jobs)
        result = stage_task("log", run.finish, run.params.operations)()
    create_markdown_artifact(markdown(result), key="spanflow-sweep")
    return result

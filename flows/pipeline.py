"""The whole pipeline, with a task for each stage of DVC's graph."""

from functools import partial
from typing import Any

from prefect import flow
from prefect.artifacts import create_markdown_artifact
from prefect.states import State

from flows.tasks import push_task, stage_task
from spanflow.api.flows import PipelineRun, Summary, UnavailableError, Workspace, as_markdown, only_run


@flow(name="spanflow-pipeline", persist_result=False)
def pipeline(
    experiments: list[str] | None = None,
    overrides: list[str] | None = None,
    skip_unavailable: bool = False,
    unattended: bool = False,
) -> Summary:
    """Runs what has changed, from the raw corpus to the promotion. An unattended run ends with `dvc push`."""
    workspace = Workspace.find()
    with only_run(workspace):
        run = PipelineRun.plan(workspace, experiments or [], overrides or [])
        done: dict[str, State[Any]] = {}
        for stage in run.stages:
            if stage.item in run.skipped:
                continue
            work = stage_task(stage.name, partial(run.execute, stage), run.params.operations)
            state = work(wait_for=[done[address] for address in stage.upstream if address in done], return_state=True)
            try:
                state.result()
                done[stage.address] = state
            except UnavailableError as error:
                if not skip_unavailable:
                    raise
                run.skip(stage, error)
        summary = run.summary()
        create_markdown_artifact(as_markdown(summary), key="spanflow-summary")
        if unattended:
            push_task(workspace, run.params.operations)()
    return summary

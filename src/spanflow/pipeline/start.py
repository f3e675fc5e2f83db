"""Starts a run from the command line, with as little waiting as it allows."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from spanflow.errors import ServiceError
from spanflow.pipeline.flows import is_supplied_pipeline, load_flows
from spanflow.pipeline.preview import changed_plans, pending
from spanflow.pipeline.run import PipelineRun, Summary, choose_experiments
from spanflow.pipeline.runner import import_ahead, only_run, run_stage
from spanflow.pipeline.server import chosen_server
from spanflow.pipeline.stages.promote import NO_PROMOTE_VARIABLE
from spanflow.settings.loading import Configuration
from spanflow.workspace.layout import Workspace

log = logging.getLogger(__name__)


def run_pipeline(
    workspace: Workspace,
    names: Sequence[str],
    overrides: Sequence[str],
    skip_unavailable: bool,
    *,
    promote: bool = True,
) -> Summary:
    """Run the flow. With nothing to do, no temporary server is started only to record that."""
    configuration = Configuration.load(workspace.params, overrides)
    chosen = choose_experiments(configuration, names)
    with only_run(workspace, {} if promote else {NO_PROMOTE_VARIABLE: "1"}):
        import_ahead(workspace, [])
        changed = changed_plans(workspace, configuration, chosen)
        run = PipelineRun.plan(workspace, chosen, overrides)
        due = pending(workspace, run.stages, changed)
        if not due and not chosen_server(workspace) and is_supplied_pipeline(workspace):
            with suppress(ServiceError):  # the flow would try again
                return _confirm(run)
        import_ahead(workspace, [stage.kind for stage in due])
        return load_flows(workspace, "pipeline").pipeline(chosen, list(overrides), skip_unavailable)


def _confirm(run: PipelineRun) -> Summary:
    """The stages that always run still look at the registry, which others may have changed."""
    log.info("Data and settings are as in the last run, so there is nothing to train")
    for stage in run.stages:
        run_stage(run.workspace, stage, run.overrides_for(stage))
    return run.summary()

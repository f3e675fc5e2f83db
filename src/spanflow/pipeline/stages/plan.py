"""params.yaml and the sources' hashes, as one file per stage."""

import os

from spanflow.dataset.sources import warn_of_unread_files
from spanflow.errors import SpanflowError
from spanflow.files import read_json
from spanflow.pipeline.dvc_repo import REPLY_VARIABLE, overrides_of_run
from spanflow.pipeline.plan import Planner
from spanflow.pipeline.stage_table import run_stage_work
from spanflow.settings.loading import Configuration
from spanflow.workspace.layout import Workspace


def run(workspace: Workspace, name: str) -> None:
    configuration = Configuration.load(workspace.params, overrides_of_run())
    Planner(workspace, configuration.params).write(name, configuration.experiment(name), configuration.overrides)
    warn_of_unread_files(workspace, configuration.params)


def require_current(workspace: Workspace, name: str) -> None:
    """A bare `dvc repro` plans only when params.yaml or sources/ has changed. Anything else must not go unnoticed."""
    from spanflow.pipeline.preview import changed_plans

    configuration, overrides = Configuration.load(workspace.params), workspace.run(name).overrides
    if name not in configuration.params.experiments or not overrides.is_file() or read_json(overrides):
        return
    if changed := changed_plans(workspace, configuration, [name]):
        run(workspace, name)
        raise SpanflowError(
            f"{', '.join(sorted(changed))}: something has changed that DVC does not watch, such as a source outside "
            "sources/, a teacher or spanflow's code. It is planned now, so repeat the command, or use `spanflow run`"
        )


def run_from_shell(workspace: Workspace, kind: str, name: str | None) -> None:
    """Under DVC alone, the plans are checked before a model is registered, and before a failure is reported."""
    if not name or kind == "plan" or "DVC_STAGE" not in os.environ or REPLY_VARIABLE in os.environ:
        run_stage_work(workspace, kind, name)
        return
    if kind == "register":
        require_current(workspace, name)
    try:
        run_stage_work(workspace, kind, name)
    except SpanflowError:
        require_current(workspace, name)
        raise

"""params.yaml and the sources' hashes, as one file per stage."""

from spanflow.dataset.sources import warn_of_unread_files
from spanflow.errors import SpanflowError
from spanflow.files import read_json
from spanflow.pipeline.dvc_repo import overrides_of_run
from spanflow.pipeline.plan import Planner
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

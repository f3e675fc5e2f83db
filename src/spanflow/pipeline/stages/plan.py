"""params.yaml and the sources' hashes, as one file per stage."""

from spanflow.pipeline.plan import Planner
from spanflow.pipeline.runner import overrides_of_run
from spanflow.settings.loading import Configuration
from spanflow.workspace.layout import Workspace


def run(workspace: Workspace, name: str) -> None:
    configuration = Configuration.load(workspace.params, overrides_of_run())
    Planner(workspace, configuration.params).write(name, configuration.experiment(name))

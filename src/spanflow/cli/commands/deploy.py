"""`spanflow deploy`."""

from spanflow.errors import InputError
from spanflow.workspace.layout import Workspace


def command() -> None:
    """Make the Prefect server's deployments for this workspace those of params.yaml."""
    from spanflow.pipeline.flows import load_flows
    from spanflow.pipeline.server import chosen_server
    from spanflow.settings.loading import Configuration

    workspace = Workspace.find()
    configuration = Configuration.load(workspace.params)
    if not chosen_server(workspace):
        raise InputError("schedules need a Prefect server; set PREFECT_API_URL, such as http://127.0.0.1:4200/api")
    print("\n".join(load_flows(workspace, "deploy").deploy(workspace, configuration)))

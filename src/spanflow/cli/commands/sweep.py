"""`spanflow sweep`."""

from typing import Annotated

import typer

from spanflow.cli.overrides import Overrides
from spanflow.errors import InputError
from spanflow.pipeline.stopping import stopping_on_signals
from spanflow.workspace.layout import Workspace


def command(
    name: Annotated[str, typer.Argument(help="A sweep of params.yaml.")],
    overrides: Overrides = None,
    list_only: Annotated[bool, typer.Option("--list", help="Print a line per run and train nothing.")] = False,
    jobs: Annotated[int, typer.Option(min=1, help="Runs to train at once, each on its share of the cores.")] = 1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Train on this Dask scheduler's workers, through S3.")
    ] = None,
) -> None:
    """Run every variant of a sweep at every seed, and say which differences are real."""
    with stopping_on_signals("Stopped. The scores so far are stored, and the same command goes on from there."):
        from spanflow.pipeline.flows import load_flows
        from spanflow.pipeline.runner import import_ahead, only_run
        from spanflow.pipeline.server import chosen_server
        from spanflow.settings.grid import expand
        from spanflow.settings.loading import Configuration
        from spanflow.sweeps.driver import describe, raise_if_failed

        workspace = Workspace.find()
        grid = expand(Configuration.load(workspace.params, overrides or []), name)
        if list_only:
            print("\n".join(map(describe, grid.cells)))
            return
        if scheduler and jobs > 1:
            raise InputError("--jobs is for this machine; on a cluster, each thread of a Dask worker takes one run")
        if scheduler and not chosen_server(workspace):
            raise InputError("--scheduler needs a Prefect server that the workers reach too; set PREFECT_API_URL")
        with only_run(workspace):
            import_ahead(workspace, ["validate", "prepare", *([] if scheduler or jobs > 1 else ["train"])])
            result = load_flows(workspace, "sweep").sweep(name, overrides or [], jobs, scheduler)

        from spanflow.report.tables import markdown

        print(markdown(result))
        raise_if_failed(result)

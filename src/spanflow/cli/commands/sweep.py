"""`spanflow sweep`."""

from typing import Annotated

import typer

from spanflow.cli.overrides import Overrides
from spanflow.errors import SpanflowError
from spanflow.workspace.layout import Workspace


def command(
    name: Annotated[str, typer.Argument(help="A sweep of params.yaml.")],
    overrides: Overrides = None,
    list_only: Annotated[bool, typer.Option("--list", help="Print a line per run and train nothing.")] = False,
    jobs: Annotated[int, typer.Option(min=1, help="Runs to train at once, each on its share of the cores.")] = 1,
) -> None:
    """Run every variant of a sweep at every seed, and say which differences are real."""
    from spanflow.settings.grid import expand
    from spanflow.settings.loading import Configuration
    from spanflow.workspace.flows import load_flows
    from spanflow.workspace.sweep import describe

    workspace = Workspace.find()
    grid = expand(Configuration.load(workspace.params, overrides or []), name)
    if list_only:
        print("\n".join(map(describe, grid.cells)))
        return

    from spanflow.report.tables import markdown

    result = load_flows(workspace, "sweep").sweep(name, overrides or [], jobs)
    print(markdown(result))
    if failed := sum(run.error is not None for run in result.runs):
        raise SpanflowError(f"{failed} of {len(result.runs)} runs failed; the same command tries just those again")

"""`spanflow status`."""

from typing import Annotated

import typer

from spanflow.workspace.layout import Workspace


def command(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME...]", help="Registered models. The default is all.")
    ] = None,
) -> None:
    """List each model's versions with their scores and decisions, and what a run would do next."""
    from spanflow.operations.status import describe_models, describe_next_run

    workspace = Workspace.find()
    print(describe_models(workspace, names or []), end="\n\n", flush=True)
    print(describe_next_run(workspace, names or []))

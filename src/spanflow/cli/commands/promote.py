from typing import Annotated

import typer


def command(
    name: Annotated[str, typer.Argument(help="The registered model, named after its experiment.")],
    version: Annotated[int | None, typer.Argument(help="The version. The default is the challenger.", min=1)] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Skip the floors and the comparison, and record that.")
    ] = False,
) -> None:
    """Make a version champion if it clears the floors and beats the champion on dev."""
    from spanflow.errors import SpanflowError
    from spanflow.registry.promotion import promote
    from spanflow.workspace.experiments import promotion_inputs
    from spanflow.workspace.layout import Workspace

    workspace = Workspace.find()
    dev, metric, settings = promotion_inputs(workspace, name)
    decision = promote(
        workspace.state, name, version, dev=dev, metric=metric, settings=settings, force=force, reinstate=True
    )
    if decision.refused:
        raise SpanflowError(str(decision))
    print(decision)

from typing import Annotated

import typer


def command(name: Annotated[str, typer.Argument(help="The registered model, named after its experiment.")]) -> None:
    """Restore the previous champion. Run it again to go further back."""
    from spanflow.registry.promotion import rollback
    from spanflow.workspace.layout import Workspace

    print(rollback(Workspace.find().state, name))

"""`spanflow forget`."""

from typing import Annotated

import typer

from spanflow.workspace.layout import Workspace


def command(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Missing files, or their folders.")],
) -> None:
    """Confirm that sources are meant to be gone, so that runs go on without them."""
    from spanflow.workspace.missing import forget

    print("\n".join(f"Forgot {name}" for name in forget(Workspace.find(), sources)))

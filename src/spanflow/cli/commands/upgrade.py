"""`spanflow upgrade`."""

from typing import Annotated

import typer

from spanflow.workspace.layout import Workspace


def command(
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a file whose edits can't be merged, keeping it as FILE.orig.")
    ] = False,
) -> None:
    """Bring dvc.yaml, flows/ and the ignore files up to this release, keeping your edits."""
    from spanflow.pipeline.runner import only_run
    from spanflow.workspace.upgrade import upgrade

    workspace = Workspace.find()
    with only_run(workspace):
        changes = upgrade(workspace, overwrite=overwrite)
    print("\n".join(map(str, changes)) or "The workspace is up to date.")

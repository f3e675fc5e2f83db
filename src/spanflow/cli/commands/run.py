"""`spanflow run`."""

import shutil
import sys
from typing import Annotated

import typer

from spanflow.cli.overrides import Overrides
from spanflow.pipeline.stopping import stopping_on_signals
from spanflow.workspace import layout


def command(
    experiments: Annotated[list[str] | None, typer.Argument(help="By default, params.yaml's default ones.")] = None,
    overrides: Overrides = None,
    skip_unavailable: Annotated[
        bool, typer.Option("--skip-unavailable", help="Leave out experiments whose data or encoder can't be had.")
    ] = False,
    no_promote: Annotated[
        bool, typer.Option("--no-promote", help="Register and judge the model, but leave the champion as it is.")
    ] = False,
) -> None:
    """Run the pipeline, from the raw corpus to a registered model. Only what has changed runs again."""
    with stopping_on_signals("Stopped. The same command goes on from the last finished stage or epoch."):
        from spanflow.api.workspace import Workspace
        from spanflow.pipeline.summary import as_text

        workspace = layout.Workspace.find()
        summary = Workspace(workspace.root).run(
            *experiments or (),
            overrides=overrides or (),
            skip_unavailable=skip_unavailable,
            promote=not no_promote,
            in_process=True,
        )
        print(f"\n{as_text(workspace, summary, 'spanflow' if shutil.which('spanflow') else sys.argv[0])}", flush=True)

"""`spanflow run`."""

import shutil
import sys
from typing import Annotated

import typer

from spanflow.cli.overrides import Overrides
from spanflow.workspace.layout import Workspace


def command(
    experiments: Annotated[list[str] | None, typer.Argument(help="By default, params.yaml's default ones.")] = None,
    overrides: Overrides = None,
    skip_unavailable: Annotated[
        bool, typer.Option("--skip-unavailable", help="Leave out experiments whose data or encoder can't be had.")
    ] = False,
) -> None:
    """Run the pipeline, from the raw corpus to a registered model. Only what has changed runs again."""
    from spanflow.pipeline.flows import load_flows
    from spanflow.pipeline.run import choose_experiments
    from spanflow.pipeline.summary import as_text
    from spanflow.settings.loading import Configuration

    workspace = Workspace.find()
    names = choose_experiments(Configuration.load(workspace.params, overrides or []), experiments or [])
    summary = load_flows(workspace, "pipeline").pipeline(names, overrides or [], skip_unavailable)
    print(f"\n{as_text(workspace, summary, 'spanflow' if shutil.which('spanflow') else sys.argv[0])}")

"""`spanflow stage`, which dvc.yaml calls."""

import os

import typer

from spanflow.errors import SpanflowError
from spanflow.workspace.layout import Workspace

HIDDEN = True


def command(kind: str, name: str | None = typer.Argument(None)) -> None:
    """Do the work of one stage, without asking DVC whether it is needed."""
    from spanflow.pipeline.processes import collect_seldom
    from spanflow.pipeline.repro import reply_with, run_from_shell

    collect_seldom()
    workspace = Workspace.find()
    os.chdir(workspace.root)
    try:
        run_from_shell(workspace, kind, name)
    except SpanflowError as error:
        if reply_with(error):
            raise typer.Exit(error.status) from error
        raise

"""`spanflow stage`, which dvc.yaml calls."""

import importlib
import os

import typer

from spanflow.errors import SpanflowError
from spanflow.workspace.layout import Workspace

HIDDEN = True


def command(kind: str, name: str | None = typer.Argument(None)) -> None:
    """Do the work of one stage, without asking DVC whether it is needed."""
    from spanflow.pipeline.runner import collect_seldom, reply_with

    collect_seldom()
    workspace = Workspace.find()
    os.chdir(workspace.root)
    try:
        importlib.import_module(f"spanflow.pipeline.stages.{kind}").run(workspace, *([name] if name else []))
    except SpanflowError as error:
        if reply_with(error):
            raise typer.Exit(error.status) from error
        raise

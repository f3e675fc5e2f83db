"""`spanflow stage`, which dvc.yaml calls."""

import atexit
import gc
import importlib
import os

import typer

from spanflow.errors import SpanflowError
from spanflow.workspace.layout import Workspace

HIDDEN = True


def command(kind: str, name: str | None = typer.Argument(None)) -> None:
    """Do the work of one stage, without asking DVC whether it is needed."""
    from spanflow.workspace.runner import reply_with

    gc.set_threshold(50_000)  # at the default, a tenth of the time to import torch or MLflow goes to finding no garbage
    atexit.register(gc.freeze)  # and a second more at exit
    workspace = Workspace.find()
    os.chdir(workspace.root)
    try:
        importlib.import_module(f"spanflow.stages.{kind}").run(workspace, *([name] if name else []))
    except SpanflowError as error:
        if reply_with(error):
            raise typer.Exit(error.status) from error
        raise

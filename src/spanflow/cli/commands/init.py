"""`spanflow init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from spanflow.cli.reading import with_read_options
from spanflow.settings.reading import ReadOptions


@with_read_options
def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    train: Annotated[Path | None, typer.Option(help="Your labelled corpus. Without it, the bundled samples.")] = None,
    dev: Annotated[Path | None, typer.Option(help="Without it, a seeded part of train.")] = None,
    test: Annotated[Path | None, typer.Option(help="Without it, a seeded part of train.")] = None,
    name: Annotated[str | None, typer.Option(help="Of the dataset, experiment and model.", show_default="mine")] = None,
    encoder: Annotated[
        str | None, typer.Option(help="xlm-r, muril, minilm, or any Hugging Face name or folder.", show_default="xlm-r")
    ] = None,
    papers: Annotated[
        bool, typer.Option("--papers", help="Write the papers' recipes and sweeps into params.yaml.")
    ] = False,
    *,
    options: ReadOptions,
) -> None:
    """Make a new workspace."""
    from spanflow.workspace.create import create_workspace

    files = {split: path for split, path in {"train": train, "dev": dev, "test": test}.items() if path is not None}
    create_workspace(folder, files, name=name, encoder=encoder, options=options, papers=papers)
    print(f"Made a workspace. Its settings are in params.yaml. Next:\n  cd {shlex.quote(str(folder))} && spanflow run")

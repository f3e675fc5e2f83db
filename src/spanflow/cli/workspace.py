"""The commands that set a workspace up and check its machine."""

import logging
import shlex
from pathlib import Path
from typing import Annotated

import typer

from spanflow.cli.options import Device, with_read_options
from spanflow.libraries import require_full_install
from spanflow.settings.reading import ReadOptions
from spanflow.workspace.layout import Workspace


@with_read_options
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    train: Annotated[Path | None, typer.Option(help="Your labelled corpus. Without it, the bundled samples.")] = None,
    dev: Annotated[Path | None, typer.Option(help="Without it, a seeded part of train.")] = None,
    test: Annotated[Path | None, typer.Option(help="Without it, a seeded part of train.")] = None,
    weak: Annotated[Path | None, typer.Option(help="Labels from rules or a model, only to train on.")] = None,
    words: Annotated[Path | None, typer.Option(help="A list of words to mark, which needs no labels.")] = None,
    posts: Annotated[Path | None, typer.Option(help="Text for that list to label, and a model to learn from.")] = None,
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

    given = {"train": train, "dev": dev, "test": test, "weak": weak}
    files = {split: path for split, path in given.items() if path is not None}
    create_workspace(
        folder, files, words=words, posts=posts, name=name, encoder=encoder, options=options, papers=papers
    )
    print(f"Made a workspace. Its settings are in params.yaml. Next:\n  cd {shlex.quote(str(folder))} && spanflow run")


def upgrade(
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a file whose edits can't be merged, keeping it as FILE.orig.")
    ] = False,
) -> None:
    """Bring dvc.yaml, flows/ and the ignore files up to this release, keeping your edits."""
    from spanflow.pipeline.executor import only_run
    from spanflow.workspace.template import upgrade

    workspace = Workspace.find()
    with only_run(workspace):
        changes = upgrade(workspace, overwrite=overwrite)
    print("\n".join(map(str, changes)) or "The workspace is up to date.")


def doctor(device: Device = "auto") -> None:
    """Check this machine and the configured servers, and train a tiny model. Nothing is downloaded."""
    from spanflow.operations.doctor import examine_machine

    require_full_install("this command")
    logging.getLogger("spanflow").setLevel(logging.WARNING)
    passed = True
    for check in examine_machine(device):
        print(f"{'ok' if check.passed else 'FAILED':8}{check.subject}: {check.finding}", flush=True)
        passed &= check.passed
    raise typer.Exit(0 if passed else 1)

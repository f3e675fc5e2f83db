"""The commands that change a workspace's dataset."""

from pathlib import Path
from typing import Annotated

import typer

from spanflow.cli.options import with_read_options
from spanflow.settings.reading import ReadOptions
from spanflow.workspace.layout import Workspace


@with_read_options
def add(
    dataset: Annotated[str, typer.Argument(metavar="DATASET")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Checked suggestions, or any labelled file.")],
    options: ReadOptions,
    train_only: Annotated[
        bool, typer.Option("--train-only", help="Keep new sentences out of dev and test, as suggested ones are.")
    ] = False,
) -> None:
    """Add labelled or corrected sentences to a dataset."""
    from spanflow.api.dataset import add, as_text

    print(as_text(add(dataset, file, read=options, train_only=train_only)))


def forget(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Missing files, or their folders.")],
) -> None:
    """Confirm that sources are meant to be gone, so that runs go on without them."""
    from spanflow.dataset.sources import forget

    print("\n".join(f"Forgot {name}" for name in forget(Workspace.find(), sources)))

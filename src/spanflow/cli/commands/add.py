"""`spanflow add`."""

from pathlib import Path
from typing import Annotated

import typer

from spanflow.cli.reading import with_read_options
from spanflow.settings.reading import ReadOptions


@with_read_options
def command(
    dataset: Annotated[str, typer.Argument(metavar="DATASET")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Checked suggestions, or any labelled file.")],
    options: ReadOptions,
    train_only: Annotated[
        bool, typer.Option("--train-only", help="Keep new sentences out of dev and test, as suggested ones are.")
    ] = False,
) -> None:
    """Add labelled or corrected sentences to a dataset."""
    from spanflow.api.add import add, as_text

    print(as_text(add(dataset, file, read=options, train_only=train_only)))

"""The commands that change a workspace's dataset."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spanflow.cli.options import with_read_options
from spanflow.errors import InputError, SpanflowError
from spanflow.pipeline.console import agreed
from spanflow.settings.reading import ReadOptions

if TYPE_CHECKING:
    from spanflow.dataset.adding import Reversal


def _may_undo(reversals: "Sequence[Reversal]", is_meant: bool) -> bool:
    from spanflow.dataset.adding import describe_reversals

    print(describe_reversals(reversals), file=sys.stderr)
    return agreed("Undo them?", default=is_meant)


@with_read_options
def add(
    dataset: Annotated[str, typer.Argument(metavar="DATASET")],
    file: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", help="Checked suggestions, or any labelled file. With --undo, a batch."),
    ] = None,
    train_only: Annotated[
        bool, typer.Option("--train-only", help="Keep new sentences out of dev and test, as suggested ones are.")
    ] = False,
    weak: Annotated[
        bool, typer.Option("--weak", help="The labels are from rules or a model, and are only trained on.")
    ] = False,
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who or what gave the labels, if not you or whom FILE names.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Undo later corrections without asking.")] = False,
    undo: Annotated[
        bool, typer.Option("--undo", help="Take out the latest batch, or the one with FILE as its name or number.")
    ] = False,
    *,
    options: ReadOptions,
) -> None:
    """Add labelled or corrected sentences to a dataset, or undo that."""
    from spanflow.api import dataset as api
    from spanflow.dataset.adding import Added, Undone

    if undo:
        print(Undone(**api.undo(dataset, file)))
    elif file is None:
        raise InputError("name the FILE to add, or pass --undo")
    else:
        added = api.add(dataset, file, read=options, train_only=train_only, weak=weak, by=by, yes=yes or _may_undo)
        print(Added(**added))


def erase(
    dataset: Annotated[str, typer.Argument(metavar="DATASET")],
    id: Annotated[str | None, typer.Option("--id", metavar="ID", help="The post's id.")] = None,
    text: Annotated[str | None, typer.Option(help="The post's text, instead of its id.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Erase without asking.")] = False,
) -> None:
    """Remove a post from every file of the workspace, for good, after showing where it is."""
    from spanflow.api.dataset import erase

    def confirm(plan: str) -> bool:
        print(plan, flush=True)
        return yes or agreed("Erase it? This can't be undone.")

    result = erase(dataset, id=id, text=text, yes=confirm)
    if not result.erased:
        raise SpanflowError("Nothing was erased. Use --yes to erase without asking.")
    print(f"\n{result.summary}")


def forget(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Missing files, or their folders.")],
) -> None:
    """Confirm that sources are meant to be gone, so that runs go on without them."""
    from spanflow.api.dataset import forget

    print("\n".join(f"Forgot {name}" for name in forget(*sources)))

"""`spanflow prune`."""

import sys
from typing import Annotated

import typer

from spanflow.workspace.layout import Workspace


def _agreed() -> bool:
    print("Delete them? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not (answer and sys.stdin.isatty()):
        print(file=sys.stderr)
    return answer.strip().lower() in ("y", "yes")


def command(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME...]", help="Only these models' versions, and no caches.")
    ] = None,
    rollbacks: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Keep what N rollbacks in a row need. The default is all.")
    ] = None,
    cache_days: Annotated[
        int, typer.Option(metavar="N", min=0, help="Keep the encoder states that were used in the last N days.")
    ] = 30,
    yes: Annotated[bool, typer.Option("--yes", help="Delete without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be deleted.")] = False,
) -> None:
    """Free old versions' files and caches, after showing what would be deleted."""
    from spanflow.operations.cleanup import Cleanup

    cleanup = Cleanup.plan(Workspace.find(), names or [], rollbacks=rollbacks, cache_days=cache_days)
    print(cleanup, flush=True)
    if cleanup and not dry_run:
        print(cleanup.carry_out() if yes or _agreed() else "Nothing was deleted. Use --yes to delete without asking.")

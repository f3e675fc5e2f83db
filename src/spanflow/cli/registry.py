"""The commands that show and change registered versions."""

from typing import Annotated

import typer

from spanflow.pipeline.console import agreed
from spanflow.workspace.layout import Workspace


def status(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME...]", help="Registered models. The default is all.")
    ] = None,
) -> None:
    """List each model's versions with their scores and decisions, and what a run would do next."""
    from spanflow.operations.status import describe_models, describe_next_run

    workspace = Workspace.find()
    print(describe_models(workspace, names or []), end="\n\n", flush=True)
    print(describe_next_run(workspace, names or []))


def promote(
    name: Annotated[str, typer.Argument(help="The registered model, named after its experiment.")],
    version: Annotated[int | None, typer.Argument(help="The version. The default is the challenger.", min=1)] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Skip the floors and the comparison, and record that.")
    ] = False,
) -> None:
    """Make a version champion if it clears the floors and beats the champion on sentences new to both."""
    from spanflow.errors import SpanflowError
    from spanflow.pipeline.stages import report
    from spanflow.registry.promotion import promote
    from spanflow.workspace.experiments import promotion_inputs

    workspace = Workspace.find()
    decision = promote(workspace.state, name, version, **promotion_inputs(workspace, name), force=force, reinstate=True)
    if not decision.refused:
        print(decision, flush=True)
    report.follow(workspace, decision)
    if decision.refused:
        raise SpanflowError(str(decision))


def rollback(name: Annotated[str, typer.Argument(help="The registered model, named after its experiment.")]) -> None:
    """Restore the previous champion. Run it again to go further back."""
    from spanflow.pipeline.stages import report
    from spanflow.registry.promotion import rollback

    workspace = Workspace.find()
    decision = rollback(workspace.state, name)
    print(decision, flush=True)
    report.follow(workspace, decision)


def prune(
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
        print(
            cleanup.carry_out()
            if yes or agreed("Delete them?")
            else "Nothing was deleted. Use --yes to delete without asking."
        )

"""The commands that run the pipeline or a part of it."""

import os
import shutil
import sys
from typing import Annotated

import typer

from spanflow.cli.options import Overrides
from spanflow.errors import InputError, SpanflowError
from spanflow.pipeline.console import stopping_on_signals
from spanflow.workspace.layout import Workspace


def run(
    experiments: Annotated[list[str] | None, typer.Argument(help="By default, params.yaml's default ones.")] = None,
    overrides: Overrides = None,
    skip_unavailable: Annotated[
        bool, typer.Option("--skip-unavailable", help="Leave out experiments whose data or encoder can't be had.")
    ] = False,
    no_promote: Annotated[
        bool, typer.Option("--no-promote", help="Register and judge the model, but leave the champion as it is.")
    ] = False,
) -> None:
    """Run the pipeline, from the raw corpus to a registered model. Only what has changed runs again."""
    with stopping_on_signals("Stopped. The same command goes on from the last finished stage or epoch."):
        from spanflow.api import workspace as api
        from spanflow.operations.run_summary import as_text

        workspace = Workspace.find()
        summary = api.Workspace(workspace.root).run(
            *experiments or (),
            overrides=overrides or (),
            skip_unavailable=skip_unavailable,
            promote=not no_promote,
            in_process=True,
        )
        print(f"\n{as_text(workspace, summary, 'spanflow' if shutil.which('spanflow') else sys.argv[0])}", flush=True)


def sweep(
    name: Annotated[str, typer.Argument(help="A sweep of params.yaml.")],
    overrides: Overrides = None,
    list_only: Annotated[bool, typer.Option("--list", help="Print a line per run and train nothing.")] = False,
    jobs: Annotated[int, typer.Option(min=1, help="Runs to train at once, each on its share of the cores.")] = 1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Train on this Dask scheduler's workers, through S3.")
    ] = None,
) -> None:
    """Run every variant of a sweep at every seed, and say which differences are real."""
    with stopping_on_signals("Stopped. The scores so far are stored, and the same command goes on from there."):
        from spanflow.pipeline.executor import import_ahead, only_run
        from spanflow.pipeline.prefect_flows import chosen_server, load_flows
        from spanflow.settings.grid import expand
        from spanflow.settings.loading import Configuration
        from spanflow.sweeps.driver import describe, raise_if_failed

        workspace = Workspace.find()
        grid = expand(Configuration.load(workspace.params, overrides or []), name)
        if list_only:
            print("\n".join(map(describe, grid.cells)))
            return
        if scheduler and jobs > 1:
            raise InputError("--jobs is for this machine; on a cluster, each thread of a Dask worker takes one run")
        if scheduler and not chosen_server(workspace):
            raise InputError("--scheduler needs a Prefect server that the workers reach too; set PREFECT_API_URL")
        with only_run(workspace):
            import_ahead(workspace, ["validate", "prepare", *([] if scheduler or jobs > 1 else ["train"])])
            result = load_flows(workspace, "sweep").sweep(name, overrides or [], jobs, scheduler)

        from spanflow.report.sweep_tables import markdown

        print(markdown(result))
        raise_if_failed(result)


def report(
    force: Annotated[bool, typer.Option("--force", help="Replace a page or a table that has been edited.")] = False,
) -> None:
    """Write the HTML report of every experiment and sweep that has run, with its tables as Markdown, CSV and LaTeX."""
    from spanflow.pipeline.stages import report

    workspace = Workspace.find()
    report.run(workspace, "replace" if force else "refuse")
    print(workspace.report / "index.html")


def deploy() -> None:
    """Make the Prefect server's deployments for this workspace those of params.yaml."""
    from spanflow.pipeline.prefect_flows import chosen_server, load_flows
    from spanflow.settings.loading import Configuration

    workspace = Workspace.find()
    configuration = Configuration.load(workspace.params)
    if not chosen_server(workspace):
        raise InputError("schedules need a Prefect server; set PREFECT_API_URL, such as http://127.0.0.1:4200/api")
    print("\n".join(load_flows(workspace, "deploy").deploy(workspace, configuration)))


def stage(kind: str, name: str | None = typer.Argument(None)) -> None:
    """Do the work of one stage, without asking DVC whether it is needed."""
    from spanflow.pipeline.dvc_repo import reply_with
    from spanflow.pipeline.stages.plan import run_from_shell

    workspace = Workspace.find()
    os.chdir(workspace.root)
    try:
        run_from_shell(workspace, kind, name)
    except SpanflowError as error:
        if reply_with(error):
            raise typer.Exit(error.status) from error
        raise

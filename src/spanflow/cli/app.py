"""The `spanflow` command, and the one place where errors become exit statuses."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from spanflow.cli import corpora, curation, dataset, models, pipeline, registry, workspace
from spanflow.errors import InputError, SpanflowError
from spanflow.libraries import collect_seldom, explaining_missing_libraries
from spanflow.pipeline.console import explain, full_disk_behind, log_to_stderr
from spanflow.redaction import hide_secrets_in_logs, traceback_of, unless_secret
from spanflow.version import __version__

COMMANDS: dict[str, tuple[Callable[..., None], ...]] = {
    "Workspace": (workspace.init, workspace.upgrade, workspace.doctor),
    "Pipeline": (pipeline.run, pipeline.sweep, pipeline.report, pipeline.deploy, pipeline.stage),
    "Models": (models.tag, models.evaluate, models.export, models.serve),
    "Versions": (registry.status, registry.promote, registry.rollback, registry.prune),
    "Corpus files": (corpora.check, corpora.convert, corpora.score),
    "Labelling": (curation.audit, curation.suggest, curation.label, curation.drift, curation.curve),
    "Dataset": (dataset.add, dataset.erase, dataset.forget),
}
"""Every command, under its heading in the help. Each imports its heavy libraries only when it runs."""


def _show_version(asked: bool) -> None:
    if asked:
        print(f"spanflow {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Turn a labelled Hindi corpus into a span tagger that you can trust and ship."""


def build_app() -> typer.Typer:
    app = typer.Typer(callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    for panel, commands in COMMANDS.items():
        for command in commands:
            app.command(rich_help_panel=panel, hidden=command is pipeline.stage)(command)
    return app


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """By an exception, so that unfinished files are removed. A signal that is ignored, as under nohup, stays so."""
    numbers = (signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    fatal = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def main(arguments: list[str] | None = None) -> None:
    collect_seldom()
    log_to_stderr()
    hide_secrets_in_logs()
    try:
        if sys.platform == "win32":
            raise InputError("spanflow runs on Linux and macOS. On Windows, install it under WSL")
        with _exiting_on_signals(), explaining_missing_libraries("this command"):
            build_app()(arguments, prog_name="spanflow")
    except SpanflowError as error:
        print(error, file=sys.stderr)
        sys.exit(error.status)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        print(explained := explain(error), file=sys.stderr)
        sys.exit(explained.status)
    except Exception as error:
        if full := full_disk_behind(error):
            print(full, file=sys.stderr)
            sys.exit(full.status)
        if unless_secret(error):
            raise
        sys.exit(traceback_of(error))

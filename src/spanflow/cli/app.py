"""The `spanflow` command, and the one place where errors become exit statuses."""

import importlib
import io
import logging
import os
import pkgutil
import sys
from typing import Annotated

import typer

from spanflow.cli import commands
from spanflow.errors import InputError, SpanflowError
from spanflow.version import __version__

_BAD_PATH = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError)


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
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        app.command(found.name, hidden=getattr(module, "HIDDEN", False))(module.command)
    return app


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Plain())
    log = logging.getLogger("spanflow")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    _log_to_stderr()
    try:
        build_app()(arguments, prog_name="spanflow")
    except SpanflowError as error:
        print(error, file=sys.stderr)
        sys.exit(error.status)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        print(f"{error.filename}: {error.strerror}" if error.filename else error, file=sys.stderr)
        sys.exit(InputError.status if isinstance(error, _BAD_PATH) else 1)

"""How the command and its child processes write to the terminal."""

import io
import logging
import sys

from spanflow.errors import InputError, SpanflowError

_BAD_PATH = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError)


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def log_to_stderr() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(_Plain())
    log = logging.getLogger("spanflow")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)


def explain(error: OSError) -> SpanflowError:
    kind = InputError if isinstance(error, _BAD_PATH) else SpanflowError
    return kind(f"{error.filename}: {error.strerror}" if error.filename else str(error))

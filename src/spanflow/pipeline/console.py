"""How the command and its child processes write to the terminal, and how Ctrl-C ends them."""

import errno
import io
import logging
import os
import signal
import socket
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from spanflow.errors import DiskFullError, InputError, SpanflowError

_BAD_PATH = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError)
_SQLITE_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_LIMIT_SECONDS = 3
"""For the stages to stop, and for Prefect to record how the flow ended."""


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def agreed(question: str, *, default: bool = False) -> bool:
    """Ask on standard error. No answer, as in a script, means the `default`."""
    print(f"{question} [{'Y/n' if default else 'y/N'}] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not (answer and sys.stdin.isatty()):
        print(file=sys.stderr)
    return answer.strip().lower() in ("y", "yes") if answer.strip() else default


def log_to_stderr() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(_Plain())
    log = logging.getLogger("spanflow")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)


def full_disk_behind(error: BaseException | None) -> DiskFullError | None:
    """Libraries wrap a full disk in errors of their own, and DVC keeps its state in SQLite."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return DiskFullError(f"{_plain(error)}. {DiskFullError.ADVICE}")
        if getattr(error, "sqlite_errorcode", None) in _SQLITE_NO_ROOM:
            return DiskFullError(f"a disk is full or failing. {DiskFullError.ADVICE}")
        error = error.__cause__ or error.__context__
    return None


def _plain(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)


def explain(error: OSError) -> SpanflowError:
    kind = InputError if isinstance(error, _BAD_PATH) else SpanflowError
    return full_disk_behind(error) or kind(_plain(error))


@contextmanager
def stopping_on_signals(message: str) -> Iterator[None]:
    """A signal interrupts the block. The process then exits, whether or not the block has ended by the limit."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    leaving = threading.Lock()

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    def leave(number: int) -> None:
        with leaving:
            try:
                os.write(2, f"\n{message}\n".encode() if sys.stderr.isatty() else f"{message}\n".encode())
            finally:
                os._exit(128 + number)

    def watch() -> None:
        # Prefect replaces the handler of SIGTERM during a flow, but every signal's number arrives here.
        with reader:
            while number := reader.recv(1):
                if number[0] in _SIGNALS:
                    time.sleep(_LIMIT_SECONDS)
                    leave(number[0])

    reader, writer = socket.socketpair()
    writer.setblocking(False)
    earlier_file = signal.set_wakeup_fd(writer.fileno())
    earlier = {number: signal.signal(number, interrupt) for number in _SIGNALS}
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        if received:
            leave(received[0])
        for number, handler in earlier.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(earlier_file)
        writer.close()

"""Runs an `Adviser` in a process of its own, so that no answer waits for it."""

import logging
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from multiprocessing.connection import Connection

from spanflow.curation.advice import Advice, Adviser
from spanflow.errors import SpanflowError
from spanflow.libraries import thread_count
from spanflow.serving.labelling.desk import Desk, Round
from spanflow.tagger.bulk import end_with_parent

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2


def _advise(pipe: Connection, threads: int) -> None:
    end_with_parent()
    os.environ["OMP_NUM_THREADS"] = str(threads)
    adviser = cache(pipe.recv())
    while True:
        asked = pipe.recv()
        try:
            pipe.send(adviser().advise(*asked))
        except Exception as error:  # labelling goes on whatever has failed, and the next round tries again
            pipe.send(str(error) if isinstance(error, SpanflowError) else f"{type(error).__name__}: {error}")


class Refits:
    """Keeps a desk's advice current. `is_busy` and `problem` are for the page to show."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._stopped = desk, threading.Event()
        self.is_busy, self.problem = False, ""

    @contextmanager
    def running(self, adviser: Callable[[], Adviser]) -> Iterator[None]:
        """Enters once the first posts have their suggestions. `adviser` is pickled, and called in the other process."""
        context = multiprocessing.get_context("spawn")
        pipe, theirs = context.Pipe()
        process = context.Process(target=_advise, args=(theirs, max(thread_count() - 1, 1)), daemon=True)
        process.start()
        theirs.close()
        try:
            pipe.send(adviser)
            self._ask(pipe, self._desk.first_round())
            (thread := threading.Thread(target=self._follow, args=(pipe,), daemon=True)).start()
            try:
                yield
            finally:
                self._stopped.set()
                process.kill()
                thread.join()
        finally:
            process.kill()
            process.join()

    def _follow(self, pipe: Connection) -> None:
        while not self._stopped.wait(_POLL_SECONDS):
            if asked := self._desk.next_round(widen=not self.problem):
                self._ask(pipe, asked)

    def _ask(self, pipe: Connection, asked: Round) -> None:
        self.is_busy = True
        try:
            pipe.send(asked)
            found = pipe.recv()
        except (EOFError, OSError):
            found = "its process was killed, perhaps for lack of memory. Start spanflow label again"
        if isinstance(found, Advice):
            self._desk.advice, found = found, ""
        elif found != self.problem and not self._stopped.is_set():
            log.warning("the model could not be updated: %s", found)
        self.is_busy, self.problem = False, found

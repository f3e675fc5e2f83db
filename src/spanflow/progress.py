"""Signs of life from long work: a bar on a terminal, and a line now and then anywhere else."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 20.0


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back warnings that another step gives too."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)


@contextmanager
def reporting(status: Callable[[], str]) -> Iterator[None]:
    """Log `status()` at intervals until the block ends, however long a single call in it takes."""
    ended = threading.Event()

    def report() -> None:
        while not ended.wait(SECONDS_BETWEEN_LINES):
            log.info("%s", status())

    thread = threading.Thread(target=report, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


class Meter:
    """Counts the steps of long work, and estimates the time that is left."""

    def __init__(self, steps: int) -> None:
        """`steps` is how many are left if the work doesn't stop early."""
        self._steps, self._done, self._started = steps, 0, time.monotonic()

    def time_left(self) -> str:
        if not self._done:
            return "starting"
        seconds = (time.monotonic() - self._started) / self._done * (self._steps - self._done)
        return f"at most {timedelta(seconds=round(seconds))} left"

    @contextmanager
    def showing(self, title: str) -> Iterator[Callable[[int], None]]:
        """Yields a function that counts steps as done."""

        def advance(steps: int) -> None:
            self._done += steps

        if not sys.stderr.isatty():
            with reporting(lambda: f"{title}: {self._done / max(self._steps, 1):.0%} done; {self.time_left()}"):
                yield advance
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TextColumn("{task.fields[left]}")
        with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2) as bar:
            task = bar.add_task(title, total=self._steps, completed=self._done, left="")

            def advance_bar(steps: int) -> None:
                advance(steps)
                bar.update(task, completed=self._done, left=self.time_left())

            yield advance_bar

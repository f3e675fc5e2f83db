"""How far training is: a bar on a terminal, and a line for each epoch anywhere."""

import logging
import sys
import time
from collections.abc import Generator, Iterable
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from spanflow.training.history import Epoch

log = logging.getLogger(__name__)

T = TypeVar("T")


class Meter:
    def __init__(self, steps: int) -> None:
        """`steps` is how many are left if training doesn't stop early."""
        self._steps, self._done, self._started = steps, 0, time.monotonic()

    def _time_left(self) -> str:
        seconds = (time.monotonic() - self._started) / self._done * (self._steps - self._done)
        return f"at most {timedelta(seconds=round(seconds))} left"

    def track(self, batches: Iterable[T], title: str) -> Generator[T, None, None]:
        columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TextColumn("{task.fields[left]}")
        bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2)
        task = bar.add_task(title, total=self._steps, completed=self._done, left="")
        if sys.stderr.isatty():
            bar.start()
        try:
            for batch in batches:
                yield batch
                self._done += 1
                bar.update(task, completed=self._done, left=self._time_left())
        finally:
            if bar.live.is_started:
                bar.stop()

    def report(self, title: str, epoch: Epoch) -> None:
        log.info(
            "%s: loss %.4f; dev loss %.4f, span F1 %.1f%%, exact match %.1f%%; %s",
            title,
            epoch.train_loss,
            epoch.dev_loss,
            100 * epoch.dev_span_f1,
            100 * epoch.dev_exact_match,
            self._time_left(),
        )

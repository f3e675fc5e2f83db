"""What a reader or writer had to decide or change, counted by rule."""

import logging
from dataclasses import dataclass

from spanflow.errors import Origin

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Note:
    """`origin` and `message` are those of the first of `count` cases."""

    rule: str
    count: int
    origin: Origin | None
    message: str

    def __str__(self) -> str:
        place = f"{self.origin}: " if self.origin else ""
        return f"{place}{self.message} ({'1 case' if self.count == 1 else f'first of {self.count} cases'})"


class Notes:
    def __init__(self) -> None:
        self._first: dict[str, tuple[Origin | None, str]] = {}
        self._counts: dict[str, int] = {}

    def add(self, rule: str, origin: Origin | None, message: str, count: int = 1) -> None:
        if count:
            self._first.setdefault(rule, (origin, message))
            self._counts[rule] = self._counts.get(rule, 0) + count

    def all(self) -> list[Note]:
        return [Note(rule, count, *self._first[rule]) for rule, count in self._counts.items()]

    def warn(self) -> None:
        for note in self.all():
            log.warning("%s", note)


def quote(value: object) -> str:
    """A piece of the user's data as it stands in a message: on one line, and short."""
    text = repr(value)
    return text if len(text) <= 60 else text[:59] + "…"

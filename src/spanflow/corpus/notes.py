"""What a reader or writer had to decide or change, counted by rule."""

import logging
from dataclasses import dataclass, field

from spanflow.errors import Origin

log = logging.getLogger(__name__)

_MOST_CASES = 10_000

Case = tuple[Origin | None, str]


@dataclass(frozen=True, slots=True)
class Note:
    """`origin` and `message` are those of the first of `count` cases."""

    rule: str
    count: int
    origin: Origin | None
    message: str
    others: tuple[Case, ...] = field(default=(), compare=False, repr=False)
    """The further cases, as far as they were kept."""

    def __str__(self) -> str:
        place = f"{self.origin}: " if self.origin else ""
        return f"{place}{self.message} ({'1 case' if self.count == 1 else f'first of {self.count} cases'})"


class Notes:
    """Gathers a `Note` for each rule while a file is read or written."""

    def __init__(self) -> None:
        self._cases: dict[str, list[Case]] = {}
        self._counts: dict[str, int] = {}

    def add(self, rule: str, origin: Origin | None, message: str, count: int = 1) -> None:
        if count:
            if len(cases := self._cases.setdefault(rule, [])) < _MOST_CASES:
                cases.append((origin, message))
            self._counts[rule] = self._counts.get(rule, 0) + count

    def all(self) -> list[Note]:
        return [Note(rule, self._counts[rule], *first, tuple(others)) for rule, (first, *others) in self._cases.items()]

    def warn(self) -> None:
        for note in self.all():
            log.warning("%s", note)


def quote(value: object) -> str:
    """A piece of the user's data as it stands in a message: on one line, and short."""
    text = repr(value)
    return text if len(text) <= 60 else text[:59] + "…"

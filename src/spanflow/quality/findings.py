"""What the checks found: its stored form, its text, and what it means for a run."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import regex

from spanflow.errors import InputError, Origin
from spanflow.files import read_versioned, write_versioned

log = logging.getLogger(__name__)

FORMAT = 1
Grade = Literal["error", "warning", "info"]
GRADES: tuple[Grade, ...] = ("error", "warning", "info")

SKIPPED_ROWS = "skipped_rows"

STEERS_A_TERMINAL = regex.compile(r"[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]")


@dataclass(frozen=True)
class Example:
    """One case of a finding. `text` is the sentence, or the part of it that matters."""

    origin: Origin | None
    cause: str
    text: str = ""
    data: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Finding:
    """The result of one check. `count` is the number of cases; `examples` holds the first few."""

    check: str
    grade: Grade
    message: str
    count: int = 0
    examples: tuple[Example, ...] = ()
    data: dict[str, Any] = field(default_factory=dict)


def as_json(findings: Iterable[Finding]) -> dict[str, Any]:
    return {"format": FORMAT, "findings": [asdict(finding) for finding in findings]}


def save_findings(path: Path, findings: Iterable[Finding]) -> None:
    write_versioned(path, as_json(findings), FORMAT)


def load_findings(path: Path) -> list[Finding]:
    def example(row: dict[str, Any]) -> Example:
        return Example(**{**row, "origin": row["origin"] and Origin(**row["origin"])})

    return [
        Finding(**{**row, "examples": tuple(map(example, row["examples"]))})
        for row in read_versioned(path, FORMAT)["findings"]
    ]


def skipped_rows(findings: Iterable[Finding]) -> int:
    """How many bad rows of the corpus were left out."""
    return sum(finding.count for finding in findings if finding.check == SKIPPED_ROWS)


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that a terminal shows them and doesn't obey them."""
    return STEERS_A_TERMINAL.sub(lambda found: ascii(found[0])[1:-1], text)


def example_line(example: Example) -> str:
    return printable(": ".join(str(part) for part in (example.origin, example.cause, example.text) if part))


def already_logged(finding: Finding) -> bool:
    """The readers warn of their notes as they read."""
    return finding.check == "reading_notes" and finding.grade == "warning"


def raise_on_errors(findings: Sequence[Finding]) -> None:
    """Log each warning with its first case, then raise if any finding is an error."""
    for finding in findings:
        if finding.grade == "warning" and not already_logged(finding):
            log.warning("%s", _summary(finding))
    errors = [finding for finding in findings if finding.grade == "error"]
    if errors:
        raise InputError("\n".join(map(_refusal, errors)))


def _summary(finding: Finding) -> str:
    first = f"{example_line(finding.examples[0])}\n  " if finding.examples else ""
    return f"{first}{printable(finding.message)} [{finding.check}]"


def _refusal(finding: Finding) -> str:
    return (
        f"{_summary(finding)}\n  To go on regardless, set validation.grades.{finding.check} to warning in params.yaml."
    )

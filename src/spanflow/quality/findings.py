"""What the checks found: its grades, its stored form, its text, and what it means for a run."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

import regex
from pydantic import TypeAdapter

from spanflow.corpus.sentence import GROUP, Sentence, Span
from spanflow.errors import InputError, Origin
from spanflow.files import read_versioned, write_versioned
from spanflow.migrations import Stored
from spanflow.settings.validation import Validation

log = logging.getLogger(__name__)

Grade = Literal["error", "warning", "info"]
GRADES: tuple[Grade, ...] = ("error", "warning", "info")

SKIPPED_ROWS = "skipped_rows"
_LOWER_A_GRADE = "set validation.grades.{} to warning in params.yaml"

STEERS_A_TERMINAL = regex.compile(r"[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]")
Case = TypeVar("Case")
CONTEXT_WORDS = 5
EXCERPT_CHARACTERS = 160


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
    return Stored.FINDINGS.stamped({"findings": [asdict(finding) for finding in findings]})


def save_findings(path: Path, findings: Iterable[Finding]) -> None:
    write_versioned(path, as_json(findings), Stored.FINDINGS)


def load_findings(path: Path) -> list[Finding]:
    return TypeAdapter(list[Finding]).validate_python(read_versioned(path, Stored.FINDINGS)["findings"])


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


def raise_on_errors(findings: Sequence[Finding], lower: str = _LOWER_A_GRADE) -> None:
    """Log each warning with its first case, then raise if any finding is an error.

    `lower` tells the user how to make a warning of the check that is named at its `{}`.
    """
    for finding in findings:
        if finding.grade == "warning" and not already_logged(finding):
            log.warning("%s", _summary(finding))
    errors = [finding for finding in findings if finding.grade == "error"]
    if errors:
        refusals = (f"{_summary(each)}\n  To go on regardless, {lower.format(each.check)}." for each in errors)
        raise InputError("\n".join(refusals))


def _summary(finding: Finding) -> str:
    first = f"{example_line(finding.examples[0])}\n  " if finding.examples else ""
    return f"{first}{printable(finding.message)} [{finding.check}]"


def graded(
    check: str, settings: Validation, message: str, cases: Sequence[Case], example: Callable[[Case], Example]
) -> list[Finding]:
    """One finding, or none if there are no cases or the check is off."""
    grade = getattr(settings.grades, check)
    if grade == "off" or not cases:
        return []
    return [Finding(check, grade, message, len(cases), tuple(map(example, cases[: settings.examples])))]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shorten(text: str) -> str:
    return text if len(text) <= EXCERPT_CHARACTERS else text[:EXCERPT_CHARACTERS] + "…"


def bracketed(words: Sequence[str], spans: Sequence[Span], start: int = 0, end: int | None = None) -> str:
    """The words from `start` to `end`, with each span, which must lie among them, as `[its words]LABEL`.

    A span with a gap is `[its first…] other words […and its last]LABEL`.
    """
    shown = list(words[start:end])
    parts = [(first, last, span) for span in spans for first, last in span.parts]
    for first, last, span in sorted(parts, key=lambda part: part[1] - part[0]):
        shown[first - start] = ("[" if first == span.start else "[…") + shown[first - start]
        shown[last - 1 - start] += "…]" if last < span.end else "]" if span.label == GROUP else f"]{span.label}"
    return " ".join(shown)


def around(sentence: Sentence, start: int, end: int) -> str:
    """The text of the words from `start` to `end`, and of a few on each side."""
    first, last = max(start - CONTEXT_WORDS, 0), min(end + CONTEXT_WORDS, len(sentence)) - 1
    text = sentence.text[sentence.offsets[first][0] : sentence.offsets[last][1]]
    return shorten(("… " if first else "") + text + (" …" if last < len(sentence) - 1 else ""))


def quote(sentence: Sentence, cause: str) -> Example:
    return Example(sentence.origin, cause, shorten(sentence.text))


def place(origin: Origin | None) -> str:
    return str(origin or "another sentence")


def other_place(origin: Origin | None) -> dict[str, Any]:
    """An example's `data` for a fault that lies between two sentences."""
    return {"other": origin and asdict(origin)}


def as_text(findings: Sequence[Finding]) -> str:
    """The gravest findings come last, where a terminal still shows them."""
    shown = [finding for finding in findings if not already_logged(finding)]
    shown.sort(key=lambda finding: -GRADES.index(finding.grade))
    grades = [finding.grade for finding in findings]
    verdict = f"{counted(grades.count('error'), 'error')}, {counted(grades.count('warning'), 'warning')}"
    return "\n".join([*(line for finding in shown for line in _lines(finding)), verdict])


def as_json_text(findings: Sequence[Finding]) -> str:
    """One line of JSON. JSON itself escapes only some of the characters that a terminal obeys."""
    text = json.dumps(as_json(findings), ensure_ascii=False)
    return STEERS_A_TERMINAL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _lines(finding: Finding) -> Iterator[str]:
    yield f"{finding.grade} [{finding.check}] {printable(finding.message)}"
    yield from (f"  {example_line(example)}" for example in finding.examples)
    if finding.count > len(finding.examples):
        yield f"  and {finding.count - len(finding.examples):,} more"
    yield ""

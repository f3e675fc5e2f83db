"""Findings as they are printed, in plain text or JSON."""

import json
from collections.abc import Iterator, Sequence

from spanflow.quality.findings import (
    GRADES,
    STEERS_A_TERMINAL,
    Finding,
    already_logged,
    as_json,
    example_line,
    printable,
)
from spanflow.quality.wording import counted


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

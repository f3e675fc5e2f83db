"""Gives a check's failures the grade that the settings ask for."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from spanflow.quality.findings import Example, Finding
from spanflow.settings.validation import Validation

Case = TypeVar("Case")


def graded(
    check: str, settings: Validation, message: str, cases: Sequence[Case], example: Callable[[Case], Example]
) -> list[Finding]:
    """One finding, or none if there are no cases or the check is off."""
    grade = getattr(settings.grades, check)
    if grade == "off" or not cases:
        return []
    return [Finding(check, grade, message, len(cases), tuple(map(example, cases[: settings.examples])))]

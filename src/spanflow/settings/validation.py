"""The data checks: their grades and their thresholds."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from spanflow.settings.base import Positive, Settings, Share

# YAML 1.1 readers turn a bare `off` into false.
CheckGrade = Annotated[
    Literal["error", "warning", "off"], BeforeValidator(lambda grade: "off" if grade is False else grade)
]


class Grades(Settings):
    """What a failure of each check means. The errors are those that make training or scores meaningless."""

    alignment: CheckGrade = "error"
    invalid_tags: CheckGrade = "error"  # no check any more, as the readers refuse such tags; stored settings name it
    unknown_labels: CheckGrade = "error"
    empty_splits: CheckGrade = "error"
    no_train_spans: CheckGrade = "error"
    leaks: CheckGrade = "error"
    near_copies: CheckGrade = "warning"
    small_splits: CheckGrade = "warning"
    empty_sentences: CheckGrade = "warning"
    sentence_length: CheckGrade = "warning"
    span_length: CheckGrade = "warning"
    span_share: CheckGrade = "warning"
    label_share: CheckGrade = "warning"
    labels_missing_from_train: CheckGrade = "warning"
    conflicting_duplicates: CheckGrade = "warning"
    inconsistent_phrases: CheckGrade = "warning"
    reading_notes: CheckGrade = "warning"
    over_window: CheckGrade = "warning"
    unknown_pieces: CheckGrade = "warning"
    stripped_vowel_signs: CheckGrade = "warning"


class Validation(Settings):
    """The grades and the thresholds of the data checks."""

    grades: Grades = Grades()
    """Each check's grade: `error`, `warning` or `off`."""
    labels: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The known span labels."""
    min_sentences: Positive = 30
    """The fewest sentences in a split."""
    min_words: Positive = 1
    """The fewest words in a sentence."""
    max_words: Positive = 250
    """The most words in a sentence."""
    max_span_words: Positive = 20
    """The most words in a span."""
    min_span_share: Share = 0.005
    """The lowest share of words in spans."""
    max_span_share: Share = 0.98
    """The highest share of words in spans."""
    min_label_share: Share = 0.01
    """One label's lowest share of spans."""
    max_label_share: Share = 1.0
    """One label's highest share of spans."""
    max_unknown_share: Share = 0.005
    """The highest share of unknown subwords."""
    examples: Positive = 5
    """Cases shown for each finding."""

    @model_validator(mode="after")
    def _ranges_hold_something(self) -> Self:
        for name in ("words", "span_share", "label_share"):
            low, high = getattr(self, f"min_{name}"), getattr(self, f"max_{name}")
            if low > high:
                raise ValueError(f"min_{name} {low} is above max_{name} {high}")
        return self

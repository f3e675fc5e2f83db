"""Every check on a corpus, for the pipeline and for `spanflow check` alike."""

from collections.abc import Iterable, Iterator, Sequence

from spanflow.corpus.bad_rows import SKIPPED
from spanflow.corpus.notes import Note
from spanflow.quality.consistency import conflicting_duplicates, parted_near_copies, phrases_marked_both_ways
from spanflow.quality.distributions import distributions
from spanflow.quality.findings import GRADES, SKIPPED_ROWS, Example, Finding, counted
from spanflow.quality.suites import build_suites, run_suites
from spanflow.quality.tables import Splits, build_tables
from spanflow.quality.tokenizer_checks import encoder_findings
from spanflow.settings.model import Subwords
from spanflow.settings.validation import Grades, Validation


def validate(
    splits: Splits,
    settings: Validation,
    notes: Iterable[Note] = (),
    *,
    encoder: str | None = None,
    subwords: Subwords | None = None,
) -> list[Finding]:
    """The findings, gravest first. The split to train on is named `train`."""
    tables, notes = build_tables(splits), list(notes)
    sentences = [row.sentence for row in tables.sentences]
    findings = [
        *run_suites(build_suites(tables, settings), settings),
        *parted_near_copies(tables, settings),
        *conflicting_duplicates(tables, settings),
        *phrases_marked_both_ways(sentences, settings),
        *_skipped_rows([note for note in notes if note.rule == SKIPPED]),
        *_reading_notes([note for note in notes if note.rule != SKIPPED], settings),
        *encoder_findings(sentences, settings, encoder, subwords or Subwords()),
    ]
    checks = [SKIPPED_ROWS, *Grades.model_fields]
    findings.sort(key=lambda finding: (GRADES.index(finding.grade), checks.index(finding.check)))
    return [*findings, *distributions(tables)]


def _skipped_rows(notes: Sequence[Note]) -> Iterator[Finding]:
    """It has no grade to set, since scores on a corpus with rows missing must say so."""
    if count := sum(note.count for note in notes):
        examples = tuple(Example(note.origin, note.message) for note in notes)
        yield Finding(
            SKIPPED_ROWS, "warning", f"{counted(count, 'bad row')} left out, as skip_bad_rows asks", count, examples
        )


def _reading_notes(notes: Iterable[Note], settings: Validation) -> Iterator[Finding]:
    grade = settings.grades.reading_notes
    if grade == "off":
        return
    for note in notes:
        message = f"{counted(note.count, 'case')} of the reading rule {note.rule}"
        examples = tuple(Example(*case) for case in ((note.origin, note.message), *note.others)[: settings.examples])
        yield Finding("reading_notes", grade, message, note.count, examples, {"rule": note.rule})

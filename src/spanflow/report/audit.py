"""What `spanflow audit` prints for a person."""

from collections.abc import Iterator, Sequence

from spanflow.corpus.record import Record
from spanflow.corpus.sentence import GROUP
from spanflow.errors import Origin
from spanflow.quality.findings import printable
from spanflow.quality.wording import counted

_LIMITS = (
    "These are a model's doubts, and many listed labels are right: read from the top, and stop when errors become "
    "rare. A mistake that the whole corpus shares is not found. No file was changed."
)


def audit_text(rows: Sequence[Record], top: int) -> str:
    if not rows:
        return "The model reads every sentence as it is labelled. A mistake that the whole corpus shares is not found."
    more = f" These are the first {top}; --top N shows more, and --json all." if len(rows) > top else ""
    lines = [line for row in rows[:top] for line in _entry(row)]
    return "\n".join([*lines, f"The model reads {counted(len(rows), 'sentence')} otherwise.{more}", _LIMITS])


def _entry(row: Record) -> Iterator[str]:
    yield printable(f"{Origin(row.file, row.line)}: {row.text}")
    for side, own, other in (("given:", row.spans, row.suggested), ("suggested:", row.suggested, row.spans)):
        spans = (f"[{each.text}]{'' if each.label == GROUP else each.label}" for each in own if each not in other)
        yield printable(f"    {side:11}{' '.join(spans) or 'no span there'}")
    yield ""

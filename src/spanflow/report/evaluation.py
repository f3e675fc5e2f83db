"""What `spanflow evaluate` prints for a person."""

from collections import Counter
from collections.abc import Iterator, Sequence

from spanflow.corpus.record import Record
from spanflow.errors import Origin
from spanflow.quality.findings import printable
from spanflow.report.scorecard import scores_text
from spanflow.scoring.metrics import TITLES

_SHOWN = 20


def evaluation_text(found: Record, model: str, against: str | None) -> str:
    lines = [scores_text(found), ""]
    for name, scores in ((model, found), (against, found.get("against", {}))):
        if "threshold" in scores:
            lines += [f"The spans of {name} that score under {scores.threshold:g} are left out.", ""]
    if against is None:
        kinds = Counter(kind for row in found.errors for kind in row.kinds)
        counts = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
        lines += _listing("Wrong sentences", found.errors, ("gold", "predicted"))
        return "\n".join([*lines, *(["", f"Mistakes: {counts}"] if counts else [])])
    other, sides = found.against, ("gold", "predicted", "against")
    verdict = (
        ("better than" if other.difference > 0 else "worse than") if other.differs else "not detectably different from"
    )
    lines += [
        *_listing("Fixed", other.fixed, sides),
        "",
        *_listing("Broken", other.broken, sides),
        "",
        f"{model} is {verdict} {against}. {TITLES[other.metric]}: {found[other.metric]:.1%} against "
        f"{other[other.metric]:.1%} (p = {other.p_value:.2g}).",
    ]
    return "\n".join(lines)


def _listing(title: str, rows: Sequence[Record], sides: Sequence[str]) -> Iterator[str]:
    """Under each sentence, for each side, the spans on which the sides don't all agree."""
    yield f"{title}: {len(rows)}" + (f" (the first {_SHOWN}; --json lists all)" if len(rows) > _SHOWN else "")
    for row in rows[:_SHOWN]:
        yield printable(f"{Origin(row.file, row.line)}: {row.text}" if row.file else row.text)
        spans = {side: {(each.start, each.end, each.label): each for each in row[side]} for side in sides}
        for side in sides:
            own = [each for key, each in spans[side].items() if not all(key in others for others in spans.values())]
            yield printable(f"    {side}: " + (" ".join(f"[{each.text} {each.label}]" for each in own) or "-"))

"""What `score`, `evaluate`, `audit`, `drift` and `curve` print."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from spanflow.corpus.record import Record, parts_of
from spanflow.corpus.sentence import GROUP
from spanflow.errors import Origin
from spanflow.quality.findings import counted, printable, shorten
from spanflow.scoring.metrics import TITLES

_SHOWN = 20
_PARSEME = {"mwe_based": "whole spans (PARSEME's MWE-based)", "token_based": "words (PARSEME's token-based)"}
_LIMITS = (
    "These are a model's doubts, and many listed labels are right: read from the top, and stop when errors become "
    "rare. A mistake that the whole corpus shares is not found. No file was changed."
)
_SIGNALS = {
    "unknown_words": ("unknown words", "{:.1%}"),
    "script": ("words in another script", "{:.1%}"),
    "length": ("words in a text", "{:.1f}"),
    "span_rate": ("spans for each word", "{:.3f}"),
    "confidence": ("confidence", "{:.1%}"),
    "states": ("encoder states", ""),
}
_RISING_SHOWN, _FEW_TEXTS = 10, 100


def scores_text(scores: Mapping[str, Any]) -> str:
    counts = {
        "exact_match": "{exact_sentences} of {sentences} sentences",
        "span_precision": "{correct_spans} of {predicted_spans} predicted spans",
        "span_recall": "{correct_spans} of {gold_spans} gold spans",
        "invalid_transition_rate": "count: {invalid_transitions}; sentences starting with I: {invalid_starts}",
    }
    lines = [
        f"{title:<20}{scores[name]:>8.2%}  {counts.get(name, '').format(**scores)}".rstrip()
        for name, title in TITLES.items()
    ]
    shapes = {name: hits for name, hits in scores["shapes"].items() if hits["gold"] or hits["predicted"]}
    is_flat, is_typed = shapes.keys() <= {"continuous"}, len(scores["types"]) > 1
    parseme = {_PARSEME[name]: hits for name, hits in scores["parseme"].items()}
    for title, classes in (
        ("Shape", {} if is_flat else shapes),
        ("In training", scores.get("novelty")),
        ("Without labels", parseme if is_typed or not is_flat else {}),
        ("Type", scores["types"] if is_typed else {}),
    ):
        if classes:
            lines += ["", f"{'Precision':>9}{'Recall':>9}{'F1':>9}{'Gold':>8}  {title}"]
            lines += [
                "{precision:>9.2%}{recall:>9.2%}{f1:>9.2%}{gold:>8}  ".format(**hits) + printable(name)
                for name, hits in classes.items()
            ]
    return "\n".join(lines)


def evaluation_text(found: Record, model: str, against: str | None) -> str:
    from spanflow.scoring.thresholds import posts_line

    lines = [scores_text(found), "", *([posts_line(found), ""] if "post_f1" in found else [])]
    if found.get("left_out"):
        whom = f"{model} or {against}" if against else model
        lines += [f"Left out: {counted(found.left_out, 'sentence')} that {whom} was trained on.", ""]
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


def _phrase(span: Record) -> str:
    """Its text, with an ellipsis for each gap."""
    return " … ".join(span.text[start - span.start : end - span.start] for start, end in parts_of(span))


def _listing(title: str, rows: Sequence[Record], sides: Sequence[str]) -> Iterator[str]:
    """Under each sentence, for each side, the spans on which the sides don't all agree."""
    yield f"{title}: {len(rows)}" + (f" (the first {_SHOWN}; --json lists all)" if len(rows) > _SHOWN else "")
    for row in rows[:_SHOWN]:
        yield printable(f"{Origin(row.file, row.line)}: {row.text}" if row.file else row.text)
        spans = {side: {(*parts_of(each), each.label): each for each in row[side]} for side in sides}
        for side in sides:
            own = [each for key, each in spans[side].items() if not all(key in others for others in spans.values())]
            yield printable(f"    {side}: " + (" ".join(f"[{_phrase(each)} {each.label}]" for each in own) or "-"))


def audit_text(rows: Sequence[Record], top: int) -> str:
    if not rows:
        return "The model reads every sentence as it is labelled. A mistake that the whole corpus shares is not found."
    more = f" These are the first {top}; --top N shows more, and --json all." if len(rows) > top else ""
    lines = [line for row in rows[:top] for line in _entry(row)]
    return "\n".join([*lines, f"The model reads {counted(len(rows), 'sentence')} otherwise.{more}", _LIMITS])


def _entry(row: Record) -> Iterator[str]:
    yield printable(f"{Origin(row.file, row.line)}: {row.text}")
    for side, own, other in (("given:", row.spans, row.suggested), ("suggested:", row.suggested, row.spans)):
        spans = (f"[{_phrase(each)}]{'' if each.label == GROUP else each.label}" for each in own if each not in other)
        yield printable(f"    {side:11}{' '.join(spans) or 'no span there'}")
    yield ""


def drift_text(found: Record) -> str:
    """The verdict comes last, where a terminal still shows it."""
    lines = [*_rising("words", found, found.rising_words), *_rising("phrases", found, found.rising_phrases)]
    lines.append(f"{'':24}{'Before':>9}{'Now':>9}{'Shift':>8}")
    for name, signal in found.signals.items():
        title, form = _SIGNALS[name]
        values = "".join(f"{form.format(signal.get(side)):>9}" for side in ("training", "new"))
        lines.append(f"{title.capitalize():24}{values}{signal.shift:8.2f}{'  drifted' if signal.drifted else ''}")
    return "\n".join([*lines, "A shift is in standard deviations between texts.", "", verdict(found)])


def verdict(found: Record) -> str:
    """It quotes no text."""
    moved = ", ".join(_SIGNALS[name][0] for name, signal in found.signals.items() if signal.drifted)
    scope = counted(found.texts, "text")
    if found.compared < found.texts:
        how = "a random sample" if found.compared < found.sampled else "the rest are repeats or have no words"
        scope = f"{found.compared:,} of {scope} ({how})"
    if found.drifted:
        return f"Drifted: {moved}. The score is {found.score:g}, over the threshold of {found.threshold:g}, on {scope}."
    return f"No drift found in {scope}." + (" So few can show only a large change." * (found.compared < _FEW_TEXTS))


def _rising(kind: str, found: Record, rows: Sequence[Record]) -> Iterator[str]:
    if not rows:
        return
    yield f"Rising {kind}" + (f" (the first {_RISING_SHOWN}; --json lists more)" if len(rows) > _RISING_SHOWN else "")
    for row in rows[:_RISING_SHOWN]:
        before = "new" if row.new else f"at most {row.training_share:.1%} before"
        yield printable(f"  {row.text}: in {row.texts:,} of {found.sampled:,} texts ({row.share:.1%}), {before}")
        example = row.examples[0]
        text = shorten(example.text)
        yield printable(f"      {Origin(example.file, example.line)}: {text}" if example.file else f"      {text}")
    yield ""


def curve_text(found: Record, width: int = 36) -> str:
    """A row for each size, with its interval drawn `width` wide at most. The advice comes last."""
    rows = [*((each, "●") for each in found.points), *((each, "○") for each in found.forecasts)]
    lowest, highest = min(each.low for each, _ in rows), max(each.high for each, _ in rows)
    title, gain = TITLES[found.metric], found.gain
    lines = [f"Sentences{title:>13}  95% interval"]
    for each, dot in rows:
        shares = ((value - lowest) / max(highest - lowest, 1e-9) for value in (each.low, each.value, each.high))
        low, middle, high = (round(width * share) for share in shares)
        bar = " " * low + "─" * (middle - low) + dot + "─" * (high - middle)
        lines.append(f"{each.sentences:9,}{each.value:13.1%}  {100 * each.low:4.1f} to {100 * each.high:4.1f}  {bar}")
    advice = (
        f"Train has {counted(found.sentences, 'sentence')}. The next {gain.sentences:,}, drawn at random, are likely "
        f"to add {100 * gain.value:.1f} points (95% interval: {100 * gain.low:.1f} to {100 * gain.high:.1f})."
    )
    if not any(each.value for each in found.points):
        advice = "No head got anything right, so there is no trend to follow. Label more sentences, or add epochs."
    return "\n".join([*lines, "● was measured in folds of train and dev, and ○ is a forecast.", "", advice])

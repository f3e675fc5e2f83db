"""What `spanflow drift` prints for a person."""

from collections.abc import Iterator, Sequence

from spanflow.corpus.record import Record
from spanflow.errors import Origin
from spanflow.quality.findings import printable
from spanflow.quality.wording import counted, shorten

_SIGNALS = {
    "unknown_words": ("unknown words", "{:.1%}"),
    "script": ("words in another script", "{:.1%}"),
    "length": ("words in a text", "{:.1f}"),
    "span_rate": ("spans for each word", "{:.3f}"),
    "confidence": ("confidence", "{:.1%}"),
    "states": ("encoder states", ""),
}
_SHOWN, _FEW_TEXTS = 10, 100


def drift_text(found: Record) -> str:
    """The verdict comes last, where a terminal still shows it."""
    lines = [*_listing("words", found, found.rising_words), *_listing("phrases", found, found.rising_phrases)]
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


def _listing(kind: str, found: Record, rows: Sequence[Record]) -> Iterator[str]:
    if not rows:
        return
    yield f"Rising {kind}" + (f" (the first {_SHOWN}; --json lists more)" if len(rows) > _SHOWN else "")
    for row in rows[:_SHOWN]:
        before = "new" if row.new else f"at most {row.training_share:.1%} before"
        yield printable(f"  {row.text}: in {row.texts:,} of {found.sampled:,} texts ({row.share:.1%}), {before}")
        example = row.examples[0]
        text = shorten(example.text)
        yield printable(f"      {Origin(example.file, example.line)}: {text}" if example.file else f"      {text}")
    yield ""

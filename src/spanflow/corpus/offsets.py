"""Spans that are given as offsets, and the rules that fit any span to words."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from spanflow.corpus.codec import without_gaps
from spanflow.corpus.limits import MAX_SPAN_WORDS, OVER_A_LIMIT
from spanflow.corpus.normalise import normalise_word
from spanflow.corpus.notes import quote
from spanflow.corpus.record import words_at
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.source import Source
from spanflow.errors import InputError, Origin, RowError

UNTYPED = "SPAN"
BAD_OFFSETS = "bad offsets"
COUNTING_WORDS = "pass --offsets words, or --offsets words-inclusive if a span's end is its last word"

_COUNTS = {
    "utf-16": ("utf-16-offsets", "the offsets count an emoji as two characters, as UTF-16 does"),
    "crlf-as-one": ("crlf-offsets", "the offsets count a CRLF line end as one character"),
}
_GAP_OUTCOMES = {"cover": "its span covers the gap", "split": "each piece is a span", "drop": "it is left out"}


@dataclass(frozen=True, slots=True)
class Extent:
    """`text[start:end]`, which the file may also quote."""

    start: int
    end: int
    label: str
    quoted: str | None = None
    parts: tuple[tuple[int, int], ...] = ()
    """Where each part of a span with a gap starts and ends."""


def with_spans(sentence: Sentence, spans: Iterable[Span], origin: Origin, source: Source) -> Sentence:
    """The sentence with all of the spans that a file gives it, unless they are over the limit."""
    kept, size = [], 0
    for span in spans:
        kept.append(span)
        if (size := size + len(span)) > MAX_SPAN_WORDS:
            message = f"the spans of this sentence are together over the limit of {MAX_SPAN_WORDS:,} words"
            raise RowError(message, origin, OVER_A_LIMIT)
    return sentence.with_spans(kept)


def spans_over(words: Iterable[int], label: str, origin: Origin, source: Source) -> list[Span]:
    """The span of an expression, or what `--gaps` makes of one with a gap."""
    span, rule = Span(tuple(sorted(set(words))), label), source.options.gaps
    if span.has_gap and rule != "keep":
        source.notes.add("gap", origin, f"an expression has a gap; {_GAP_OUTCOMES[rule]} (see --gaps)")
    return without_gaps(span, rule)


def check_extent(extent: Extent, text: str, origin: Origin) -> None:
    place = f"the span {extent.start}:{extent.end}"
    if not 0 <= extent.start < extent.end <= len(text):
        raise RowError(f"{place} is empty or not within the text's {len(text)} characters", origin, BAD_OFFSETS)
    if not _quote_fits(extent, text):
        found = text[extent.start : extent.end]
        message = f"{place} is {quote(found)} in the text, but the span says {quote(extent.quoted)}"
        raise RowError(message, origin, BAD_OFFSETS, found[:200])


def span_at(sentence: Sentence, extent: Extent, origin: Origin, source: Source) -> Span:
    """The words that an extent in code points touches."""
    check_extent(extent, sentence.text, origin)
    place, offsets = f"the span {extent.start}:{extent.end}", sentence.offsets
    if not (words := words_at(offsets, extent.start, extent.end)):
        raise RowError(f"{place} holds no word", origin, BAD_OFFSETS)
    if offsets[words[0]][0] < extent.start or extent.end < offsets[words[-1]][1]:
        source.notes.add("inside-word", origin, f"{place} starts or ends inside a word and is widened to all of it")
    return Span(tuple(words), extent.label)


def spans_at(sentence: Sentence, extent: Extent, origin: Origin, source: Source) -> list[Span]:
    """As `span_at`, for an extent that may have parts."""
    if not extent.parts:
        return [span_at(sentence, extent, origin, source)]
    edges = [edge for part in extent.parts for edge in part]
    if edges != sorted(edges) or (edges[0], edges[-1]) != (extent.start, extent.end):
        message = f"the parts of the span {extent.start}:{extent.end} don't run in order from its start to its end"
        raise RowError(message, origin, BAD_OFFSETS)
    check_extent(extent, sentence.text, origin)
    parts = (span_at(sentence, Extent(*part, extent.label), origin, source) for part in extent.parts)
    return spans_over((word for part in parts for word in part.words), extent.label, origin, source)


def with_extents(sentence: Sentence, extents: Sequence[Extent], origin: Origin, source: Source) -> Sentence:
    """A span on the words that each extent touches, whatever its offsets count."""
    if not extents:
        return sentence
    if counts_words(source):
        extents = [_of_words(sentence, extent, origin, source) for extent in extents]
    else:
        extents = in_code_points(sentence.text, sentence.offsets, extents, origin, source)
        if not source.options.offsets:
            _weigh_word_offsets(sentence, extents, origin, source)
    spans = (span for extent in extents for span in spans_at(sentence, extent, origin, source))
    return with_spans(sentence, spans, origin, source)


def counts_words(source: Source) -> bool:
    return source.options.offsets in ("words", "words-inclusive")


def _of_words(sentence: Sentence, extent: Extent, origin: Origin, source: Source) -> Extent:
    end = extent.end + (source.options.offsets == "words-inclusive")
    if not 0 <= extent.start < end <= len(sentence):
        message = f"the span {extent.start}:{extent.end} is empty or not within the {len(sentence)} words"
        raise RowError(f"{message}, which are counted from 0", origin, BAD_OFFSETS)
    parts = (_of_words(sentence, Extent(*part, extent.label), origin, source) for part in extent.parts)
    start, end = sentence.offsets[extent.start][0], sentence.offsets[end - 1][1]
    return replace(extent, start=start, end=end, parts=tuple((part.start, part.end) for part in parts))


def _weigh_word_offsets(sentence: Sentence, extents: Sequence[Extent], origin: Origin, source: Source) -> None:
    """One record can't show that offsets count words: a careless span early in a text looks the same."""

    def quotes_its_words(extent: Extent) -> bool:
        return not extent.quoted or extent.quoted.startswith(sentence.text[slice(*sentence.offsets[extent.start])])

    if not all(0 <= each.start <= each.end <= len(sentence) > each.start for each in extents):
        source.evidence["character offsets"] += 1
    elif min(_fits(sentence.text, sentence.offsets, extents)) < 2 and all(map(quotes_its_words, extents)):
        source.evidence["word offsets"] += 1
        source.word_offsets_at = source.word_offsets_at or origin


def refuse_word_offsets(source: Source) -> None:
    if source.evidence["word offsets"] > source.evidence["character offsets"]:
        raise InputError(
            f"the offsets seem to count words, not characters. If so, {COUNTING_WORDS}; if not, --offsets code-points",
            source.word_offsets_at,
        )


def _quote_fits(extent: Extent, text: str) -> bool:
    found = text[extent.start : extent.end]
    if extent.quoted is None or extent.quoted == found:
        return True
    # Label Studio quotes a line break as a backslash and an n.
    quotes = (extent.quoted, extent.quoted.replace("\\n", ""))
    return normalise_word(found).casefold() in (normalise_word(each).casefold() for each in quotes)


def _fits(text: str, words: Sequence[tuple[int, int]], extents: Sequence[Extent]) -> list[int]:
    """From -1 to 2: impossible, inside a word, between words but with white space, or just on words or its quote."""
    starts, ends = {start for start, _ in words}, {end for _, end in words}

    def fit(each: Extent) -> int:
        if not 0 <= each.start < each.end <= len(text) or not _quote_fits(each, text):
            return -1
        if each.quoted or (each.start in starts and each.end in ends):
            return 2
        return int(all(edge in starts or edge in ends for edge in (each.start, each.end)))

    return list(map(fit, extents))


def _recounted(text: str, extents: Sequence[Extent], counts: Sequence[str]) -> list[Extent]:
    if not counts:
        return list(extents)
    widths = [1 + (character > "\uffff" and "utf-16" in counts) for character in text]
    if "crlf-as-one" in counts:
        widths = [0 if text[index : index + 2] == "\r\n" else width for index, width in enumerate(widths)]
    units = [0, *accumulate(widths)]

    def convert(offset: int) -> int:
        return bisect_left(units, offset) if 0 <= offset <= units[-1] else offset

    def converted(extent: Extent) -> Extent:
        parts = tuple((convert(start), convert(end)) for start, end in extent.parts)
        return replace(extent, start=convert(extent.start), end=convert(extent.end), parts=parts)

    return list(map(converted, extents))


def in_code_points(
    text: str, words: Sequence[tuple[int, int]], extents: Sequence[Extent], origin: Origin, source: Source
) -> Sequence[Extent]:
    """Browsers count an emoji as two and CRLF as one. The count that fits the spans' quotes, or the words, is taken."""
    unit = source.options.offsets
    if unit == "code-points" or ("\r\n" not in text and max(text, default="") <= "\uffff"):
        return extents
    readings: dict[tuple[Extent, ...], tuple[str, ...]] = {}
    for counts in ((), ("utf-16",), ("crlf-as-one",), ("utf-16", "crlf-as-one")):
        if unit not in _COUNTS or unit in counts:
            readings.setdefault(tuple(_recounted(text, extents, counts)), counts)
    fits = {reading: sum(_fits(text, words, reading)) for reading in readings}
    best, *rivals = [reading for reading, fit in fits.items() if fit == max(fits.values())]
    if rivals and fits[best] < 2 * len(extents) and words and not unit:
        raise RowError(
            "the text holds an emoji or CRLF, and the offsets don't show how they count it. Pass --offsets "
            "code-points (Python tools), --offsets utf-16 (JavaScript tools) or --offsets crlf-as-one",
            origin,
            BAD_OFFSETS,
        )
    if rivals and not readings[best]:
        message = f"the offsets are read as code points, but fit --offsets {readings[rivals[0]][0]} too"
        source.notes.add("either-offsets", origin, message)
    for rule, message in (_COUNTS[count] for count in readings[best] if count != unit):
        source.notes.add(rule, origin, message)
    return best

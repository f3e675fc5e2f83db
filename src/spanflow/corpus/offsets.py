"""Spans that are given as offsets, and the rules that fit any span to words."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

from spanflow.corpus.normalise import normalise_word
from spanflow.corpus.notes import quote
from spanflow.corpus.schemes import tags_of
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


def with_spans(sentence: Sentence, spans: Iterable[Span], origin: Origin, source: Source) -> Sentence:
    """Of spans that share a word, the longest is kept, then the one that starts first, then the first listed."""
    taken, kept = bytearray(len(sentence)), []
    for span in sorted(dict.fromkeys(spans), key=lambda span: (-len(span), span.start)):
        if taken.find(1, span.start, span.end) < 0:
            taken[span.start : span.end] = b"\1" * len(span)
            kept.append(span)
        else:
            source.notes.add("overlap", origin, "a span that overlaps a longer or earlier one is left out")
    return sentence.with_tags(tags_of(kept, len(sentence)))


def runs_of(indices: Iterable[int]) -> list[tuple[int, int]]:
    """The start and end of each stretch of consecutive numbers."""
    steps = groupby(enumerate(sorted(set(indices))), key=lambda pair: pair[1] - pair[0])
    return [(run[0][1], run[-1][1] + 1) for run in (list(run) for _, run in steps)]


def spans_over(words: Iterable[int], label: str, origin: Origin, source: Source) -> list[Span]:
    """The spans of an expression, whose words may have gaps between them."""
    pieces, rule = runs_of(words), source.options.gaps
    if len(pieces) > 1:
        source.notes.add("gap", origin, f"an expression has a gap; {_GAP_OUTCOMES[rule]} (see --gaps)")
        pieces = {"cover": [(pieces[0][0], pieces[-1][1])], "split": pieces, "drop": []}[rule]
    return [Span(start, end, label) for start, end in pieces]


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
    first = bisect_right(offsets, extent.start, key=lambda word: word[1])
    last = bisect_left(offsets, extent.end, key=lambda word: word[0])
    if first >= last:
        raise RowError(f"{place} holds no word", origin, BAD_OFFSETS)
    if offsets[first][0] < extent.start or extent.end < offsets[last - 1][1]:
        source.notes.add("inside-word", origin, f"{place} starts or ends inside a word and is widened to all of it")
    return Span(first, last, extent.label)


def with_extents(sentence: Sentence, extents: Sequence[Extent], origin: Origin, source: Source) -> Sentence:
    """Tag each word that an extent touches, whatever its offsets count."""
    if not extents:
        return sentence
    if counts_words(source):
        extents = [_of_words(sentence, extent, origin, source) for extent in extents]
    else:
        extents = in_code_points(sentence.text, sentence.offsets, extents, origin, source)
        _weigh_word_offsets(sentence, extents, origin, source)
    return with_spans(sentence, [span_at(sentence, extent, origin, source) for extent in extents], origin, source)


def counts_words(source: Source) -> bool:
    return source.options.offsets in ("words", "words-inclusive")


def _of_words(sentence: Sentence, extent: Extent, origin: Origin, source: Source) -> Extent:
    end = extent.end + (source.options.offsets == "words-inclusive")
    if not 0 <= extent.start < end <= len(sentence):
        message = f"the span {extent.start}:{extent.end} is empty or not within the {len(sentence)} words"
        raise RowError(f"{message}, which are counted from 0", origin, BAD_OFFSETS)
    return replace(extent, start=sentence.offsets[extent.start][0], end=sentence.offsets[end - 1][1])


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
    if not source.options.offsets and source.evidence["word offsets"] > source.evidence["character offsets"]:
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

    return [replace(extent, start=convert(extent.start), end=convert(extent.end)) for extent in extents]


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

"""Spans that are given as character offsets or as phrases, and the rules that fit them to words."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from spanflow.corpus.limits import MAX_SENTENCE_PHRASES
from spanflow.corpus.normalise import normalise_word
from spanflow.corpus.notes import quote
from spanflow.corpus.schemes import tags_of
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.source import Source
from spanflow.errors import InputError, Origin

UNTYPED = "SPAN"
_NO_PHRASE = {"-", "–", "—", "na", "n/a", "nan", "none", "null", "nil"}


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


def with_extents(sentence: Sentence, extents: Sequence[Extent], origin: Origin, source: Source) -> Sentence:
    """Tag each word that an extent touches."""
    text, spans = sentence.text, []
    starts, ends = [start for start, _ in sentence.offsets], [end for _, end in sentence.offsets]
    for extent in _in_code_points(sentence, extents, origin, source):
        place = f"the span {extent.start}:{extent.end}"
        if not 0 <= extent.start < extent.end <= len(text):
            raise InputError(f"{place} is empty or not within the text's {len(text)} characters", origin)
        if not _quote_fits(extent, text):
            found = quote(text[extent.start : extent.end])
            raise InputError(f"{place} is {found} in the text, but the span says {quote(extent.quoted)}", origin)
        first, last = bisect_right(ends, extent.start), bisect_left(starts, extent.end)
        if first >= last:
            raise InputError(f"{place} holds no word", origin)
        if starts[first] < extent.start or extent.end < ends[last - 1]:
            source.notes.add("inside-word", origin, f"{place} starts or ends inside a word and is widened to all of it")
        spans.append(Span(first, last, extent.label))
    return with_spans(sentence, spans, origin, source)


def _quote_fits(extent: Extent, text: str) -> bool:
    if extent.quoted is None:
        return True
    found = text[extent.start : extent.end]
    # Label Studio quotes a line break as a backslash and an n.
    return _plain(found) in (_plain(extent.quoted), _plain(extent.quoted.replace("\\n", "")))


def _in_code_points(sentence: Sentence, extents: Sequence[Extent], origin: Origin, source: Source) -> Sequence[Extent]:
    """JavaScript tools count an emoji as two. The count that fits the spans' own text, or the words, is taken."""
    text, unit = sentence.text, source.options.offsets
    if unit == "code-points" or not extents or max(text, default="") <= "\uffff":
        return extents
    units = [0, *accumulate(1 + (character > "\uffff") for character in text)]

    def convert(offset: int) -> int:
        return bisect_left(units, offset) if 0 <= offset <= units[-1] else offset

    converted = [replace(extent, start=convert(extent.start), end=convert(extent.end)) for extent in extents]
    if unit == "utf-16" or converted == list(extents):
        return converted
    plain, wide = _fit(sentence, extents), _fit(sentence, converted)
    if plain == wide and plain < 2:
        raise InputError(
            "the text holds an emoji, and the offsets don't show whether they count it as one character or two. "
            "Pass --offsets code-points (Python tools) or --offsets utf-16 (JavaScript tools)",
            origin,
        )
    if wide > plain:
        source.notes.add("utf-16-offsets", origin, "the offsets count an emoji as two characters, as UTF-16 does")
        return converted
    if wide == plain:
        source.notes.add("either-offsets", origin, "the offsets are read as code points, but fit --offsets utf-16 too")
    return extents


def _fit(sentence: Sentence, extents: Sequence[Extent]) -> int:
    """From -1 to 2: impossible, inside a word, between words but with white space, or just on words."""
    text = sentence.text
    if not all(0 <= each.start < each.end <= len(text) and _quote_fits(each, text) for each in extents):
        return -1
    starts, ends = {start for start, _ in sentence.offsets}, {end for _, end in sentence.offsets}
    if all(each.start in starts and each.end in ends for each in extents):
        return 2
    edges = starts | ends
    return int(all(each.start in edges and each.end in edges for each in extents))


def _plain(text: str) -> str:
    return normalise_word(text).casefold()


class _Finder:
    """Finds phrases in a sentence whatever their spacing, Unicode form, zero-width characters or letter case."""

    def __init__(self, sentence: Sentence) -> None:
        words = [_plain(word) for word in sentence.words]
        self.text, self.first, self.last = "".join(words), {}, {}
        self.ends = list(accumulate(map(len, words)))
        for index, (word, end) in enumerate(zip(words, self.ends, strict=True)):
            if word:
                self.first[end - len(word)], self.last[end] = index, index + 1

    def whole_words(self, phrase: str) -> list[tuple[int, int]]:
        key, reached = _plain(phrase), 0
        found = []
        for start, index in self.first.items():
            if key and start >= reached and start + len(key) in self.last and self.text.startswith(key, start):
                reached = start + len(key)
                found.append((index, self.last[reached]))
        return found

    def inside_words(self, phrase: str) -> list[tuple[int, int]]:
        """The first match within words. One word that straddles two is a chance run of letters, and no match."""
        key = _plain(phrase)
        start = self.text.find(key) if key else -1
        if start < 0:
            return []
        first, last = bisect_right(self.ends, start), bisect_left(self.ends, start + len(key)) + 1
        return [(first, last)] if last - first == 1 or len(phrase.split()) > 1 else []


def _listed(cell: str, finder: _Finder) -> list[str]:
    """A cell that is no one phrase of the sentence may be several, between semicolons, bars, commas or lines."""
    if finder.whole_words(cell):
        return [cell]
    return [part for part in re.split(r"[;|,\n]", cell) if part.strip()] or [cell]


def _check_count(phrases: Sequence[object], origin: Origin) -> None:
    if len(phrases) > MAX_SENTENCE_PHRASES:
        raise InputError(f"this sentence is over the limit of {MAX_SENTENCE_PHRASES} phrases", origin)


def with_phrases(sentence: Sentence, cells: Sequence[tuple[str, str]], origin: Origin, source: Source) -> Sentence:
    """Tag every occurrence of each (phrase, label)."""
    _check_count(cells, origin)
    finder, spans = _Finder(sentence), []
    phrases = [(phrase, label) for cell, label in cells for phrase in _listed(cell, finder)]
    _check_count(phrases, origin)
    if len(phrases) > len(cells):
        source.notes.add("several-phrases", origin, "a cell is read as several phrases, parted by punctuation")
    for phrase, label in phrases:
        found, name = finder.whole_words(phrase), f"the phrase {quote(phrase)}"
        if len(found) > 1:
            source.notes.add("repeated-phrase", origin, f"{name} occurs {len(found)} times; each is tagged")
        elif not found and phrase.strip().casefold() in _NO_PHRASE:
            source.notes.add("no-phrase", origin, f"{name} is taken to mean that there is none")
        elif not found:
            if not (found := finder.inside_words(phrase)):
                advice = "Give it as it stands there" if len(sentence) else "The sentence is empty, as in a merged cell"
                raise InputError(f"{name} is not in its sentence. {advice}", origin)
            source.notes.add("inside-word", origin, f"{name} starts or ends inside a word and is widened to all of it")
        spans += [Span(start, end, label) for start, end in found]
    return with_spans(sentence, spans, origin, source)

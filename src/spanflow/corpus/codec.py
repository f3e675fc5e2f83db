"""Spans as a tag for each word, for the formats and heads that need tags. Only `flatten` loses anything."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from spanflow.corpus.notes import Notes
from spanflow.corpus.sentence import GROUP, Sentence, Span
from spanflow.settings.reading import Gaps, Repair, Scheme

OUTSIDE = "O"

_CONTINUING, _CLOSING = "IMEL", "ELSU"
_LAST_AND_SINGLE = {"bioes": "ES", "bilou": "LU"}


def _tag(prefix: str, label: str) -> str:
    return prefix if label == GROUP else f"{prefix}-{label}"


def label_of(tag: str) -> str:
    """The span label in a tag other than `O`."""
    return tag[2:] or GROUP


def with_label(tag: str, rename: Callable[[str], str]) -> str:
    """The tag with its label renamed. The label `O` makes it `O`."""
    return OUTSIDE if tag == OUTSIDE or (label := rename(label_of(tag))) == OUTSIDE else _tag(tag[0], label)


def _continues(previous: str, tag: str) -> bool:
    return tag[0] in _CONTINUING and tag[1:] == previous[1:] and previous[0] not in _CLOSING + OUTSIDE


class Run(NamedTuple):
    """Neighbouring tags that a lenient reader takes for one span."""

    span: Span
    fault: tuple[int, str] | None
    """The word at which the tags break their scheme, and how."""


@dataclass(frozen=True, slots=True)
class TagScheme:
    """IOB1, IOB2, BIOES or BILOU. A tag is `O` or a prefix with a label, as in `B-LOC`; a word group's has no label."""

    name: Scheme

    def encode(self, spans: Iterable[Span], length: int) -> list[str]:
        """A tag for each of `length` words. Raises `ValueError` if a span has a gap or shares a word."""
        tags, reached = [OUTSIDE] * length, 0
        for span in sorted(spans):
            if span.has_gap or not reached <= span.start < span.end <= length:
                raise ValueError(f"tags can't say {span}; flatten the spans first")
            own = [_tag("B", span.label), *[_tag("I", span.label)] * (len(span) - 1)]
            if self.name == "iob1" and not (span.start and _continues(tags[span.start - 1], _tag("I", span.label))):
                own[0] = _tag("I", span.label)
            elif self.name in _LAST_AND_SINGLE:
                own[-1] = _tag(_LAST_AND_SINGLE[self.name][len(span) == 1], span.label)
            tags[span.start : span.end], reached = own, span.end
        return tags

    def decode(self, tags: Sequence[str], repair: Repair = "discard") -> tuple[Span, ...]:
        """The spans. Tags that break the scheme, such as a stray `I`, give none unless `repair` is `begin`."""
        return tuple(span for span, fault in self.runs(tags) if repair == "begin" or not fault)

    def allows(self, previous: str, tag: str) -> bool:
        """Whether `tag` may follow `previous`. The start and the end of a sentence count as `O`."""
        if self.name in _LAST_AND_SINGLE:
            return tag[0] not in _CONTINUING if previous[0] in _CLOSING + OUTSIDE else _continues(previous, tag)
        return tag[0] in "BO" or (tag[0] == "I" and (self.name == "iob1" or _continues(previous, tag)))

    def runs(self, tags: Sequence[str]) -> Iterator[Run]:
        """Every stretch of tags that could be a span, valid or not."""
        start = end = 0
        for index in [*(index for index, tag in enumerate(tags) if tag != OUTSIDE), -1]:
            if not (index == end > start and _continues(tags[end - 1], tags[index])):
                if end > start:
                    yield Run(Span.over(start, end, label_of(tags[start])), self._fault(tags, start, end))
                start = index
            end = index + 1

    def _fault(self, tags: Sequence[str], start: int, end: int) -> tuple[int, str] | None:
        first, last, closed = tags[start], tags[end - 1], self.name in _LAST_AND_SINGLE
        if not closed and first[0] == "B" and last[0] in "BI" and end - start < 3:
            return None
        if not closed and (odd := [index for index in range(start, end) if tags[index][0] not in "BI"]):
            scheme = self.name.upper()
            return odd[0], f"{tags[odd[0]]} is a BIOES or BILOU tag, but the file's tags are taken as {scheme}"
        if not self.allows(OUTSIDE, first):
            place = f"follows {tags[start - 1]}" if start else "starts the sentence"
            advice = "" if closed else " (for IOB1: --scheme iob1)"
            return start, f"{first} {place}, but a span begins with B{advice}"
        if not self.allows(last, OUTSIDE):
            return end - 1, f"the span ends with {last}, but in BIOES or BILOU it ends with E or L, or is a lone S or U"
        return None


IOB2 = TagScheme("iob2")


def evident_scheme(tags: Sequence[str]) -> TagScheme | None:
    """The scheme that these tags must be in. None while it could be IOB1, where B only parts two of one type."""
    if any(tag[0] in "ELSUM" for tag in tags):
        return TagScheme("bioes")
    pairs = pairwise([OUTSIDE, *tags])
    return IOB2 if any(tag[0] == "B" and not _continues(before, "I" + tag[1:]) for before, tag in pairs) else None


def without_gaps(span: Span, rule: Gaps) -> list[Span]:
    """What a rule makes of a span with a gap: the span itself, one that covers the gap, one for each part, or none."""
    if rule == "keep" or not span.has_gap:
        return [span]
    parts = {"cover": [(span.start, span.end)], "split": span.parts, "drop": []}[rule]
    return [Span.over(start, end, span.label, span.score) for start, end in parts]


def is_flat(spans: Sequence[Span]) -> bool:
    """Whether tags can say these sorted spans: none has a gap, and no two share a word."""
    last = -1
    for span in spans:
        if span.words[0] <= last or span.has_gap:
            return False
        last = span.words[-1]
    return True


def flatten(spans: Iterable[Span], gaps: Gaps = "cover") -> tuple[tuple[Span, ...], tuple[Span, ...]]:
    """The spans that tags can say, and those of the given ones that are not among them unchanged.

    A span with a gap follows the rule `gaps`; tags can't keep a gap, so `keep` covers it too. Of spans that then
    share a word, the longest wins, then the one that starts first, then the one that had no gap, then the first label.
    """
    given = tuple(sorted(dict.fromkeys(spans)))
    if is_flat(given):
        return given, ()
    ranked = sorted(
        ((each, span.has_gap) for span in given for each in without_gaps(span, "cover" if gaps == "keep" else gaps)),
        key=lambda pair: (-len(pair[0]), pair[0].start, pair[1], pair[0].label),
    )
    taken: set[int] = set()
    kept = set()
    for span, _ in ranked:
        if taken.isdisjoint(span.words):
            taken.update(span.words)
            kept.add(span)
    return tuple(sorted(kept)), tuple(span for span in given if span not in kept)


def flat_spans(sentence: Sentence, notes: Notes) -> tuple[Span, ...]:
    """The spans that tags can say, with a note of each that they change or leave out."""
    kept, lost = flatten(sentence.spans)
    extents = {(span.start, span.end, span.label) for span in kept} if lost else ()
    for span in lost:
        if span.has_gap and (span.start, span.end, span.label) in extents:
            notes.add("gap", sentence.origin, "tags can't hold a gap, so a span covers its gap")
        else:
            notes.add("overlap", sentence.origin, "tags can't hold spans that overlap, so the shorter one is left out")
    return kept


def tags_of(sentence: Sentence) -> list[str]:
    """The sentence's flat view in IOB2. Whoever stores or learns from this alone reports the loss with `flat_spans`."""
    tags = [OUTSIDE] * len(sentence)
    for word, tag in span_tags(sentence.spans if is_flat(sentence.spans) else flatten(sentence.spans)[0]):
        tags[word] = tag
    return tags


def span_tags(spans: Iterable[Span]) -> list[tuple[int, str]]:
    """The place and the IOB2 tag of each word of each span."""
    return [(word, _tag("I" if step else "B", span.label)) for span in spans for step, word in enumerate(span.words)]


def word_tags(sentence: Sentence) -> list[tuple[int, str]]:
    """Each word's place with an IOB2 tag for every span that holds it, or `O` for none. No span is lost."""
    found = span_tags(sentence.spans)
    inside = {word for word, _ in found}
    return found + [(word, OUTSIDE) for word in range(len(sentence)) if word not in inside]


def label_set(sentences: Iterable[Sentence]) -> tuple[str, ...]:
    """`B` and `I` for every span type in the sentences, in the types' alphabetical order, then `O`."""
    labels = {span.label for sentence in sentences for span in sentence.spans}
    ordered = sorted(labels, key=lambda label: _tag("B", label))
    return (*(_tag(prefix, label) for label in ordered for prefix in "BI"), OUTSIDE)

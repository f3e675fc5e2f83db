"""A file's tags as spans: telling its scheme, and refusing or repairing the tags that break it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

from spanflow.corpus.bad_rows import each_of, raise_all
from spanflow.corpus.codec import IOB2, OUTSIDE, TagScheme, evident_scheme
from spanflow.corpus.offsets import spans_over
from spanflow.corpus.prediction import Prediction
from spanflow.corpus.provenance import LABELLED_BY, with_marks
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.source import Source
from spanflow.corpus.tags import JOINT, USUAL_TYPES, read_tag
from spanflow.errors import Origin, RowError
from spanflow.settings.reading import Repair

_IOB1_LOOKAHEAD = 1000
_PREFIXED = re.compile(r"([BIESLU])-(.+)")
_HOW_TO_REPAIR = (
    "Correct the tags, or pass --repair begin to keep such words as a span or --repair discard to make them O"
)


class Layer(NamedTuple):
    """Tags that make spans on their own, and the places of their words."""

    words: Sequence[int]
    tags: Sequence[str]

    def placed(self, span: Span) -> Span:
        return span if isinstance(self.words, range) else Span(tuple(self.words[n] for n in span.words), span.label)


def _unjoined(column: Sequence[str]) -> list[list[str]]:
    """A row of tags for each level. Tools join a word's tags in any order, so a tag continues a span of its type."""
    levels: list[list[str]] = []
    opened: dict[int, int] = {}
    for word, cell in enumerate(column):
        free = sorted(range(len(levels)), key=lambda level: opened[level])
        for tag in sorted(cell.split(JOINT), key=lambda tag: (tag[0] not in "IM", tag[0] not in "EL")):
            goes_on = [n for n in free if tag[0] in "IMEL" and levels[n][word - 1] in (f"{p}{tag[1:]}" for p in "BIM")]
            if not free:
                free.append(len(levels))
                levels.append([OUTSIDE] * len(column))
            free.remove(level := (goes_on or free)[0])
            levels[level][word], opened[level] = tag, opened[level] if goes_on else word
    return levels


def _gaps(tags: Sequence[str]) -> Iterator[range]:
    """In gappy BIO, the words in a span's gap have small tags: `B o b i I`."""
    for found in re.finditer(r"(?<=[BI])[ob][obi]*+(?=I)", prefixes := "".join(tag[0] for tag in tags)):
        before, after = tags[found.start() - 1], tags[found.end()]
        if after[1:] in (before[1:], "") and "B" in prefixes[: found.start()]:
            yield range(*found.span())


def _layers(column: Sequence[str]) -> list[Layer]:
    words = range(len(column))
    if not any(tag[0].islower() or JOINT in tag for tag in set(column)):
        return [Layer(words, column)]
    gaps, tags = list(_gaps(column)), [tag[0].upper() + tag[1:] for tag in column]
    outer = sorted(set(words).difference(*gaps)) if gaps else words
    for before, word in pairwise(outer) if gaps else ():
        if tags[word] == "I" and tags[before] != OUTSIDE:
            tags[word] += tags[before][1:]
    return [Layer(own, level) for own in (outer, *map(list, gaps)) for level in _unjoined([tags[n] for n in own])]


@dataclass
class Tagged:
    """A sentence with its tags as the file has them, in a scheme that is not known yet."""

    sentence: Sentence
    layers: list[Layer]
    """More than one if the file has several columns of tags, joined tags or gaps."""
    origins: Sequence[Origin]
    given: Mapping[str, Any] | None = None
    """What `marked` was given."""

    @classmethod
    def of(cls, sentence: Sentence, columns: Iterable[Sequence[str]], origins: Sequence[Origin]) -> Self:
        """Each of `columns` has a result of `read_tag` for each word."""
        return cls(sentence, [layer for column in columns for layer in _layers(column)], origins)

    @classmethod
    def read(
        cls, sentence: Sentence, columns: Iterable[Sequence[object]], origins: Sequence[Origin], source: Source
    ) -> Self:
        """Each of `columns` has a cell or a JSON value for each word."""
        tags = (each_of(lambda cell, at: read_tag(cell, source, at), cells, origins) for cells in columns)
        return cls.of(sentence, tags, origins)

    def decode(self, repair: Repair) -> tuple[Span, ...]:
        spans = [layer.placed(span) for layer in self.layers for span in IOB2.decode(layer.tags, repair)]
        return tuple(spans if len(self.layers) == 1 else sorted(set(spans)))

    @cached_property
    def spans(self) -> tuple[Span, ...]:
        """The spans in whichever scheme makes the tags valid."""
        return self.decode("begin")


def marked(item: Sentence | Tagged, given: Mapping[str, Any], source: Source) -> Sentence | Tagged:
    """With the id and the labeller that its row, record or comments give. Every reader calls this once it has spans."""
    if isinstance(item, Tagged):
        item.given = given
        return item
    if source.role == "text":  # its labels are not read, so it doesn't matter whose they are
        given = {name: value for name, value in given.items() if name != LABELLED_BY}
    return with_marks(item, given, source.options) if given else item


def _decoded(item: Tagged, scheme: TagScheme, source: Source) -> Sentence:
    repair, spans, faults, has_strays = source.options.repair, [], [], False
    for layer, (span, fault) in ((each, run) for each in item.layers for run in scheme.runs(each.tags)):
        if fault:
            word = layer.words[fault[0]]
            origin, cause = item.origins[word], f"at word {word + 1}, {fault[1]}"
            if repair:
                source.notes.add("repaired", origin, f"{cause}; repaired by the rule '{repair}'")
                if repair == "discard":
                    continue
            elif source.role == "predicted":
                source.notes.add("invalid-prediction", origin, f"{cause}; kept as it is")
                if not TagScheme("bioes").allows(OUTSIDE, layer.tags[span.start]):
                    has_strays = len(item.layers) == 1
                    continue
            else:
                faults.append(RowError(f"{cause}. {_HOW_TO_REPAIR}", origin, "bad order of tags"))
        if (span := layer.placed(span)).has_gap:
            source.notes.add("gappy-tags", item.origins[span.start], "small tags within a span are read as its gap")
            spans += spans_over(span.words, span.label, item.origins[span.start], source)
        else:
            spans.append(span)
    raise_all(faults)
    return Prediction.of(item.sentence, spans, item.layers[0].tags) if has_strays else item.sentence.with_spans(spans)


def _scheme_without_evidence(held: Sequence[Tagged | Sentence], source: Source) -> TagScheme:
    """One span that opens with I is a slip, and a prediction's are its own. Several, and no other kind, are IOB1."""
    starts = [item.origins[span.start] for item in held if isinstance(item, Tagged) for span in item.spans]
    if len(starts) < 2 or source.role == "predicted" or source.options.repair:
        return IOB2
    source.notes.add("iob1", starts[0], "spans open with I, so the tags are read as IOB1 (else: --scheme iob2)")
    return TagScheme("iob1")


def resolve_tags(items: Iterable[Tagged | Sentence], source: Source) -> Iterator[Sentence]:
    """Tell the file's scheme from its first spans, and hold the rest of it to that scheme."""
    named = source.options.scheme
    scheme = None if named is None else TagScheme("iob1" if named == "io" else named)
    held: list[Tagged | Sentence] = []

    def release(scheme: TagScheme) -> Iterator[Sentence]:
        for item in held:
            if isinstance(item, Sentence):
                yield item
            else:
                with source.row([item.sentence.text]):
                    sentence = _decoded(item, scheme, source)
                    yield with_marks(sentence, item.given, source.options) if item.given else sentence
        held.clear()

    for item in items:
        tags = [tag for layer in item.layers for tag in (*layer.tags, OUTSIDE)] if isinstance(item, Tagged) else []
        held.append(item)
        scheme = scheme or evident_scheme(tags)
        if scheme is None and len(held) >= _IOB1_LOOKAHEAD:
            scheme = _scheme_without_evidence(held, source)
        if scheme or (len(held) == 1 and all(tag == OUTSIDE for tag in tags)):
            yield from release(scheme or IOB2)
    yield from release(scheme or _scheme_without_evidence(held, source))


def without_prefixes(sentences: Iterable[Sentence], source: Source) -> Iterator[Sentence]:
    """Join the spans whose labels are still tags, as a Hugging Face pipeline without aggregation writes them."""
    types = set(USUAL_TYPES)  # `E-MAIL` is a tag only if `MAIL` is known to be a type
    for sentence in sentences:
        found = {span: match for span in sentence.spans if (match := _PREFIXED.fullmatch(span.label))}
        types.update(match[2] for match in found.values() if match[1] in "BI")
        found = {span: match for span, match in found.items() if match[2] in types}
        spans = [span for span in sentence.spans if span not in found and span.label != OUTSIDE]
        if len(spans) == len(sentence.spans):
            yield sentence
            continue
        source.notes.add("prefixed-label", sentence.origin, "labels such as B-X, I-X and O are read as tags")
        latest: dict[str, int] = {}
        for span, match in found.items():
            label, last = source.span_type(match[2], sentence.origin or source.at()), latest.get(match[2])
            # The pieces of one word may each have a B.
            if last is not None and span.start < spans[last].end + (match[1] in "IEL"):
                spans[last] = Span(tuple(sorted({*spans[last].words, *span.words})), label)
            else:
                latest[match[2]] = len(spans)
                spans.append(Span(span.words, label))
        yield sentence.with_spans(spans)

"""A file's tags as spans: telling its scheme, and refusing or repairing the tags that break it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from spanflow.corpus.bad_rows import each_of, raise_all
from spanflow.corpus.codec import IOB2, OUTSIDE, TagScheme, evident_scheme
from spanflow.corpus.prediction import Prediction
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.source import Source
from spanflow.corpus.tags import read_tag
from spanflow.errors import Origin, RowError

_IOB1_LOOKAHEAD = 1000
_HOW_TO_REPAIR = (
    "Correct the tags, or pass --repair begin to keep such words as a span or --repair discard to make them O"
)


@dataclass(slots=True)
class Tagged:
    """A sentence with its tags as the file has them, in a scheme that is not known yet."""

    sentence: Sentence
    tags: list[str]
    origins: Sequence[Origin]

    @classmethod
    def read(cls, sentence: Sentence, cells: Sequence[object], origins: Sequence[Origin], source: Source) -> "Tagged":
        return cls(sentence, each_of(lambda cell, origin: read_tag(cell, source, origin), cells, origins), origins)

    @property
    def spans(self) -> tuple[Span, ...]:
        """The spans in whichever scheme makes the tags valid."""
        return IOB2.decode(self.tags, "begin")


def _decoded(item: Tagged, scheme: TagScheme, source: Source) -> Sentence:
    repair, spans, faults, has_strays = source.options.repair, [], [], False
    for span, fault in scheme.runs(item.tags):
        if fault:
            origin, cause = item.origins[fault[0]], f"at word {fault[0] + 1}, {fault[1]}"
            if repair:
                source.notes.add("repaired", origin, f"{cause}; repaired by the rule '{repair}'")
                if repair == "discard":
                    continue
            elif source.role == "predicted":
                source.notes.add("invalid-prediction", origin, f"{cause}; kept as it is")
                if not TagScheme("bioes").allows(OUTSIDE, item.tags[span.start]):
                    has_strays = True
                    continue
            else:
                faults.append(RowError(f"{cause}. {_HOW_TO_REPAIR}", origin, "bad order of tags"))
        spans.append(span)
    raise_all(faults)
    return Prediction.of(item.sentence, spans, item.tags) if has_strays else item.sentence.with_spans(spans)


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
                    yield _decoded(item, scheme, source)
        held.clear()

    for item in items:
        tags = item.tags if isinstance(item, Tagged) else ()
        held.append(item)
        scheme = scheme or evident_scheme(tags)
        if scheme is None and len(held) >= _IOB1_LOOKAHEAD:
            scheme = _scheme_without_evidence(held, source)
        if scheme or (len(held) == 1 and all(tag == OUTSIDE for tag in tags)):
            yield from release(scheme or IOB2)
    yield from release(scheme or _scheme_without_evidence(held, source))

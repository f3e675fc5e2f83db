"""IO, IOB1, IOB2, BIOES and BILOU. Everything is read into IOB2."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap

from spanflow.corpus.bad_rows import each_of, raise_all
from spanflow.corpus.sentence import GROUP, OUTSIDE, Sentence, Span, may_follow
from spanflow.corpus.source import Source
from spanflow.corpus.tags import read_tag
from spanflow.errors import Origin, RowError
from spanflow.settings.reading import Scheme

_AS_IOB = {"B": "B", "I": "I", "O": "O", "M": "I", "E": "I", "L": "I", "S": "B", "U": "B"}
_CLOSING = "ELSU"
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
        return tuple(Span(start, end, self.tags[start][2:] or GROUP) for start, end in _runs(self.tags))


def tags_of(spans: Iterable[Span], length: int, scheme: Scheme = "iob2") -> list[str]:
    """The tags of spans that don't overlap."""
    tags = [OUTSIDE] * length
    for span in sorted(spans):
        suffix = "" if span.label == GROUP else f"-{span.label}"
        prefixes = ["B"] + ["I"] * (len(span) - 1)
        if scheme == "iob1" and not may_follow(tags[span.start - 1] if span.start else OUTSIDE, "I" + suffix):
            prefixes[0] = "I"
        elif scheme in ("bioes", "bilou"):
            last, single = "ES" if scheme == "bioes" else "LU"
            prefixes[-1] = single if len(span) == 1 else last
        tags[span.start : span.end] = [prefix + suffix for prefix in prefixes]
    return tags


def _runs(tags: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The stretches of words that a lenient reader takes for spans, valid or not."""
    start = None
    for index, tag in enumerate(tags):
        if start is not None:
            previous = tags[index - 1]
            if _AS_IOB[tag[0]] == "I" and tag[1:] == previous[1:] and previous[0] not in _CLOSING:
                continue
            yield start, index
        start = None if tag == OUTSIDE else index
    if start is not None:
        yield start, len(tags)


def _evident_scheme(tags: Sequence[str]) -> Scheme | None:
    """None while the tags could be IOB1, where B only parts two neighbours of one type."""
    if any(tag[0] in "ELSUM" for tag in tags):
        return "bioes"
    pairs = pairwise([OUTSIDE, *tags])
    return "iob2" if any(tag[0] == "B" and not may_follow(before, "I" + tag[1:]) for before, tag in pairs) else None


def _fault(tags: Sequence[str], start: int, end: int, scheme: Scheme) -> tuple[int, str] | None:
    """The word at which a run breaks its scheme, and how."""
    first, last = tags[start], tags[end - 1]
    closed = scheme in ("bioes", "bilou")
    if not closed and (odd := [index for index in range(start, end) if tags[index][0] not in "BI"]):
        return odd[0], f"{tags[odd[0]]} is a BIOES or BILOU tag, but the file's tags are taken as {scheme.upper()}"
    if scheme != "iob1" and _AS_IOB[first[0]] == "I":
        place = f"follows {tags[start - 1]}" if start else "starts the sentence"
        return start, f"{first} {place}, but a span begins with B" + ("" if closed else " (for IOB1: --scheme iob1)")
    if closed and last[0] not in _CLOSING:
        return end - 1, f"the span ends with {last}, but in BIOES or BILOU it ends with E or L, or is a lone S or U"
    return None


def _is_iob2_step(previous: str, tag: str) -> bool:
    return tag[0] in "BIO" and may_follow(previous, tag)


def _to_iob2(item: Tagged, scheme: Scheme, source: Source) -> Sentence:
    tags, repair = item.tags, source.options.repair
    if scheme == "iob2" and all(starmap(_is_iob2_step, set(pairwise([OUTSIDE, *tags])))):
        return item.sentence.with_tags(tags)
    result, faults = [OUTSIDE] * len(tags), []
    for start, end in _runs(tags):
        suffix, opening = tags[start][1:], "B"
        if fault := _fault(tags, start, end, scheme):
            origin, cause = item.origins[fault[0]], f"at word {fault[0] + 1}, {fault[1]}"
            if repair:
                source.notes.add("repaired", origin, f"{cause}; repaired by the rule '{repair}'")
                if repair == "discard":
                    continue
            elif source.role == "predicted":
                source.notes.add("invalid-prediction", origin, f"{cause}; kept as it is")
                opening = _AS_IOB[tags[start][0]]
            else:
                faults.append(RowError(f"{cause}. {_HOW_TO_REPAIR}", origin, "bad order of tags"))
        result[start:end] = [opening + suffix] + ["I" + suffix] * (end - start - 1)
    raise_all(faults)
    return item.sentence.with_tags(result)


def _scheme_without_evidence(held: Sequence[Tagged | Sentence], source: Source) -> Scheme:
    """One span that opens with I is a slip, and a prediction's are its own. Several, and no other kind, are IOB1."""
    starts = [item.origins[start] for item in held if isinstance(item, Tagged) for start, _ in _runs(item.tags)]
    if len(starts) < 2 or source.role == "predicted" or source.options.repair:
        return "iob2"
    source.notes.add("iob1", starts[0], "spans open with I, so the tags are read as IOB1 (else: --scheme iob2)")
    return "iob1"


def resolve_tags(items: Iterable[Tagged | Sentence], source: Source) -> Iterator[Sentence]:
    """Tell the file's scheme from its first spans, and hold the rest of it to that scheme."""
    scheme: Scheme | None = "iob1" if source.options.scheme == "io" else source.options.scheme
    held: list[Tagged | Sentence] = []

    def release(scheme: Scheme) -> Iterator[Sentence]:
        for item in held:
            if isinstance(item, Sentence):
                yield item
            else:
                with source.row([item.sentence.text]):
                    yield _to_iob2(item, scheme, source)
        held.clear()

    for item in items:
        tags = item.tags if isinstance(item, Tagged) else ()
        held.append(item)
        scheme = scheme or _evident_scheme(tags)
        if scheme is None and len(held) >= _IOB1_LOOKAHEAD:
            scheme = _scheme_without_evidence(held, source)
        if scheme or (len(held) == 1 and all(tag == OUTSIDE for tag in tags)):
            yield from release(scheme or "iob2")
    yield from release(scheme or _scheme_without_evidence(held, source))

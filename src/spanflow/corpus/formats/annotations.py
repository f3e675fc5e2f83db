"""Spans as annotation tools export them: doccano, Label Studio, Prodigy and spaCy."""

from typing import Any

from spanflow.corpus.limits import check_sentence_text
from spanflow.corpus.notes import quote
from spanflow.corpus.offsets import BAD_OFFSETS, UNTYPED, Extent, runs_of
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source
from spanflow.corpus.tags import named_tag, tag_number
from spanflow.errors import Origin, RowError

_START = ("start", "start_offset", "startOffset", "start_char", "begin")
_END = ("end", "end_offset", "endOffset", "end_char")
_LABEL = ("label", "labels", "type", "tag", "entity_group", "entity", "category")


def _first(item: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((item[key] for key in keys if key in item), None)


def read_label(label: Any, origin: Origin, source: Source) -> str:
    if isinstance(label, list):
        if len(label) > 1:
            source.notes.add("several-labels", origin, f"a span has the labels {quote(label)}; the first is kept")
        label = label[0] if label else None
    if isinstance(label, int) and not isinstance(label, bool):
        label = named_tag(label, source, origin)
    if label is not None and not isinstance(label, str):
        raise RowError(f"{quote(label)} is no name of a span type", origin, "bad type")
    check_sentence_text(label or "", origin)
    return source.span_type(label, origin) if label and label.strip() else UNTYPED


def read_extent(item: Any, origin: Origin, source: Source) -> Extent:
    start = end = label = quoted = None
    if isinstance(item, dict):
        start, end, label, quoted = _first(item, _START), _first(item, _END), _first(item, _LABEL), item.get("text")
    elif isinstance(item, list | tuple) and len(item) in (2, 3):
        start, end, label = (*item, None)[:3]
    start, end = tag_number(start), tag_number(end)
    if start is None or end is None:
        advice = "A span is [start, end, label], or has those keys; phrases need --phrase-column"
        raise RowError(f"{quote(item)} is no span. {advice}", origin, BAD_OFFSETS)
    return Extent(start, end, read_label(label, origin, source), quoted if isinstance(quoted, str) else None)


def are_indices(items: list[Any]) -> bool:
    """Whether a list names each character in a span, as the toxic spans task does."""
    return bool(items) and all(tag_number(item) is not None for item in items)


def _runs_of_indices(items: list[Any], sentence: Sentence, origin: Origin, source: Source) -> list[Extent]:
    indices = [tag_number(item) or 0 for item in items]
    runs = runs_of(indices)
    lone_letters = len(runs) == len(indices) == 2 and not set(runs) <= set(sentence.offsets)
    if len(set(indices)) < len(indices) or (lone_letters and source.options.offsets != "words"):
        raise RowError(
            f"{quote(items)} is no list of the spans' character indices. Write a start and an end as [[start, end]]; "
            "for indices of words pass --offsets words, and for a number on each word, --tag-column and --tag-names",
            origin,
            BAD_OFFSETS,
        )
    return [Extent(start, end - (source.options.offsets == "words-inclusive"), UNTYPED) for start, end in runs]


def read_extents(items: list[Any], sentence: Sentence, origin: Origin, source: Source) -> list[Extent]:
    if are_indices(items):
        return _runs_of_indices(items, sentence, origin, source)
    kept = [item for item in items if not (isinstance(item, dict) and item.get("answer") in ("reject", "ignore"))]
    source.notes.add("rejected-span", origin, "a span that was rejected or ignored is left out", len(items) - len(kept))
    return [read_extent(item, origin, source) for item in kept]

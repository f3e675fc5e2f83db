"""Spans as annotation tools export them: doccano, Label Studio, Prodigy and spaCy."""

from collections.abc import Iterator, Sequence
from typing import Any

from spanflow.corpus.formats.fields import LABELS, listing, recognise
from spanflow.corpus.limits import check_sentence_text
from spanflow.corpus.notes import quote
from spanflow.corpus.offsets import BAD_OFFSETS, UNTYPED, Extent
from spanflow.corpus.sentence import Sentence, runs_of
from spanflow.corpus.source import Source
from spanflow.corpus.tags import named_tag, tag_number
from spanflow.errors import InputError, Origin, RowError

_START = ("start", "start_offset", "startOffset", "start_char", "begin")
_END = ("end", "end_offset", "endOffset", "end_char")
_LABEL = ("label", "labels", "type", "tag", "entity_group", "entity", "category")
Json = dict[str, Any]
BAD_RECORD = "bad record"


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
    parts = _read_parts(item.get("parts"), origin) if isinstance(item, dict) else ()
    return Extent(start, end, read_label(label, origin, source), quoted if isinstance(quoted, str) else None, parts)


def _read_parts(parts: Any, origin: Origin) -> tuple[tuple[int, int], ...]:
    found = []
    for part in parts if isinstance(parts, list) else [] if parts is None else [parts]:
        match list(map(tag_number, part)) if isinstance(part, list | tuple) else None:
            case [int() as start, int() as end]:
                found.append((start, end))
            case _:
                raise RowError(f"the parts {quote(parts)} are no list of [start, end]", origin, BAD_OFFSETS)
    return tuple(found)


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


def is_task(record: Json) -> bool:
    """Whether this is a task of Label Studio's full export."""
    return isinstance(record.get("data"), dict)


def is_flat_task(record: Json) -> bool:
    """Whether this is a row of Label Studio's JSON-MIN or CSV."""
    return "annotation_id" in record or {"annotator", "lead_time"} <= record.keys()


def is_prodigy(record: Json) -> bool:
    return record.get("answer") in ("accept", "reject", "ignore") or "_input_hash" in record


def _is_region(value: Any) -> bool:
    return isinstance(value, dict) and "labels" in value


def _regions(annotation: Json, origin: Origin) -> list[Any]:
    """An annotation's spans, without its relations, choices and comments."""
    results = annotation.get("result")
    if not isinstance(results, list) or not all(isinstance(result, dict) for result in results):
        raise RowError("this annotation has no list under 'result'", origin, BAD_RECORD)
    return [each.get("value") for each in results if each.get("type") == "labels" or _is_region(each.get("value"))]


def _annotations(task: Json) -> Any:
    return task.get("annotations") or task.get("completions") or []


def has_labels(record: Json, source: Source) -> bool:
    return source.options.tag_column in record or bool(recognise(tuple(record)).keys() & set(LABELS))


class Export:
    """Fills in what the tools leave out. That depends on the file's other records, which `records` must hold."""

    def __init__(self, records: Sequence[Json], source: Source) -> None:
        self._source, self._tasks = source, 0
        self._key = str(source.options.tag_column or "spans")
        self._is_flat = any(map(is_flat_task, records))
        self._predictions = source.role == "predicted" and not any(_annotations(each) for each in records)
        self._region_keys = {
            key
            for record in filter(is_flat_task, records)
            for key, value in record.items()
            if isinstance(value, list) and any(map(_is_region, value))
        }

    def plain(self, record: Json, origin: Origin) -> Iterator[Json]:
        """A task becomes a record for each annotator, as in JSON-MIN."""
        if is_task(record) and not (self._source.role == "text" and "text" in record):
            yield from self._of_task(record, origin)
        elif self._source.role == "text":
            yield record
        elif is_flat_task(record):
            # JSON-MIN omits an empty list.
            has_lists = any(isinstance(value, list) for value in record.values())
            yield {**{key: [] for key in sorted(self._region_keys) or [self._key] * (not has_lists)}, **record}
        elif self._is_flat and not has_labels(record, self._source):
            yield {self._key: [], "annotation_id": None, **record}
        elif is_prodigy(record) and not record.keys() & {"spans", "entities", self._key}:
            yield {self._key: [], **record}
        else:
            yield self._without_span_groups(record, origin)

    def _of_task(self, task: Json, origin: Origin) -> Iterator[Json]:
        data, source = task["data"], self._source
        texts = [value for value in data.values() if isinstance(value, str)]
        record = {"text": texts[0]} if len(texts) == 1 and source.options.text_column is None else data
        if source.role == "text":
            yield record
            return
        # Labels within the data were imported with it, and may well be a model's.
        record = {key: value for key, value in record.items() if not recognise((key,)).keys() & set(LABELS)}
        listed = task.get("predictions") or [] if self._predictions else _annotations(task)
        if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
            raise RowError("'annotations' should be a list of objects", origin, BAD_RECORD)
        self._tasks += 1
        done = [each for each in listed if not each.get("was_cancelled")]
        for number, each in enumerate(done[:1] if self._predictions else done):
            marks = {"id": f"task {self._tasks}", "annotation_id": number, "ground_truth": each.get("ground_truth")}
            yield {**record, self._key: _regions(each, origin), **marks}
        if not done:
            yield {**record, self._key: [], "annotation_id": None}

    def _without_span_groups(self, record: Json, origin: Origin) -> Json:
        """spaCy's `Doc.to_json` has named lists under `spans`, beside `ents`."""
        groups, wanted = record.get("spans"), self._source.options.tag_column
        if not isinstance(groups, dict) or not all(isinstance(group, list) for group in groups.values()):
            return record
        rest = {key: value for key, value in record.items() if key != "spans"}
        if wanted not in (None, "spans"):
            return {**groups, **rest}
        if len(groups) > 1:
            raise InputError(f"the spans are in the groups {listing([*groups])}. Name one with --tag-column", origin)
        return (
            rest
            if "ents" in rest and not groups and wanted is None
            else {**rest, "spans": next(iter(groups.values()), [])}
        )

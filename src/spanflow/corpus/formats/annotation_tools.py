"""Spans as annotation tools export them: Argilla, doccano, Label Studio, Prodigy and spaCy."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from spanflow.corpus.formats.fields import CONTENT, LABELS, UNIT, listing, recognise
from spanflow.corpus.limits import check_sentence_text
from spanflow.corpus.notes import quote
from spanflow.corpus.offsets import BAD_OFFSETS, UNTYPED, Extent
from spanflow.corpus.sentence import Sentence, runs_of
from spanflow.corpus.source import Source
from spanflow.corpus.tags import is_tag, named_tag, tag_number
from spanflow.errors import InputError, Origin, RowError

_START = ("start", "start_offset", "startOffset", "start_char", "begin", "starts", "span_starts")
_END = ("end", "end_offset", "endOffset", "end_char", "ends", "span_ends")
_LABEL = ("label", "labels", "type", "tag", "entity_group", "entity", "category", "types", "span_labels")
_ADDRESS = re.compile(r"(?:/data/(?:upload|local-files)/|/tasks/[0-9]+/|(?:s3|gs|azure-blob)://|https?://\S+\.txt\b).*")
Json = dict[str, Any]
_UNFINISHED = ("Discarded", "Edited")
TASK = "spanflow_task"
"""Numbers the tasks of a file, whose own ids may repeat."""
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
        advice = ". Note that pandas.read_csv makes a number of INF, unless it gets dtype=str" * (label == math.inf)
        raise RowError(f"{quote(label)} is no name of a span type{advice}", origin, "bad type")
    check_sentence_text(label or "", origin)
    return source.span_type(label, origin) if label and label.strip() else UNTYPED


def read_extent(item: Any, origin: Origin, source: Source) -> Extent:
    start = end = label = quoted = None
    if isinstance(item, dict):
        start, end, label, quoted = _first(item, _START), _first(item, _END), _first(item, _LABEL), item.get("text")
    elif isinstance(item, list | tuple) and len(item) in (2, 3):
        start, end, label = (*item, None)[:3]
        if tag_number(start) is None:  # the label comes first in Argilla 1
            label, start, end = start, end, label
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
    return [read_extent(each, origin, source) for item in kept for each in _one_label_each(item)]


def _one_label_each(item: Any) -> list[Any]:
    labels = _first(item, _LABEL) if isinstance(item, dict) else None
    return [{**item, "label": label} for label in labels] if isinstance(labels, list) and labels else [item]


def _are_parallel(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(_first(value, _START), list) and isinstance(_first(value, _END), list)


def _zipped(value: Any, origin: Origin) -> Any:
    """Hugging Face datasets saves a list of spans as a list of starts, one of ends, and one of labels."""
    if not _are_parallel(value):
        return value
    lists = {key: items for key, items in value.items() if isinstance(items, list)}
    if len(set(map(len, lists.values()))) > 1:
        raise RowError(f"the lists {listing([*lists])} differ in length", origin, BAD_OFFSETS)
    return [dict(zip(lists, items, strict=True)) for items in zip(*lists.values(), strict=True)]


def check_not_address(text: Any, origin: Origin, *, unquoted: bool = False) -> None:
    """With `valueType="url"`, Label Studio keeps the address of a task's text, and its spans quote nothing."""
    if isinstance(text, str) and (_ADDRESS.fullmatch(text) or (unquoted and re.fullmatch(r"https?://\S+", text))):
        raise RowError(
            f"this task holds the address of its text, {quote(text)}, and not the text. Put the contents of that file "
            "in its place",
            origin,
            "address instead of text",
        )


def _responses(record: Json) -> dict[str, list[tuple[Any, Any]]]:
    """For each of Argilla's questions, each user's answer and its status. Empty for another tool's record."""
    found: dict[str, list[tuple[Any, Any]]] = {}
    if isinstance(record.get("fields"), dict) and isinstance(nested := record.get("responses"), dict):
        nested = nested or {"": []}
        return {
            name: [(each.get("value"), each.get("status")) for each in _objects(own)] for name, own in nested.items()
        }
    if {"annotation", "annotation_agent"} <= record.keys():  # Argilla 1
        return {"annotation": [(record["annotation"], "draft" if record.get("status") in _UNFINISHED else None)]}
    for key, value in record.items():
        if key.endswith(".responses"):
            values, statuses = (each if isinstance(each, list) else [] for each in (value, record.get(f"{key}.status")))
            found[key.removesuffix(".responses")] = list(zip_longest(values, statuses))
        elif f"{key}-suggestion" in record:
            found[key] = [(each.get("value"), each.get("status")) for each in _objects(value)]
    return found


def _objects(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _marks_spans(answer: Any) -> bool:
    """A question may also ask for a label of the whole text, a rating or a ranking."""
    items = answer if isinstance(answer, list) else []
    return _are_parallel(answer) or any(isinstance(each, list) or "start" in _objects([each, {}])[0] for each in items)


def needs_whole_file(record: Json, source: Source) -> bool:
    """Whether only the file's other records show what this one means."""
    return is_task(record) or is_flat_task(record) or bool(_responses(record)) or not has_labels(record, source)


def _list_of_types(records: Sequence[Json]) -> str | None:
    """The key that has a type for each `[start, end]` under `spans`. A post's own labels don't keep step with those."""
    spans = [record.get("spans") for record in records]
    pairs = all(isinstance(own, list) and all(isinstance(s, list) and len(s) == 2 for s in own) for own in spans)
    for key in _LABEL if pairs and any(spans) else ():
        lists = [record.get(key) for record in records]
        in_step = all(isinstance(own, list) and len(own) == len(s or ()) for own, s in zip(lists, spans, strict=True))
        if in_step and not any(is_tag(str(label)) for own in lists for label in own or ()):
            return key
    return None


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
        self._types_key = _list_of_types(records)
        self._questions = {
            name
            for record in records
            for name, answers in _responses(record).items()
            if any(_marks_spans(value) for value, _ in answers)
        }

    def plain(self, record: Json, origin: Origin) -> Iterator[Json]:
        """A task becomes a record for each annotator, as in JSON-MIN."""
        if "tokenized_text" in record and not recognise(tuple(record)).keys() & set(CONTENT):  # GLiNER
            unit = self._source.options.offsets or "words-inclusive"
            record = {**record, "words": record["tokenized_text"], UNIT: unit}
        if is_task(record) and not (self._source.role == "text" and "text" in record):
            yield from self._of_task(record, origin)
        elif responses := _responses(record):
            yield from self._of_responses(record, responses, origin)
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
            yield self._without_span_groups(self._without_parallel_lists(record, origin), origin)

    def _answered(self, record: Json, answers: Sequence[tuple[Any, Any]]) -> Iterator[Json]:
        """A record for each answer, which is its spans and whether it is the ground truth."""
        # Labels within the data were imported with it, and may well be a model's.
        record = {key: value for key, value in record.items() if not recognise((key,)).keys() & set(LABELS)}
        self._tasks += 1
        for number, (spans, is_truth) in enumerate(answers):
            yield {**record, self._key: spans, TASK: self._tasks, "annotation_id": number, "ground_truth": is_truth}
        if not answers:
            yield {**record, self._key: [], "annotation_id": None}

    def _of_responses(
        self, record: Json, responses: dict[str, list[tuple[Any, Any]]], origin: Origin
    ) -> Iterator[Json]:
        """Only what a user submitted is gold, and never a suggestion."""
        fields = record["fields"] if isinstance(record.get("fields"), dict) else {}
        data = {key: value for key, value in {**record, **fields}.items() if key != "annotation"}
        if self._source.role == "text":
            yield data
            return
        wanted = str(self._source.options.tag_column).removesuffix(".responses")
        questions = sorted(self._questions & {wanted} or self._questions)
        if len(questions) > 1:
            raise InputError(f"the questions {listing(questions)} each have spans. Name one with --tag-column", origin)
        answers = [answer for name in questions for answer in responses.get(name, ())]
        done = [value for value, status in answers if value is not None and status in (None, "submitted")]
        yield from self._answered(data, [(_zipped(value, origin), False) for value in done])

    def _without_parallel_lists(self, record: Json, origin: Origin) -> Json:
        if _are_parallel(record):
            lists = {key: record[key] for key in (*_START, *_END, *_LABEL) if isinstance(record.get(key), list)}
            return {key: value for key, value in record.items() if key not in lists} | {"spans": _zipped(lists, origin)}
        if (key := self._types_key) and _list_of_types([record]) == key:
            typed = [[*pair, label] for pair, label in zip(record["spans"], record[key], strict=True)]
            return {name: value for name, value in record.items() if name != key} | {"spans": typed}
        parallel = (key for key, value in record.items() if _are_parallel(value) and has_labels({key: 0}, self._source))
        return record | {key: _zipped(record[key], origin) for key in parallel}

    def _of_task(self, task: Json, origin: Origin) -> Iterator[Json]:
        data, source = task["data"], self._source
        texts = [value for value in data.values() if isinstance(value, str)]
        record = {"text": texts[0]} if len(texts) == 1 and source.options.text_column is None else data
        if source.role == "text":
            check_not_address(record.get(str(source.options.text_column or "text")), origin)
            yield record
            return
        listed = task.get("predictions") or [] if self._predictions else _annotations(task)
        if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
            raise RowError("'annotations' should be a list of objects", origin, BAD_RECORD)
        done = [each for each in listed if not each.get("was_cancelled")][: 1 if self._predictions else None]
        answers = [(_regions(each, origin), each.get("ground_truth")) for each in done]
        unquoted = any("text" not in region for regions, _ in answers for region in _objects(regions))
        check_not_address(record.get("text"), origin, unquoted=unquoted)
        yield from self._answered({"id": task.get("id")} | record, answers)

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

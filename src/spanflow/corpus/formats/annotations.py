"""Spans as annotation tools export them: doccano, Label Studio, Prodigy and spaCy."""

from typing import Any

from spanflow.corpus.limits import check_sentence_text
from spanflow.corpus.notes import quote
from spanflow.corpus.offsets import UNTYPED, Extent
from spanflow.corpus.source import Source
from spanflow.corpus.tags import named_tag, tag_number
from spanflow.errors import InputError, Origin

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
        raise InputError(f"{quote(label)} is no name of a span type", origin)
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
        raise InputError(f"{quote(item)} is no span. A span is [start, end, label], or has those keys", origin)
    return Extent(start, end, read_label(label, origin, source), quoted if isinstance(quoted, str) else None)


def is_task(record: dict[str, Any]) -> bool:
    """Whether this is a task of Label Studio's full export."""
    return isinstance(record.get("data"), dict)


def _is_region(result: dict[str, Any]) -> bool:
    value = result.get("value")
    return result.get("type") == "labels" or (isinstance(value, dict) and "labels" in value)


def _regions(annotation: Any, origin: Origin) -> list[Any]:
    """An annotation's spans, without its relations, choices and comments."""
    results = annotation.get("result") if isinstance(annotation, dict) else None
    if not isinstance(results, list) or not all(isinstance(result, dict) for result in results):
        raise InputError("this annotation has no list under 'result'", origin)
    return [result.get("value") for result in results if _is_region(result)]


def flatten_task(task: dict[str, Any], origin: Origin, source: Source) -> dict[str, Any] | None:
    """A Label Studio task as its data with `spans`. None if nobody has annotated it, for that is not all O."""
    data = task["data"]
    texts = [value for value in data.values() if isinstance(value, str)]
    record = {"text": texts[0]} if len(texts) == 1 and source.options.text_column is None else dict(data)
    if source.role == "text":
        return record
    listed = task.get("annotations") or task.get("completions") or []
    if source.role == "predicted":
        listed = task.get("predictions") or listed
    if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
        raise InputError("'annotations' should be a list of objects", origin)
    done = sorted(
        (each for each in listed if not each.get("was_cancelled")), key=lambda each: not each.get("ground_truth")
    )
    if not done:
        source.notes.add("not-annotated", origin, "a task that was skipped or never annotated is left out")
        return None
    if len(done) > 1:
        source.notes.add(
            "several-annotations", origin, "of a task's annotations, the ground truth or the first is read"
        )
    return {**record, "spans": _regions(done[0], origin)}

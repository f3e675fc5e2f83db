"""The tags or offsets of a row or record, and the check that they agree if it has several."""

import shlex
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

from spanflow.corpus.codec import flatten, is_flat
from spanflow.corpus.formats.annotation_tools import are_indices, read_extents
from spanflow.corpus.formats.cells import parse_tags
from spanflow.corpus.formats.entries import Entry, Labels
from spanflow.corpus.formats.marked_rows import phrases_of
from spanflow.corpus.notes import quote
from spanflow.corpus.offsets import COUNTING_WORDS, UNTYPED, counts_words, with_extents
from spanflow.corpus.phrases import with_phrases
from spanflow.corpus.schemes import Tagged
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.source import Source
from spanflow.corpus.tags import is_tag
from spanflow.corpus.words import splittings
from spanflow.errors import InputError, RowError


def fit_to_tags(sentence: Sentence, entry: Entry, count: int) -> Sentence:
    """Text with a tag for each word is split at white space if that gives as many words, else as raw text."""
    if entry.values.get("words") not in (None, ""):
        return sentence
    spaced = next(ways := splittings(sentence.text, entry.origin))
    return next((each for each in chain([spaced, sentence], ways) if len(each) == count), spaced)


def _with_whole_types(pieces: list[Any]) -> list[Any]:
    """Splitting a cell of tags at its spaces also cuts a tag such as `B-Mild Slang`."""
    tags: list[Any] = []
    for piece in pieces:
        if tags and isinstance(piece, str) and not is_tag(piece) and str(tags[-1])[:2] in ("B-", "I-"):
            tags[-1] += f" {piece}"
        else:
            tags.append(piece)
    return tags


def _with_tags(sentence: Sentence, first: list[Any], entry: Entry, source: Source) -> Tagged:
    sentence = fit_to_tags(given := sentence, entry, len(first))
    if len(first) > len(sentence) and isinstance(entry.values.get("tags"), str):
        sentence = fit_to_tags(given, entry, len(first := _with_whole_types(first)))
    layers = (
        parse_tags(each, entry.origin) if isinstance(each, str) else each for each in entry.values.get("layers", ())
    )
    columns = [first, *(each if isinstance(each, list) else [each] for each in layers if each)]
    for tags in (each for each in columns if len(each) != len(sentence)):
        counts = [
            f"{count} {noun}{'s' * (count != 1)}" for count, noun in ((len(sentence), "word"), (len(tags), "tag"))
        ]
        advice = "Each word needs exactly one tag"
        if len(tags) > 1 and are_indices(tags):
            advice += "; if these are the indices of characters, name their column with --tag-column"
        elif len(tags) == 1 and not is_tag(str(tags[0])):
            advice += "; a label for the whole sentence marks no span, and a column of phrases needs --phrase-column"
        raise RowError(f"{counts[0]} but {counts[1]}. {advice}", entry.origin, "words and tags differ in number")
    return Tagged.read(sentence, columns, [entry.origin] * len(sentence), source)


def _with_offsets(sentence: Sentence, items: list[Any], entry: Entry, source: Source) -> Sentence:
    if items and sentence.text != entry.text and not counts_words(source):
        message = "offsets need the text that they count in, and this record has none that fits"
        raise RowError(f"{message}. If they count words, {COUNTING_WORDS}", entry.origin, "offsets without text")
    return with_extents(sentence, read_extents(items, sentence, entry.origin, source), entry.origin, source)


def _is_structured(items: list[Any]) -> bool:
    return bool(items) and isinstance(items[0], list | tuple | dict)


def _labelled(sentence: Sentence, labels: Labels, entry: Entry, source: Source) -> Sentence | Tagged:
    """The sentence with the labels of one column, which may be tags or offsets whatever it is called."""
    items = parse_tags(labels.value, entry.origin) if isinstance(labels.value, str) else labels.value
    if items is not None and not isinstance(items, list):
        message = f"the {labels.field} should be a list, but are {quote(items)}"
        raise RowError(
            f"{message}. A label for the whole sentence marks no span", entry.origin, "label for the whole text"
        )
    items, named = items or [], source.options.tag_column is not None and entry.text is not None
    if labels.field == "tags" and not _is_structured(items) and (items or not entry.unit):
        indices = named and not source.options.tag_names and are_indices(items) and len(items) not in (1, len(sentence))
        if (items and not indices) or (not named and len(entry.labels) == 1 and "words" in entry.values):
            return _with_tags(sentence, items, entry, source)
        if len(sentence) and labels.value in (None, ""):
            source.notes.add("empty-labels", entry.origin, "the labels are left blank, so every word is tagged O")
    return _with_offsets(sentence, items, entry, source)


def _marks_words(labels: Labels, sentence: Sentence, entry: Entry, source: Source) -> bool:
    """False for what may stand beside a labelling: a blank, a label for the whole post, parts of speech."""
    items = labels.value
    if isinstance(items, str):
        if not items.strip():
            return entry.answer is not None and "words" in entry.values  # the annotator removed a model's spans
        try:
            items = parse_tags(items, entry.origin)
        except RowError:
            return True
    if not isinstance(items, list):
        return False
    if not items or _is_structured(items) or (labels.field == "spans" and are_indices(items)):
        return True
    if len(items) == 1 and (len(sentence) > 1 or "words" not in entry.values or not is_tag(str(items[0]))):
        return False
    if source.options.scheme == "io" and len(items) == len(sentence):
        return True
    if source.options.tag_names and are_indices(items):
        return True
    tags = [str(item).casefold() for item in items if is_tag(str(item))]
    return len(tags) == len(sentence) or any(tag != "other" for tag in tags)  # a post's labels may include Other


def _marked(item: Sentence | Tagged, spans: Iterable[Span]) -> list[tuple[list[tuple[int, int]], str]]:
    sentence = item if isinstance(item, Sentence) else item.sentence
    return [(sentence.extents(span), span.label) for span in spans]


def agrees(one: Sentence | Tagged, other: Sentence | Tagged) -> bool:
    """Whether two labellings mark the same spans. Tags agree with any spans whose flat view they are."""
    if isinstance(other, Tagged) and not isinstance(one, Tagged):
        one, other = other, one
    others = _marked(other, flatten(other.spans)[0] if isinstance(one, Tagged) and is_flat(one.spans) else other.spans)

    def same(spans: Iterable[Span]) -> bool:
        ones = _marked(one, spans)
        return len(ones) == len(others) and all(
            a[0] == b[0] and (a[1] == b[1] or UNTYPED in (a[1], b[1])) for a, b in zip(ones, others, strict=True)
        )

    # A stray I of a model is in none of its spans.
    return same(one.spans) or (isinstance(one, Tagged) and same(one.decode("discard")))


def read_labels(sentence: Sentence, entry: Entry, source: Source) -> Sentence | Tagged:
    """Where a record is labelled twice, one of the two may be a model's and the other its correction."""
    labellings = entry.labels
    if len(labellings) > 1:
        marking = [each for each in labellings if _marks_words(each, sentence, entry, source)]
        by_offsets = [each for each in labellings if each.field == "spans"]
        labellings = marking or (by_offsets if "words" not in entry.values else [])[:1] or labellings[:1]
    if not labellings:
        return sentence
    first = _labelled(sentence, labellings[0], entry, source)
    words = first if isinstance(first, Sentence) else first.sentence
    words = words.with_spans(())
    others = {quote(each.name): _labelled(words, each, entry, source) for each in labellings[1:]}
    if "phrase" in entry.values:
        with suppress(RowError):  # beside tags, a phrase in dictionary form only describes the row
            if phrases := phrases_of(entry, source):
                others["the phrase"] = with_phrases(words, phrases, entry.origin, source)
    if differing := [name for name, other in others.items() if not agrees(first, other)]:
        choice = " or ".join(f"--tag-column {shlex.quote(each.name)}" for each in labellings)
        raise InputError(
            f"{quote(labellings[0].name)} and {differing[0]} mark different spans. Choose the one to read with "
            f"{choice}{' or --phrase-column' * ('the phrase' in others)}",
            entry.origin,
        )
    richer = (each for name, each in others.items() if name != "the phrase" and not is_flat(each.spans))
    return next(richer, first) if isinstance(first, Tagged) else first

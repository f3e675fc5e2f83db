"""A table's row or a JSON record, with its fields recognised, as a sentence."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from spanflow.compat import earlier_names
from spanflow.corpus.bad_rows import each_of, raise_all
from spanflow.corpus.formats.annotations import are_indices, read_extent, read_extents, read_label
from spanflow.corpus.formats.annotators import Merger
from spanflow.corpus.formats.cells import parse_list, parse_tags
from spanflow.corpus.formats.entries import BAD_VALUE, Entry, Labels, unlabelled
from spanflow.corpus.formats.fields import plain_name
from spanflow.corpus.groups import parse_grouped, read_pair
from spanflow.corpus.limits import MAX_SENTENCE_PHRASES
from spanflow.corpus.notes import quote
from spanflow.corpus.offsets import COUNTING_WORDS, UNTYPED, Extent, counts_words, with_extents, with_spans
from spanflow.corpus.phrases import Phrase, with_phrases
from spanflow.corpus.schemes import Tagged
from spanflow.corpus.sentence import OUTSIDE, Sentence, spans_of
from spanflow.corpus.source import Source
from spanflow.corpus.tags import is_tag, tag_number
from spanflow.corpus.words import splittings
from spanflow.errors import InputError, RowError

__getattr__ = earlier_names(__name__)

_PRESENT = {"1", "yes", "y", "true", "हाँ", "हां"}
_ABSENT = re.compile(
    r"0|no?|o|false|none|negative|नहीं|शाब्दिक|literal.*|(?:non|not|no)(?:an?)?(?:slang|idiom|figurative|informal|mwe).*"
)


def says_no(value: object) -> bool:
    """Whether a label beside a phrase says that the sentence does not use it as a span."""
    return bool(_ABSENT.fullmatch(_flag(value)))


def _flag(value: object) -> str:
    return plain_name(str(value).removesuffix(".0"))


def _fit_to_tags(sentence: Sentence, entry: Entry, count: int) -> Sentence:
    """Text with a tag for each word is split at white space if that gives as many words, else as raw text."""
    if entry.values.get("words") not in (None, ""):
        return sentence
    spaced = next(ways := splittings(sentence.text, entry.origin))
    return next((each for each in chain([spaced, sentence], ways) if len(each) == count), spaced)


def _with_tags(sentence: Sentence, tags: list[Any], entry: Entry, source: Source) -> Tagged:
    sentence = _fit_to_tags(sentence, entry, len(tags))
    if len(tags) != len(sentence):
        counts = [
            f"{count} {noun}{'s' * (count != 1)}" for count, noun in ((len(sentence), "word"), (len(tags), "tag"))
        ]
        advice = "Each word needs exactly one tag"
        if len(tags) == 1 and not is_tag(str(tags[0])):
            advice += "; a label for the whole sentence marks no span, and a column of phrases needs --phrase-column"
        raise RowError(f"{counts[0]} but {counts[1]}. {advice}", entry.origin, "words and tags differ in number")
    return Tagged.read(sentence, tags, [entry.origin] * len(tags), source)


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
    if labels.field == "tags" and not _is_structured(items):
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
    if len(items) == 1 and (len(sentence) > 1 or not is_tag(str(items[0]))):
        return False
    return any(is_tag(str(item)) for item in items) or (bool(source.options.tag_names) and are_indices(items))


def _agree(one: Sentence | Tagged, other: Sentence | Tagged) -> bool:
    def marked(item: Sentence | Tagged, *, strict: bool = False) -> list[tuple[tuple[int, int], str]]:
        sentence = item if isinstance(item, Sentence) else item.sentence
        return [(sentence.extent(span), span.label) for span in (spans_of(item.tags) if strict else item.spans)]

    others = marked(other)
    return any(
        len(ones) == len(others)
        and all(a[0] == b[0] and (a[1] == b[1] or UNTYPED in (a[1], b[1])) for a, b in zip(ones, others, strict=True))
        for ones in (marked(one), marked(one, strict=True))  # a stray I of a model is in none of its spans
    )


def _read_labels(sentence: Sentence, entry: Entry, source: Source) -> Sentence | Tagged:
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
    words = words.with_tags([OUTSIDE] * len(words))
    others = {quote(each.name): _labelled(words, each, entry, source) for each in labellings[1:]}
    if "phrase" in entry.values:
        with suppress(RowError):  # beside tags, a phrase in dictionary form only describes the row
            if phrases := _phrases(entry, source):
                others["the phrase"] = with_phrases(words, phrases, entry.origin, source)
    if differing := [name for name, other in others.items() if not _agree(first, other)]:
        choice = " or ".join(f"--tag-column {shlex.quote(each.name)}" for each in labellings)
        raise InputError(
            f"{quote(labellings[0].name)} and {differing[0]} mark different spans. Choose the one to read with "
            f"{choice}{' or --phrase-column' * ('the phrase' in others)}",
            entry.origin,
        )
    return first


def _phrase_label(entry: Entry, source: Source) -> str | None:
    """A phrase's type. None where a yes-or-no column says that the sentence does not use it as a span."""
    label = UNTYPED
    for value in (None if _has_word_tags(entry) else entry.values.get("tags"), entry.values.get("type")):
        if value is not None and says_no(value):
            return None
        if value not in (None, "") and _flag(value) not in _PRESENT:
            label = read_label(value, entry.origin, source)
    return label


def _phrases(entry: Entry, source: Source) -> list[Phrase]:
    cells: list[Any] = []
    for cell in entry.values.get("phrase", ()):
        listed = parse_list(cell, entry.origin) if isinstance(cell, str) else cell
        cells += listed if isinstance(listed, list) else [cell]
    if odd := [cell for cell in cells if cell is not None and not isinstance(cell, str)]:
        raise RowError(f"a phrase should be a string, but is {quote(odd[0])}", entry.origin, BAD_VALUE)
    phrases = [cell for cell in cells if cell and cell.strip()]
    if not phrases:
        return []
    if (label := _phrase_label(entry, source)) is None:
        source.notes.add("literal-phrase", entry.origin, "the row's label says no, so its phrase is not tagged")
        return []
    return [Phrase(phrase, label, entry.origin) for phrase in phrases]


def _extents(entry: Entry, source: Source) -> list[Extent]:
    """The span in a row's own start and end columns."""
    start, end = entry.values["start"], entry.values["end"]
    label = _phrase_label(entry, source)
    if label is None or (start in (None, "") and end in (None, "")):
        return []
    quoted = entry.values.get("phrase", [None])[0]
    return [read_extent({"start": start, "end": end, "label": label, "text": quoted or None}, entry.origin, source)]


def _tag_count(entry: Entry) -> int:
    """How many tags the entry has, without judging them. 0 if its labels are offsets, a type or anything else."""
    tags = entry.values.get("tags")
    if isinstance(tags, str) and tags.count("[") < 2:
        tags = re.findall(r"""[^\s,;|'"\[\]]+""", tags)
    if not isinstance(tags, list) or not all(is_tag(str(tag)) or tag_number(tag) is not None for tag in tags):
        return 0
    return len(tags)


def _has_word_tags(entry: Entry) -> bool:
    """Beside a phrase, a column called label is as likely to hold the phrase's type as a tag for each word."""
    return ("words" in entry.values and "tags" in entry.values) or _tag_count(entry) > 1


def _marks_one_span(entry: Entry, source: Source) -> bool:
    values = entry.values
    if "grouped" in values or "spans" in values or not ("phrase" in values or {"start", "end"} <= values.keys()):
        return False
    return source.options.phrase_column is not None or not _has_word_tags(entry)


def _read_marked(entries: Sequence[Entry], source: Source) -> Sentence:
    """Each row's faults are its own, but one of them leaves the whole sentence out, whose gold would lack a span."""
    origin = entries[0].origin
    if len(entries) > 1:
        source.notes.add("merged-rows", origin, "rows that mark different spans of one sentence are merged")
    raise_all([entry.fault for entry in entries if entry.fault])
    sentence = unlabelled(entries[0], source)
    if source.role == "text":
        return sentence
    if all({"start", "end"} <= entry.values.keys() for entry in entries):
        marked = each_of(lambda row: with_extents(sentence, _extents(row, source), row.origin, source), entries)
        return with_spans(sentence, [span for each in marked for span in each.spans], origin, source)
    phrases = each_of(lambda row: _phrases(row, source), entries)
    return with_phrases(sentence, list(chain.from_iterable(phrases)), origin, source)


def _read(entry: Entry, source: Source) -> Sentence | Tagged:
    if entry.fault:
        raise entry.fault
    if "grouped" in entry.values:
        grouped = entry.string("grouped") or ""
        if entry.text is None:
            return parse_grouped(grouped, entry.origin, strict=source.role in ("gold", "optional"))
        return read_pair(entry.text, grouped, entry.origin, source)
    sentence = unlabelled(entry, source)
    if source.role == "text":
        count = _tag_count(entry)
        return _fit_to_tags(sentence, entry, count) if count > 1 else sentence
    return _read_labels(sentence, entry, source)


def _mark(entry: Entry) -> list[Any]:
    return [entry.values.get(field) for field in ("phrase", "start", "end")]


def _adds_a_span(entry: Entry, held: Sequence[Entry]) -> bool:
    text = entry.content
    return (
        bool(text)
        and text == held[0].content
        and _mark(entry) not in map(_mark, held)
        and len(held) <= MAX_SENTENCE_PHRASES
    )


def _adjacent(entries: Iterable[Entry], source: Source) -> Iterator[list[Entry]]:
    """Each entry alone; but where an entry holds one span, a sentence with several takes several."""
    held: list[Entry] = []
    for entry in entries:
        one_span = _marks_one_span(entry, source)
        if held and not (one_span and _adds_a_span(entry, held)):
            yield held
            held = []
        if one_span:
            held.append(entry)
        else:
            yield [entry]
    if held:
        yield held


def _by_sentence(entries: Iterable[Entry], source: Source) -> Iterator[list[Entry]]:
    """An annotation tool's records of one text may be anywhere in the file, so from the first on, all are held."""
    held: dict[object, list[Entry]] = {}
    for group in _adjacent(entries, source):
        entry, answer = group[0], group[0].answer
        if answer is None or source.role == "text" or (answer.annotator and _marks_one_span(entry, source)):
            if held:
                held[len(held)] = group
            else:
                yield group
        elif answer.annotator is None:
            message = "a record that was skipped, rejected or never annotated is left out"
            source.notes.add("not-annotated", entry.origin, message)
        else:
            held.setdefault((answer.task, str(entry.content)), []).append(entry)
    yield from held.values()


def read_entries(entries: Iterable[Entry], source: Source) -> Iterator[Sentence | Tagged]:
    merger = Merger(source)
    for group in _by_sentence(entries, source):
        first = group[0]
        with source.row([first.content]):
            if _marks_one_span(first, source):
                yield _read_marked(group, source)
            elif len(group) == 1:
                yield _read(first, source)
            else:
                items = each_of(lambda entry: _read(entry, source), group)
                yield merger.merge([entry.answer for entry in group if entry.answer], items, first.origin)
    merger.note_agreement()

"""A table's row or a JSON record, with its fields recognised, as a sentence."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from spanflow.corpus.formats.annotations import read_extent, read_label
from spanflow.corpus.formats.cells import parse_list, parse_tags, parse_words
from spanflow.corpus.formats.fields import Fields, plain_name
from spanflow.corpus.groups import parse_grouped, read_pair
from spanflow.corpus.limits import MAX_SENTENCE_PHRASES, check_sentence_words
from spanflow.corpus.notes import quote
from spanflow.corpus.offsets import UNTYPED, Extent, with_extents, with_phrases
from spanflow.corpus.schemes import Tagged
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source
from spanflow.corpus.tags import is_tag, tag_number
from spanflow.corpus.words import locate_words, sentence_from_text
from spanflow.errors import InputError, Origin

_PRESENT = {"1", "yes", "y", "true", "हाँ", "हां"}
_ABSENT = re.compile(
    r"0|no?|o|false|none|negative|नहीं|शाब्दिक|literal.*|(?:non|not|no)(?:an?)?(?:slang|idiom|figurative|informal|mwe).*"
)


def says_no(value: object) -> bool:
    """Whether a label beside a phrase says that the sentence does not use it as a span."""
    return bool(_ABSENT.fullmatch(_flag(value)))


def _flag(value: object) -> str:
    return plain_name(str(value).removesuffix(".0"))


class Entry(NamedTuple):
    """The values of one row or record by field. `phrase` is a list, with a value for each such column."""

    values: dict[str, Any]
    origin: Origin

    @classmethod
    def pick(cls, cells: Sequence[Any], fields: Fields, origin: Origin) -> "Entry":
        values = {field: cells[indices[0]] for field, indices in fields.items()}
        if "phrase" in fields:
            values["phrase"] = [cells[index] for index in fields["phrase"]]
        return cls(values, origin)

    def string(self, field: str) -> str | None:
        value = self.values.get(field)
        if value is not None and not isinstance(value, str):
            raise InputError(f"the {field} should be a string, but is {quote(value)}", self.origin)
        return value

    @property
    def text(self) -> str | None:
        return self.string("input" if "input" in self.values else "text")


def sentence_from_words(words: Sequence[str], text: str | None, origin: Origin, source: Source) -> Sentence:
    """An unlabelled sentence of these words, within the file's own text if it has one that fits them."""
    check_sentence_words(len(words), origin)
    joined = Sentence.from_words(words, origin=origin)
    if text is None or text == joined.text:
        return joined
    if (offsets := locate_words(words, text)) is None:
        source.notes.add("text-differs", origin, "the text is not made of the listed words; the words are kept")
        return joined
    return Sentence(text, offsets, joined.tags, origin)


def _word(value: Any, origin: Origin, source: Source) -> str:
    if isinstance(value, dict):
        value = value.get("text")
    if isinstance(value, int | float) and not isinstance(value, bool) and value == value:
        source.notes.add("number-as-word", origin, f"the word {value} was saved as a number, maybe not as it was typed")
        return str(value)
    if not isinstance(value, str) or not value:
        raise InputError(f"{quote(value)} is no word. Note that pandas saves words such as NA and null so", origin)
    return value


def _unlabelled(entry: Entry, source: Source) -> Sentence:
    words, text, origin = entry.values.get("words"), entry.text, entry.origin
    if words == "" and text is not None:
        words = None
    if isinstance(words, str):
        listed = parse_words(words, entry.values.get("tags"), origin)
        if listed is None and text is None:
            return sentence_from_text(words, origin, already_split=True)
        words = words.split() if listed is None else listed
    if words is not None:
        if not isinstance(words, list):
            raise InputError(f"the words should be a list or a string, but are {quote(words)}", origin)
        return sentence_from_words([_word(word, origin, source) for word in words], text, origin, source)
    if text is None:
        raise InputError("this record has neither text nor words", origin)
    return sentence_from_text(text, origin, already_split=source.options.already_split or "input" in entry.values)


def _labels(entry: Entry, field: str) -> list[Any] | None:
    value = entry.values.get(field)
    if isinstance(value, str):
        return parse_tags(value, entry.origin)
    if value is not None and not isinstance(value, list):
        raise InputError(
            f"the {field} should be a list, but are {quote(value)}. A label for the whole sentence marks no span",
            entry.origin,
        )
    return value


def _are_tags(labels: list[Any] | None) -> bool:
    return bool(labels) and not isinstance(labels[0], list | tuple | dict)  # type: ignore[index]


def _fit_to_tags(sentence: Sentence, entry: Entry, count: int) -> Sentence:
    """Text with a tag for each word is split at white space if that gives as many words, else as raw text."""
    if entry.values.get("words") not in (None, ""):
        return sentence
    spaced = sentence_from_text(sentence.text, entry.origin, already_split=True)
    return sentence if len(sentence) == count != len(spaced) else spaced


def _with_tags(sentence: Sentence, tags: list[Any], entry: Entry, source: Source) -> Tagged:
    if len(tags) != len(sentence):
        counts = [
            f"{count} {noun}{'s' * (count != 1)}" for count, noun in ((len(sentence), "word"), (len(tags), "tag"))
        ]
        advice = "Each word needs exactly one tag"
        if len(tags) == 1 and not is_tag(str(tags[0])):
            advice += "; a label for the whole sentence marks no span, and a column of phrases needs --phrase-column"
        raise InputError(f"{counts[0]} but {counts[1]}. {advice}", entry.origin)
    tagged = Tagged.read(sentence, tags, [entry.origin] * len(tags), source)
    if isinstance(spans := entry.values.get("spans"), list) and entry.text is not None:
        starts = [span.get("start") if isinstance(span, dict) else None for span in spans]
        opening = [start for (start, _), tag in zip(sentence.offsets, tagged.tags, strict=True) if tag[0] in "BSU"]
        if None not in starts and starts != opening:
            source.notes.add("spans-differ", entry.origin, "the record's spans don't match its tags; the tags are read")
    return tagged


def _phrase_label(entry: Entry, source: Source) -> str | None:
    """A phrase's type. None where a yes-or-no column says that the sentence does not use it as a span."""
    label = UNTYPED
    for value in (entry.values.get("tags"), entry.values.get("type")):
        if value is not None and says_no(value):
            return None
        if value not in (None, "") and _flag(value) not in _PRESENT:
            label = read_label(value, entry.origin, source)
    return label


def _phrases(entry: Entry, source: Source) -> list[tuple[str, str]]:
    cells: list[Any] = []
    for cell in entry.values.get("phrase", ()):
        listed = parse_list(cell, entry.origin) if isinstance(cell, str) else cell
        cells += listed if isinstance(listed, list) else [cell]
    if odd := [cell for cell in cells if cell is not None and not isinstance(cell, str)]:
        raise InputError(f"a phrase should be a string, but is {quote(odd[0])}", entry.origin)
    phrases = [cell for cell in cells if cell and cell.strip()]
    if not phrases:
        return []
    if (label := _phrase_label(entry, source)) is None:
        source.notes.add("literal-phrase", entry.origin, "the row's label says no, so its phrase is not tagged")
        return []
    return [(phrase, label) for phrase in phrases]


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


def _marks_one_span(entry: Entry) -> bool:
    values = entry.values
    if "grouped" in values or "spans" in values or not ("phrase" in values or {"start", "end"} <= values.keys()):
        return False
    # Beside a phrase, a column called label is as likely to hold the phrase's type as a tag for each word.
    return not ("words" in values and "tags" in values) and _tag_count(entry) < 2


def _read_marked(entries: Sequence[Entry], source: Source) -> Sentence:
    first = entries[0]
    sentence = _unlabelled(first, source)
    if len(entries) > 1:
        source.notes.add("merged-rows", first.origin, "rows that mark different spans of one sentence are merged")
    if source.role == "text":
        return sentence
    if all({"start", "end"} <= entry.values.keys() for entry in entries):
        return with_extents(sentence, [each for row in entries for each in _extents(row, source)], first.origin, source)
    return with_phrases(sentence, [each for row in entries for each in _phrases(row, source)], first.origin, source)


def _read(entry: Entry, source: Source) -> Sentence | Tagged:
    origin = entry.origin
    if "grouped" in entry.values:
        grouped = entry.string("grouped") or ""
        if entry.text is None:
            return parse_grouped(grouped, origin, strict=source.role in ("gold", "optional"))
        return read_pair(entry.text, grouped, origin, source)
    sentence = _unlabelled(entry, source)
    if source.role == "text":
        count = _tag_count(entry)
        return _fit_to_tags(sentence, entry, count) if count > 1 else sentence
    tags = _labels(entry, "tags")
    alone = "tags" in entry.values and "spans" not in entry.values
    if _are_tags(tags) or (alone and not tags and "words" in entry.values):
        return _with_tags(_fit_to_tags(sentence, entry, len(tags or ())), tags or [], entry, source)
    spans = tags or _labels(entry, "spans") or []
    if spans and sentence.text != entry.text:
        raise InputError("offsets need the text that they count in, and this record has none that fits", origin)
    if alone and len(sentence) and entry.values["tags"] in (None, ""):
        source.notes.add("empty-labels", origin, "the labels are left blank, so every word is tagged O")
    return with_extents(sentence, [read_extent(span, origin, source) for span in spans], origin, source)


def _mark(entry: Entry) -> list[Any]:
    return [entry.values.get(field) for field in ("phrase", "start", "end")]


def _adds_a_span(entry: Entry, held: Sequence[Entry]) -> bool:
    if entry.text is None or entry.text != held[0].text or _mark(entry) in map(_mark, held):
        return False
    return len(held) <= MAX_SENTENCE_PHRASES


def read_entries(entries: Iterable[Entry], source: Source) -> Iterator[Sentence | Tagged]:
    """A sentence for each entry; but where an entry holds one span, a sentence with several takes several."""
    held: list[Entry] = []
    for entry in entries:
        one_span = _marks_one_span(entry)
        if held and not (one_span and _adds_a_span(entry, held)):
            yield _read_marked(held, source)
            held = []
        if one_span:
            held.append(entry)
        else:
            yield _read(entry, source)
    if held:
        yield _read_marked(held, source)

"""The values of a table's row or a JSON record, and the words that they hold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, get_args

from spanflow.corpus.formats.adjudication import Answer, answer_in
from spanflow.corpus.formats.annotation_tools import check_not_address
from spanflow.corpus.formats.cells import parse_words
from spanflow.corpus.formats.fields import CONTENT, UNIT, Fields, is_other_layer
from spanflow.corpus.kept import Kept
from spanflow.corpus.limits import check_sentence_words
from spanflow.corpus.notes import quote
from spanflow.corpus.offsets import counts_words
from spanflow.corpus.provenance import ACCEPT, MARK
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source
from spanflow.corpus.words import locate_words
from spanflow.errors import Origin, RowError
from spanflow.settings.reading import Offsets

BAD_VALUE = "bad value"


class Labels(NamedTuple):
    """The value of a column that may hold tags or offsets. `field` is which of the two its name suggests."""

    name: str
    field: str
    value: Any


class Entry(NamedTuple):
    """The values of one row or record by field. `phrase` and `layers` are lists, with a value for each column."""

    values: dict[str, Any]
    origin: Origin
    labels: Sequence[Labels] = ()
    answer: Answer | None = None
    fault: RowError | None = None
    """It is raised once the row's sentence is known, so that all of that sentence can be left out."""
    kept: Kept | None = None
    given: Mapping[str, Any] = {}
    """The whole row or record, by name."""
    unit: Offsets | None = None
    """What the record says that its offsets count."""

    @classmethod
    def pick(
        cls, cells: Sequence[Any], fields: Fields, origin: Origin, names: Sequence[str], given: Mapping[str, Any]
    ) -> "Entry":
        values = {field: cells[indices[0]] for field, indices in fields.items()}
        values |= {field: [cells[index] for index in fields[field]] for field in fields.keys() & {"phrase", "layers"}}
        labels = [
            Labels(names[index], field, cells[index])
            for field in ("tags", "spans")
            for rank, index in enumerate(fields.get(field, ()))
            if not (rank and is_other_layer(names[index]))
        ]
        record = {name.lower().replace(" ", "_"): cell for name, cell in zip(names, cells, strict=False)}
        values |= {name: record.get(name) for name in (MARK, ACCEPT) if MARK in record}
        unit = record.get(UNIT) if record.get(UNIT) in get_args(Offsets) else None
        return cls(values, origin, labels, answer_in(record), given=given, unit=unit)

    def string(self, field: str) -> str | None:
        value = self.values.get(field)
        if value is not None and not isinstance(value, str):
            raise RowError(f"the {field} should be a string, but is {quote(value)}", self.origin, BAD_VALUE)
        return value

    @property
    def text(self) -> str | None:
        return self.string("input" if "input" in self.values else "text")

    @property
    def content(self) -> Any:
        """The sentence in whichever form the entry has it, unchecked."""
        return next((self.values[field] for field in CONTENT if self.values.get(field)), "")


def sentence_from_words(words: Sequence[str], text: str | None, origin: Origin, source: Source) -> Sentence:
    """An unlabelled sentence of these words, within the file's own text if it has one that fits them."""
    check_sentence_words(len(words), origin)
    joined = Sentence.from_words(words, origin=origin)
    if text is None or text == joined.text:
        return joined
    if (offsets := locate_words(words, text)) is None:
        source.notes.add("text-differs", origin, "the text is not made of the listed words; the words are kept")
        return joined
    return replace(joined, text=text, offsets=offsets)


def _word(value: Any, text: str | None, origin: Origin, source: Source) -> str:
    match value:
        case {"text": word}:
            value = word
        case {"start": int() as start, "end": int() as end} if text:  # spaCy
            value = text[start:end] or None
    if isinstance(value, int | float) and not isinstance(value, bool) and value == value:
        source.notes.add("number-as-word", origin, f"the word {value} was saved as a number, maybe not as it was typed")
        return str(value)
    if not isinstance(value, str):
        message = f"{quote(value)} is no word. Note that pandas saves words such as NA and null so"
        raise RowError(message, origin, "missing word")
    return value or " "  # what splitting at each space leaves of two


def unlabelled(entry: Entry, source: Source) -> Sentence:
    words, text, origin = entry.values.get("words"), entry.text, entry.origin
    if entry.answer:
        check_not_address(text, origin)
    if words == "" and text is not None:
        words = None
    if isinstance(words, str):
        listed = parse_words(words, entry.values.get("tags"), origin)
        if listed is None and text is None:
            return source.sentence(words, origin, already_split=True)
        words = words.split() if listed is None else listed
    if words is not None:
        if not isinstance(words, list):
            raise RowError(f"the words should be a list or a string, but are {quote(words)}", origin, BAD_VALUE)
        return sentence_from_words([_word(word, text, origin, source) for word in words], text, origin, source)
    if text is None:
        raise RowError("this record has neither text nor words", origin, BAD_VALUE)
    return source.sentence(text, origin, already_split="input" in entry.values or counts_words(source))

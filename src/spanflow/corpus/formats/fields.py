"""What the columns of a table, or the keys of a JSON record, are called."""

import re
from collections.abc import Sequence
from functools import lru_cache

import regex

from spanflow.corpus.kept import own_columns
from spanflow.corpus.notes import quote
from spanflow.corpus.provenance import ACCEPT, MARK
from spanflow.corpus.source import Source
from spanflow.errors import InputError, Origin
from spanflow.settings.reading import ReadOptions

# Where a file has several names of one field, the earliest here wins.
_NAMES = {
    "input": "inputsentence input inputtext inputsentences",
    "text": "text sentence sentences hindisentence sentencetext rawtext content tweet utterance example data "
    "hindi examplesentence hinditext post वाक्य वाक्यप्रयोग वाक्यमेंप्रयोग उदाहरणवाक्य हिंदीवाक्य हिन्दीवाक्य उदाहरण प्रयोग "
    "पाठ टेक्स्ट ट्वीट vakya vakyaprayog tweettext commenttext posttext वाक्यउदाहरण प्रयोगवाक्य",
    "grouped": "outputsentence groupedsentence groupedoutput grouped output outputtext outputsentences wordgroups",
    "words": "words tokens word token form शब्द",
    "tags": "tags nertags biotags iobtags labels tag nertag biotag iobtag label ner bio iob nerlabels biolabels "
    "slangtags chunktags chunktag chunk टैग लेबल",
    "layers": "nestednertags nestedtags nestedner nestedlabels innernertags innertags innerlabels",
    "spans": "spans entities ents annotations toxicspans indexspans charindices",
    "phrase": "phrase phrases slangphrase slangphrases slangterm slangword slangwords slangspan idiom idioms "
    "expression slang span hindiidiom मुहावरा मुहावरे मुहाविरा वाक्यांश लोकोक्ति कहावत मुहावरालोकोक्ति पदबंध अभिव्यक्ति स्लैंग "
    "स्लैंगशब्द अपशब्द गाली muhavara muhavra muhawara",
    "type": "type spantype phrasetype category isslang isidiom प्रकार श्रेणी",
    "start": "start startoffset startchar charstart spanstart begin",
    "end": "end endoffset endchar charend spanend",
    "parts": "parts",
    "id": "sentenceid sentid sentence# sent# sentenceno sentno sentencenumber sentencenum sentenceidx sentenceindex "
    "sentidx sid sent वाक्यसंख्या वाक्यक्रमांक",
    "document": "docid documentid doc document",
    "number": "id wordid tokenid index idx no sno srno # unnamed0 क्रम क्रमांक क्रमसंख्या क्रसं क्रमसं",
}
_FIELDS = {name: (field, rank) for field, names in _NAMES.items() for rank, name in enumerate(names.split())}
_OPTIONS = {
    "words": "word_column",
    "tags": "tag_column",
    "text": "text_column",
    "grouped": "grouped_column",
    "phrase": "phrase_column",
    "id": "id_column",
}
_DECORATION = regex.compile(r"[^\p{L}\p{M}\p{N}#]+")
_IN_HINDI = re.compile(r"\((?:in )?(?:hindi|हिंदी|हिन्दी)(?: में)?\)", re.IGNORECASE)
_NUMBERED = re.compile(r"(phrase|idiom|slang|expression|span)[0-9]+")

UNIT = "spanflow_offsets"
"""The key of a record that says what its offsets count, as `--offsets` does."""
GAPS = "spanflow_gaps"
"""The key of a suggestion that lists its spans with a gap, for a tool that can't show one."""
CONTENT = ("input", "text", "words", "grouped")
LABELS = ("grouped", "tags", "spans", "phrase", "start")
NAME_THEM = (
    "Name the columns with --word-column and --tag-column, or --text-column and one of --tag-column, "
    "--phrase-column and --grouped-column"
)

Fields = dict[str, list[int]]
"""The columns that could be each field, the likeliest first."""


def plain_name(name: str) -> str:
    return _DECORATION.sub("", name[:200]).casefold()


def _tag_columns(options: ReadOptions) -> list[int | str]:
    """`--tag-column 2,3` names several."""
    names = [] if options.tag_column is None else re.split(r"(?<=.),(?=\S)", str(options.tag_column))
    return [int(name) if re.fullmatch("-?[1-9][0-9]{0,8}", name) else name for name in names]


def named_columns(options: ReadOptions) -> dict[str, int | str]:
    named = {field: column for field, key in _OPTIONS.items() if (column := getattr(options, key)) is not None}
    return named | {"tags": _tag_columns(options)[0]} if "tags" in named else named


def _known_name(name: str) -> str:
    """A name in two languages, as in `वाक्य (Sentence)`, counts as its first if both mean the same."""
    name = _IN_HINDI.sub("", name[:200])
    parts = [plain_name(part) for part in re.split(r"[(/]", name)]
    fields = {_FIELDS[part][0] if part in _FIELDS else None for part in parts}
    return parts[0] if len(fields) == 1 and None not in fields else _NUMBERED.sub(r"\1", plain_name(name))


@lru_cache(maxsize=256)
def recognise(names: tuple[str, ...]) -> Fields:
    plain = list(map(_known_name, names))
    fields: Fields = {}
    for (field, _), index in sorted((_FIELDS[name], index) for index, name in enumerate(plain) if name in _FIELDS):
        fields.setdefault(field, []).append(index)
    return fields


def is_other_layer(name: str) -> bool:
    """Whether a column beside other tags is about something else, and so need not agree with them."""
    return plain_name(name).startswith("chunk")


def find_column(column: int | str, names: Sequence[str]) -> int | None:
    if isinstance(column, int):
        return (column - 1 if column > 0 else len(names) + column) if abs(column) <= len(names) else None
    if column in names:
        return names.index(column)
    plain = plain_name(column)
    return next((index for index, name in enumerate(names) if plain and plain_name(name) == plain), None)


def missing_column(field: str, column: int | str, names: Sequence[str], origin: Origin) -> InputError:
    flag = "--" + _OPTIONS[field].replace("_", "-")
    there = listing(names) if any(names) else f"{len(names)}, with no header"
    return InputError(f"{flag} is {column!r}, but there is no such column. There are {there}", origin)


def listing(names: Sequence[str]) -> str:
    return ", ".join(map(quote, names[:12])) + (", …" if len(names) > 12 else "")


def names_to_read(names: Sequence[str], source: Source, origin: Origin) -> Sequence[str]:
    """In the output of `tag`, its input's columns are left blank, lest their labels be taken for the model's.

    Naming one of them has all of them read, except in predictions: there the name is meant for the gold file.
    """
    if not (own := own_columns(tuple(names))) or len(own) == len(names):
        return names
    named = [column for column in named_columns(source.options).values() if column not in own]
    if named and source.role != "predicted":
        return names
    known = recognise(tuple(names))
    unread = [names[index] for field in LABELS for index in known.get(field, ()) if names[index] not in own]
    if ignored := named or (unread if source.role in ("gold", "optional") else []):
        message = f"as in the output of tag, only {listing(own)} are read, and {quote(ignored[0])} is not"
        source.notes.add("kept-column", origin, message)
    ids = {index for field in ("id", "document", "number") for index in known.get(field, ())}
    wanted = (*own, ACCEPT, MARK) if MARK in names else own
    return [name if name in wanted or index in ids else "" for index, name in enumerate(names)]


def choose_fields(names: Sequence[str], source: Source, origin: Origin, guessed: Fields | None = None) -> Fields:
    """The recognised columns, overruled by those that the options name."""
    chosen: Fields = {}
    own = own_columns(tuple(names)) if source.role == "predicted" else ()
    for field, column in named_columns(source.options).items():
        if own and column not in own:
            continue
        if (index := find_column(column, names)) is not None:
            chosen[field] = [index]
        elif source.role != "text" or field in ("words", "text"):
            raise missing_column(field, column, names, origin)
    for column in _tag_columns(source.options)[1:] if "tags" in chosen and source.role != "text" else ():
        if (index := find_column(column, names)) is None:
            raise missing_column("tags", column, names, origin)
        chosen.setdefault("layers", []).append(index)
    used = {index for indices in chosen.values() for index in indices}
    overruled = set(chosen)
    if overruled & set(LABELS):
        overruled |= {*LABELS, "layers"} - ({"tags"} if "phrase" in chosen else set())
    known = recognise(tuple(names)) if guessed is None else guessed
    if "text" in chosen:
        overruled |= {"input"} | ({"words"} - set(chosen))
        if chosen["text"][0] in known.get("input", ()):
            chosen["input"] = chosen.pop("text")
    for field, indices in known.items():
        if field not in overruled and (free := [index for index in indices if index not in used]):
            chosen[field] = free
    return chosen


def sentence_column(fields: Fields) -> int:
    return next(fields[field][0] for field in CONTENT if field in fields)


def check_fields(fields: Fields, names: Sequence[str], source: Source, origin: Origin) -> None:
    """Refuse columns that hold no sentence or no labels, and say when one of several had to be picked."""
    if not any(field in fields for field in CONTENT):
        raise InputError(f"none of {listing(names)} is known to hold the sentence. {NAME_THEM}", origin)
    if source.role == "text":
        rivals = ["text", "input", "words"]
    else:
        rivals = ["text", "input", "words", "grouped", "tags", "spans"]
        if not any(field in fields for field in LABELS):
            cause = f"none of {listing(names)} is known to hold labels. {NAME_THEM}"
            if sum(map(bool, names)) > sum(map(len, fields.values())) or "type" in fields:
                raise InputError(cause, origin)
            source.without_labels(cause, origin)
    for field in rivals:
        if len(fields.get(field, ())) > 1:
            first, second = (names[index] for index in fields[field][:2])
            if plain_name(first) == plain_name(second):
                raise InputError(f"two columns are called {quote(first)}. Rename one, or give it by number", origin)
            if field not in ("tags", "spans") or is_other_layer(second):
                source.notes.add(f"several-{field}", origin, f"{quote(first)} is read, and {quote(second)} is not")

"""What a file says of a sentence's id and of who labelled it. A model's labels are weak until a person checks them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from spanflow.cache import cache_folder
from spanflow.corpus.kept import is_null
from spanflow.corpus.normalise import labelling, sentence_key
from spanflow.corpus.notes import quote
from spanflow.corpus.prediction import Prediction
from spanflow.corpus.sentence import Provenance, Sentence
from spanflow.errors import InputError, Origin, RowError
from spanflow.files import digest, sha256_of, write_text
from spanflow.migrations import Stored
from spanflow.settings.reading import ReadOptions

ACCEPT = "accept"
ID, LABELLED_BY = "id", "labelled_by"
"""The keys, columns or comments that `marks_of` may give."""
MARK = "spanflow_suggestion"
"""The key or column of a suggestion that holds `mark_of` its spans."""
UNCHECKED, REJECTED = "unchecked-suggestion", "rejected-suggestion"
"""The rules of the notes that count the suggestions left out."""

_MARK = re.compile(r"v([0-9]{1,6})-[0-9a-f]{10}")
_ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "1", "ok", "accept", "accepted", "✓", "✔", "हाँ", "हां", "haan"), True),
    **dict.fromkeys(("no", "n", "false", "0", "skip", "reject", "rejected", "नहीं", "नही", "nahi"), False),
}
_NAMES = {
    ID: ("postid", "tweetid", "commentid", "messageid", "sentenceid", "sentid", "sourcesentid", "idstr", "id"),
    "annotator": ("annotator", "annotatorid", "labeller", "labeler"),
    LABELLED_BY: ("labelledby", "labeledby"),
    ACCEPT: (ACCEPT,),
    "suggestion": ("spanflowsuggestion",),
}


def mark_of(sentence: Sentence) -> str:
    """A hash of the spans, by which a correction shows."""
    spans = sorted((place, phrase, label.casefold()) for place, phrase, label in labelling(sentence))
    return f"v{Stored.SUGGESTION.version}-{digest(spans)[:10]}"


def differs_from_mark(sentence: Sentence, mark: object) -> bool:
    """False too if the mark is lost, since nothing then shows that a person has been at work."""
    found = _MARK.fullmatch(str(mark).strip())
    if found:
        Stored.SUGGESTION.check(int(found[1]), sentence.origin)
    return found is not None and found[0] != mark_of(sentence)


def yes_or_no(value: Any, origin: Origin | None) -> bool | None:
    """What a person wrote under `accept`. None if it is empty."""
    if not (text := _text(value).rstrip(".\ufe0f").casefold()):
        return None
    if text not in _ANSWERS:
        raise RowError(f"{ACCEPT} is {quote(value)}. Write yes or no, or leave it empty", origin, "neither yes nor no")
    return _ANSWERS[text]


def is_weak(sentence: Sentence) -> bool:
    """Whether a model or a list gave its labels, and no person has accepted them."""
    return isinstance(sentence, Prediction) or (sentence.provenance is not None and sentence.provenance.weak)


def derived_id(sentence: Sentence) -> str:
    """The id of a sentence that has none of the user's. Its copies share it."""
    return sentence_key(sentence)[:12]


def marks_of(sentence: Sentence) -> dict[str, str]:
    """What a file must say beside the sentence, whose spans are as they will be written."""
    known = sentence.provenance or Provenance()
    marks = {ID: known.id} if known.id and not sentence.kept else {}  # a row that is kept has its own
    if is_weak(sentence):
        marks[LABELLED_BY] = f"{(known.weak and known.labeller) or 'model'} {mark_of(sentence)}"
    return marks


def with_marks(sentence: Sentence, given: Mapping[str, Any], options: ReadOptions) -> Sentence:
    """The labelled sentence with the id and labeller that its row, record or comments give."""
    names = _recognised(tuple(given), options.id_column)
    values = {field: text for field, name in names.items() if (text := _text(given[name]))}
    if isinstance(columns := given.get("input_columns"), dict):  # of a suggestion that a tool has numbered anew
        values[ID] = _text(columns.get(_recognised(tuple(columns), None).get(ID, "")))
    changes: dict[str, Any] = {ID: values.get(ID), "labeller": values.get("annotator")}
    name, _, mark = values.get(LABELLED_BY, "").rpartition(" ")
    if not _MARK.fullmatch(mark):
        changes["labeller"] = values.get(LABELLED_BY, changes["labeller"])
    elif "suggestion" not in names and "annotation_id" not in given:
        answer = yes_or_no(values.get(ACCEPT), sentence.origin)
        if not (options.accept_unchanged or differs_from_mark(sentence, mark) if answer is None else answer):
            changes |= {"weak": True, "labeller": name}
    changes = {field: value for field, value in changes.items() if value}
    return sentence.with_provenance(**changes) if changes else sentence


def _text(value: Any) -> str:
    """A spreadsheet or pandas may have made a whole number a fraction."""
    if isinstance(value, list | dict) or is_null(value):
        return ""
    return re.sub(r"^([0-9]+)\.0$", r"\1", " ".join(str(value).split()))


@lru_cache(maxsize=256)
def _recognised(names: tuple[str, ...], id_column: str | int | None) -> dict[str, str]:
    plain = {re.sub(r"[\W_]+", "", str(name).casefold()): name for name in reversed(names)}
    found: dict[str, str] = {
        field: plain[each] for field, known in _NAMES.items() for each in reversed(known) if each in plain
    }
    if isinstance(id_column, int) and abs(id_column) <= len(names):
        found[ID] = names[id_column - (id_column > 0)]
    for name in names if isinstance(id_column, str) else ():
        if str(name).strip().casefold() == str(id_column).strip().casefold():
            found[ID] = name
    return found


def _note_of(sha256: str) -> Path:
    return cache_folder() / "model-output" / sha256[:32]


def note_model_output(sha256: str) -> None:
    """Remember by its hash a file of a model's spans whose format has no room for a mark."""
    with suppress(OSError):
        write_text(_note_of(sha256), "")


def is_unmarked_output(has_scores: bool, path: Path | None, options: ReadOptions) -> bool:
    """Whether a file holds a model's spans without saying so: it has scores, or is unchanged since it was noted."""
    is_noted = path is not None and path.is_file() and _note_of(sha256_of(path)).is_file()
    return not options.accept_unchanged and (is_noted or (has_scores and options.tag_column is None))


def refuse_weak(sentences: Sequence[Sentence], as_weak: str) -> None:
    """Only people make gold. `as_weak` says how to take the labels as they are."""
    filled = list(filter(None, sentences))
    if weak := list(filter(is_weak, filled)):
        some = f"{len(weak):,} of {len(filled):,} sentences" if len(weak) < len(filled) else "these sentences"
        skip = " `add --skip-bad-rows` leaves the unchecked ones out." * (len(weak) < len(filled))
        raise InputError(
            f"a model or a list labelled {some}, and nothing shows that a person has checked them. To train on them "
            f"as they are, {as_weak}. To make them gold, correct each row or write yes in a column called {ACCEPT}; "
            f"if you have checked them all, pass --accept-unchanged.{skip}",
            weak[0].origin,
        )

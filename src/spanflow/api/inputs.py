"""What Python users pass: labelled data as files or records, and settings as plain values."""

import json
import tempfile
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from spanflow.corpus.reading import read_corpora, read_corpus
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.words import WORD_RULES
from spanflow.errors import InputError
from spanflow.settings.base import Settings
from spanflow.settings.problems import SettingError, typed
from spanflow.settings.reading import ReadOptions

Labelled = str | PathLike[str] | Iterable[str | PathLike[str]] | Iterable[Mapping[str, Any]] | Iterable[Sentence]
"""A corpus file, several of them, records with the keys that a line of JSON Lines may have, or sentences."""
Reading = ReadOptions | Mapping[str, Any] | None
S = TypeVar("S", bound=Settings)


def settings_of(model: type[S], values: Any, *under: str) -> S:
    try:
        return typed(model, values, under)
    except SettingError as error:
        raise InputError(str(error)) from None


def sentences_of(data: Labelled, name: str, read: Reading, word_rules: int = WORD_RULES) -> list[Sentence]:
    """Messages call the records `name`, and count them from 1."""
    options = settings_of(ReadOptions, read or {}, "read")
    if hasattr(data, "columns"):
        raise InputError(f'{name} is a table; give its rows, as with {name}.to_dict("records")')
    items: list[Any] = list(data) if isinstance(data, Iterable) and not isinstance(data, str | Mapping) else [data]
    if not items:
        raise InputError(f"{name} is empty")
    if all(isinstance(each, Sentence) for each in items):
        return items
    if all(isinstance(each, str | PathLike) for each in items):
        corpora = read_corpora([Path(each).expanduser() for each in items], options, word_rules=word_rules)
        return [sentence for corpus in corpora for sentence in corpus.sentences]
    if not all(isinstance(each, Mapping) for each in items):
        raise InputError(f'{name} must be a file, or a list of records such as {{"sentence": ..., "phrase": ...}}')
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "records.jsonl"
        path.write_text("".join(json.dumps(dict(each), default=_plain) + "\n" for each in items))
        return read_corpus(path, options, name=name, word_rules=word_rules).sentences


def _plain(value: Any) -> Any:
    """numpy's arrays and numbers become Python's; anything else, such as a date beside the text, becomes a string."""
    return value.tolist() if hasattr(value, "tolist") else str(value)

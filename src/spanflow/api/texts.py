"""What Python users pass as unlabelled text."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from os import PathLike
from pathlib import Path
from typing import Any

from spanflow.api.inputs import Reading, as_json, settings_of
from spanflow.corpus.kept import is_null
from spanflow.corpus.reading import stream_batches
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.words import WORD_RULES
from spanflow.errors import InputError
from spanflow.settings.reading import ReadOptions

Texts = str | PathLike[str] | Iterable[str | PathLike[str] | Sequence[str] | Mapping[str, Any] | Sentence]
"""A file, or any number of strings, lists of words, records, sentences and paths. Only a string alone names a file."""


def texts_of(data: Texts, name: str, read: Reading, word_rules: int = WORD_RULES) -> Iterator[Sentence]:
    """A sentence for each text, as it is read. Rows and records keep their keys. Messages call the texts `name`."""
    options = settings_of(ReadOptions, read or {}, "read")
    if hasattr(data, "columns"):
        raise InputError(f'{name} is a table; give one of its columns, or its rows with {name}.to_dict("records")')
    if isinstance(data, bytes) or not isinstance(data, Iterable | PathLike):
        raise InputError(f"{name} is of type {type(data).__name__}; give a file, or a list of strings or records")
    source = Path(data) if isinstance(data, str) else data
    items: Iterable[Any] = [source] if isinstance(source, PathLike | Mapping) else source
    for (is_path, is_sentence), alike in groupby(items, _kind):
        if is_sentence:
            yield from alike
        elif is_path:
            for path in alike:
                yield from chain.from_iterable(stream_batches(Path(path).expanduser(), options, word_rules=word_rules))
        else:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / "records.jsonl"
                with path.open("w") as file:
                    file.writelines(as_json(_record(each, name)) + "\n" for each in alike)
                as_written = options.model_copy(update={"format": None, "encoding": "utf-8"})
                yield from chain.from_iterable(stream_batches(path, as_written, name=name, word_rules=word_rules))


def _kind(item: object) -> tuple[bool, bool]:
    return isinstance(item, PathLike), isinstance(item, Sentence)


def _record(item: object, name: str) -> dict[str, Any]:
    if isinstance(item, Mapping):
        return dict(item)
    if isinstance(item, list | tuple):
        return {"words": item}
    if isinstance(item, str) or (isinstance(item, float | None) and is_null(item)):
        return {"text": item}
    raise InputError(f"{name} holds {item!r:.40}; a text is a string, a list of words or a record")

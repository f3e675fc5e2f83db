"""What Python users pass: labelled data or text, as files or records, and settings as plain values."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from spanflow.corpus.formats.fields import listing
from spanflow.corpus.formats.record_files import with_class_names
from spanflow.corpus.groups import JOIN
from spanflow.corpus.kept import distinct_names, is_null
from spanflow.corpus.reading import Corpus, Role, read_corpora, read_corpus, stream_batches
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.words import WORD_RULES
from spanflow.errors import InputError, Origin
from spanflow.settings.base import Settings
from spanflow.settings.model import Fit
from spanflow.settings.problems import SettingError, typed
from spanflow.settings.reading import ReadOptions

Labelled = str | PathLike[str] | Iterable[str | PathLike[str]] | Iterable[Mapping[str, Any]] | Iterable[Sentence]
"""A corpus file, several of them, records with the keys that a line of JSON Lines may have, or sentences.

A pandas DataFrame or Series, or a Hugging Face `Dataset`, stands for its rows, here and in `Texts`.
"""
Reading = ReadOptions | Mapping[str, Any] | None
S = TypeVar("S", bound=Settings)
Texts = str | PathLike[str] | Iterable[str | PathLike[str] | Sequence[str] | Mapping[str, Any] | Sentence]
"""A file, or any number of strings, lists of words, records, sentences and paths. Only a string alone names a file."""


def settings_of(model: type[S], values: Any, *under: str) -> S:
    try:
        return typed(model, values, under)
    except SettingError as error:
        raise InputError(str(error)) from None


def default_fit(settings: Mapping[str, Any], recipe: str = "default") -> Fit:
    """One of spanflow's own recipes, changed by nested or dotted settings."""
    from spanflow.settings.base import nest
    from spanflow.settings.built_in import TEMPLATE
    from spanflow.settings.loading import Configuration, changed_recipe

    default = Configuration.load(TEMPLATE / "params.yaml").tree["recipes"][recipe]
    own = {key: default[key] for key in default.keys() & Fit.model_fields}
    return settings_of(Fit, changed_recipe(own, [nest(settings)]))


def is_pandas(data: object) -> bool:
    """Whether it is a DataFrame or a Series. pandas is not imported to see."""
    return hasattr(data, "iloc")


def _rows_of(data: Any, name: str) -> Any:
    """A DataFrame or a Hugging Face dataset as records, and a Series as its values. Anything else is left as it is."""
    if is_pandas(data):
        plain = data.astype(object).where(data.notna(), None)
        if data.ndim == 1:
            return ["" if value is None else value for value in plain]
        names = distinct_names(list(map(str, data.columns)), data.shape[1])
        return [dict(zip(names, row, strict=True)) for row in plain.itertuples(index=False, name=None)]
    if isinstance(data, Mapping) and hasattr(data, "with_format"):
        raise InputError(f"{name} has the splits {listing(list(map(str, data)))}; give one of them")
    if hasattr(data, "with_format") and getattr(data, "features", None):
        features = data.features.to_dict()
        return (with_class_names(row, features) for row in data.with_format(None))
    if hasattr(data, "columns"):
        raise InputError(f"{name} is a table of another kind than pandas'; give its rows as a list of dicts")
    return data


def items_of(data: Any, name: str) -> list[Any]:
    """A file or a record alone is one item."""
    data = _rows_of(data, name)
    return list(data) if isinstance(data, Iterable) and not isinstance(data, str | Mapping) else [data]


def sentences_of(
    data: Labelled, name: str, read: Reading, word_rules: int = WORD_RULES, *, role: Role = "gold"
) -> list[Sentence]:
    return corpus_of(data, name, read, word_rules, role=role).sentences


def corpus_of(data: Labelled, name: str, read: Reading, word_rules: int = WORD_RULES, *, role: Role = "gold") -> Corpus:
    """Messages call the records `name`, and count them from 1."""
    options, items = settings_of(ReadOptions, read or {}, "read"), items_of(data, name)
    if not items:
        raise InputError(f"{name} is empty")
    if is_pandas(data) and all(isinstance(each, str) for each in items):  # as a table of one column is read
        key = "grouped" if any(JOIN in each for each in items) else "text"
        items = [{key: each} for each in items]
    if all(isinstance(each, Sentence) for each in items):
        placed = [
            each if each.origin else each.with_provenance(origin=Origin(name, n)) for n, each in enumerate(items, 1)
        ]
        return Corpus(placed, [], has_scores=any(span.score is not None for each in items for span in each.spans))
    if all(isinstance(each, str | PathLike) for each in items):
        corpora = read_corpora([Path(each).expanduser() for each in items], options, role, word_rules=word_rules)
        return Corpus(
            [sentence for corpus in corpora for sentence in corpus.sentences],
            [note for corpus in corpora for note in corpus.notes],
            [row for corpus in corpora for row in corpus.bad_rows],
            any(corpus.has_scores for corpus in corpora),
        )
    if not all(isinstance(each, Mapping) for each in items):
        raise InputError(f'{name} must be a file, or a list of records such as {{"sentence": ..., "phrase": ...}}')
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "records.jsonl"
        path.write_text("".join(as_json(dict(each)) + "\n" for each in items))
        options = options.model_copy(update={"format": None, "encoding": "utf-8"})
        return read_corpus(path, options, role, name=name, word_rules=word_rules)


def as_json(value: Any) -> str:
    return json.dumps(value, default=_plain)


def _plain(value: Any) -> Any:
    """numpy's arrays and numbers become Python's; anything else, such as a date beside the text, becomes a string."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def texts_of(data: Texts, name: str, read: Reading, word_rules: int = WORD_RULES) -> Iterator[Sentence]:
    """A sentence for each text, as it is read. Rows and records keep their keys. Messages call the texts `name`."""
    options = settings_of(ReadOptions, read or {}, "read")
    data = _rows_of(data, name)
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

"""Parquet and spaCy's DocBin, whose rows and documents are read as JSON records. A number stands for a line."""

import json
import zlib
from collections.abc import Iterator
from itertools import count
from typing import Any

from spanflow.corpus.formats.fields import UNIT
from spanflow.corpus.formats.jsons import read_records
from spanflow.corpus.limits import MAX_DOCUMENT_BYTES, MAX_FILE_BYTES
from spanflow.corpus.schemes import Tagged
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source
from spanflow.errors import Origin

_BATCH_ROWS = 64


def with_class_names(value: Any, feature: Any) -> Any:
    """The value with the name of each class in place of its number. `feature` is how Hugging Face describes it."""
    match feature, value:
        case {"_type": "ClassLabel", "names": list() as names}, int() if 0 <= value < len(names):
            return names[value]
        case (({"feature": inner} | [inner]), list()):
            return [with_class_names(item, inner) for item in value]
        case {"feature": inner}, dict():  # a sequence of objects is stored as an object of lists
            return with_class_names(value, inner)
        case {"_type": "ClassLabel"}, list():
            return [with_class_names(item, feature) for item in value]
        case dict(), dict():
            return {key: with_class_names(item, feature.get(key)) for key, item in value.items()}
    return value


def _rows(source: Source) -> Iterator[tuple[Any, Origin]]:
    with source.opening("Parquet file", needs="pyarrow"):
        from pyarrow import parquet

        file = parquet.ParquetFile(source.seekable(MAX_FILE_BYTES))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        source.check_unpacked(sum(group.total_byte_size for group in groups), MAX_FILE_BYTES)
        about = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
        features = None if source.options.tag_names else about.get("info", {}).get("features")
        numbers, size = count(1), 0
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            source.check_unpacked(size := size + batch.nbytes, MAX_FILE_BYTES)  # repeated values are stored once
            for row in json.loads(json.dumps(batch.to_pylist(), default=str)):
                yield with_class_names(row, features), source.at(next(numbers))


def read_parquet(source: Source) -> Iterator[Sentence | Tagged]:
    return read_records(_rows(source), source)


def _offsets(spans: Any) -> list[list[Any]]:
    return [[span.start_char, span.end_char, span.label_] for span in spans]


def _documents(source: Source) -> Iterator[tuple[Any, Origin]]:
    with source.opening("DocBin", needs="spacy"):
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab

        packed = source.seekable(MAX_DOCUMENT_BYTES).read()
        source.check_unpacked(len(zlib.decompressobj().decompress(packed, MAX_DOCUMENT_BYTES + 1)), MAX_DOCUMENT_BYTES)
        docs = list(DocBin().from_bytes(packed).get_docs(Vocab()))
    # A document leaves out what it has none of, so only the whole file shows where the labels are.
    groups = sorted({name for doc in docs for name, spans in doc.spans.items() if spans})
    has_entities = any(doc.ents for doc in docs) or not groups
    for number, doc in enumerate(docs, 1):
        record: dict[str, Any] = {"text": doc.text, "words": [token.text for token in doc]}
        if source.role != "text" and groups:
            record["spans"] = {name: _offsets(doc.spans.get(name, ())) for name in groups}
        if source.role != "text" and has_entities:
            record["ents"] = _offsets(doc.ents)
        yield record | ({} if source.role == "text" else {UNIT: "code-points"}), source.at(number)


def read_docbin(source: Source) -> Iterator[Sentence | Tagged]:
    return read_records(_documents(source), source)

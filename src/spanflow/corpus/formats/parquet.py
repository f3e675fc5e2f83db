"""Parquet, as Hugging Face datasets and pandas save it. Its rows are read as JSON records are."""

import json
from collections.abc import Iterator
from itertools import count
from typing import Any

from spanflow.corpus.formats.jsons import read_records
from spanflow.corpus.limits import MAX_FILE_BYTES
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
    """A row's number stands for its line."""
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

"""spaCy's DocBin. Each document is read as the JSON that spaCy gives for it, and its number stands for its line."""

import zlib
from collections.abc import Iterator
from typing import Any

from spanflow.corpus.formats.fields import UNIT
from spanflow.corpus.formats.jsons import read_records
from spanflow.corpus.limits import MAX_DOCUMENT_BYTES
from spanflow.corpus.schemes import Tagged
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source
from spanflow.errors import Origin


def _offsets(spans: Any) -> list[list[Any]]:
    return [[span.start_char, span.end_char, span.label_] for span in spans]


def _records(source: Source) -> Iterator[tuple[Any, Origin]]:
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
    return read_records(_records(source), source)

"""Packed files, Parquet and DocBin."""

import bz2
import gzip
import io
import json
import lzma
import zipfile

import pyarrow as pa
import pytest
from pyarrow import parquet

from spanflow.corpus.reading import stream_batches

CONLL = b"a\tB-X\nb\tO\n"


def zipped(**members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def as_parquet(rows, features=None):
    about = features and {"huggingface": json.dumps({"info": {"features": features}})}
    parquet.write_table(pa.Table.from_pylist(rows).replace_schema_metadata(about), out := io.BytesIO())
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.conll.gz", gzip.compress(CONLL)),
        ("train.GZ", gzip.compress(CONLL)),
        ("a.txt.bz2", bz2.compress(CONLL)),
        ("a.csv.xz", lzma.compress(b"text,phrase,type\na b,a,X\n")),
        ("a.zip", zipped(**{"d/": "", "d/a.conll": CONLL, "__MACOSX/d/._a.conll": "x", "d/.DS_Store": "x"})),
        ("a.zip", zipped(**{"a.parquet": as_parquet([{"tokens": ["a", "b"], "tags": ["B-X", "O"]}])})),
    ],
    ids=range(6),
)
def test_a_packed_file_is_read_as_its_contents(files, name, content):
    assert files.read(name, content) == ["a/B-X b"]
    assert files.read(name, content, "text") == ["a b"]


def test_a_packed_file_that_is_damaged_or_too_large_is_refused(files, monkeypatch):
    files.refused("a.conll.gz", gzip.compress(CONLL * 500)[:-9], None, "no readable .gz file")
    files.refused("a.zip", zipped(train=CONLL, test=CONLL), None, "holds 2 files")
    files.refused("a.conll.gz", gzip.compress(CONLL + b"c\n"), 3, "no tag")
    for name in ("a.parquet", "a.spacy"):
        files.refused(name, CONLL, None, "no readable")
    for module in ("source", "formats.record_files"):
        monkeypatch.setattr(f"spanflow.corpus.{module}.MAX_FILE_BYTES", 100_000)
    files.refused("a.conll.gz", gzip.compress(CONLL * 20_000), None, "unpacked")
    files.refused("a.parquet", as_parquet([{"text": "a" * 1000, "tags": ["O"]}] * 200), None, "unpacked")


def test_a_missing_library_is_named(files, monkeypatch):
    monkeypatch.setattr("spanflow.corpus.source.find_spec", lambda _: None)
    files.refused("a.spacy", b"", None, "pip install spacy")


@pytest.mark.parametrize("wrap", [lambda inner: {"_type": "Sequence", "feature": inner}, lambda inner: [inner]])
def test_parquet_names_its_numbered_classes(files, wrap):
    tags, types = ({"_type": "ClassLabel", "names": names} for names in (["O", "B-X"], ["Y", "X"]))
    content = as_parquet([{"tokens": ["a", "b"], "ner_tags": [1, 0]}], {"ner_tags": wrap(tags)})
    assert files.read("a.parquet", content) == ["a/B-X b"]
    rows = [{"text": "a b", "spans": {"start": [0], "end": [1], "label": [1]}}]
    content = as_parquet(rows, {"spans": {"_type": "Sequence", "feature": {"label": types}}})
    assert files.read("a.parquet", content) == ["a/B-X b"]


def test_parquet_keeps_its_columns_for_tag(files):
    path = files.write("a.parquet", as_parquet([{"id": 7, "text": None}, {"id": 8, "text": "a"}]))
    (batch,) = map(list, stream_batches(path))
    assert [(each.kept.cells["id"], each.words) for each in batch] == [(7, ()), (8, ("a",))]


def test_a_docbin_may_hold_its_spans_in_a_group(files):
    from spacy.tokens import Doc, DocBin, Span
    from spacy.vocab import Vocab

    docs = [Doc(Vocab(), ["😂", " ", "a", "b"], [True, False, True, False]), Doc(Vocab(), ["c"])]
    docs[0].spans["sc"] = [Span(docs[0], 2, 4, "X"), Span(docs[0], 3, 4, "Y")]
    assert files.spans("a.spacy", DocBin(docs=docs).to_bytes()) == ["X a b", "Y b"]
    assert [each.words for each in files.corpus.sentences] == [("😂", "a", "b"), ("c",)]

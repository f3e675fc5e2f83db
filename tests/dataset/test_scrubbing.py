"""A post leaves a file of any kind, and the other sentences read as before."""

import gzip
import io
import json
import sqlite3
import tarfile
import zipfile
from contextlib import closing

import openpyxl
import pytest

from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import Span
from spanflow.corpus.words import sentence_from_text
from spanflow.corpus.writing import WRITTEN, write_corpus
from spanflow.dataset.scrubbing import Post, StuckError, brat_without_post, scrub_database, without_post
from spanflow.settings.reading import ReadOptions

LONG, SHORT = "ज़ुबैदा ने कहा, मकान नंबर 12 वाले सब बकवास हैं!", "बकवास"
OTHERS = ["यह फ़िल्म बकवास है", "ज़ुबैदा ने कहा, मकान नंबर 127 खाली है", "चल हट यार"]


def labelled(text):
    sentence = sentence_from_text(text, None)
    return sentence.with_spans([Span((n,), "INF") for n, word in enumerate(sentence.words) if word in ("बकवास", "हट")])


def scrubbed(path, text=LONG):
    path.write_bytes(without_post(path.name, path.read_bytes(), Post([text]), [ReadOptions()]))
    return path


def words(path):
    return [each.words for each in read_corpus(path).sentences]


@pytest.mark.parametrize("post", [LONG, SHORT], ids=["long", "short"])
@pytest.mark.parametrize("format", sorted({*WRITTEN} - {"text", "grouped"}))
def test_each_format_that_is_written_loses_the_post_and_nothing_else(tmp_path, format, post):
    path, expected = tmp_path / f"a.{format}", tmp_path / f"b.{format}"
    write_corpus(map(labelled, [post, *OTHERS[:2], f"RT @x: {post}", OTHERS[2], post]), path, format)
    write_corpus(map(labelled, OTHERS), expected, format)
    assert read_corpus(scrubbed(path, post)).sentences == read_corpus(expected).sentences
    assert "वाले".encode() not in path.read_bytes()


ROWS = [(number, word) for number, text in enumerate([OTHERS[0], LONG, OTHERS[2]]) for word in labelled(text).words]
WRAPPED = LONG.replace(", ", ",\n")
TEXTS = [OTHERS[0], LONG, OTHERS[2]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.csv",
            f'\ufefftext;phrase\r\n{TEXTS[0]};बकवास\r\n"{WRAPPED}";बकवास\r\n{TEXTS[2]};\r\n',
        ),
        ("a.csv", f'text,phrase,reply_to\n{TEXTS[0]},बकवास,"{LONG}"\n"{LONG}",,\n{TEXTS[2]},,\n'),
        ("a.csv", "sentence_id,word,tag\n" + "".join(f'{number},"{word}",O\n' for number, word in ROWS)),
        ("a.jsonl", "".join(json.dumps({"text": text, "spans": []}) + "\n" for text in TEXTS)),
        ("a.json", json.dumps({"text": dict(enumerate(TEXTS)), "phrase": dict.fromkeys(range(3), "")})),
        ("a.json", json.dumps([{"data": {"text": text}, "annotations": [{"result": []}]} for text in TEXTS])),
        ("a.txt", "".join("/O ".join(labelled(text).words) + "/B-INF\n" for text in TEXTS)),
        ("a.grouped", "".join(" ".join(labelled(text).words).replace(" ", "__", 1) + "\n" for text in TEXTS)),
    ],
)
def test_files_as_users_save_them(tmp_path, name, content):
    (path := tmp_path / name).write_text(content, newline="")
    assert words(scrubbed(path)) == [labelled(text).words for text in TEXTS[::2]]
    assert "वाले" not in path.read_text()
    assert json.dumps("वाले").strip('"') not in path.read_text()


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.txt", f"{OTHERS[0]}\n{LONG}\n".encode("utf-16"), f"{OTHERS[0]}\n".encode("utf-16")),
        ("a.md", f"She wrote: {LONG} Why?".encode(), b"She wrote: [erased],! Why?"),
        ("a.html", f"<ol>\n<li>{LONG.replace('बकवास', '<mark>बकवास</mark>')}</li>\n</ol>".encode(), b"<ol>\n</ol>"),
        ("a.txt", "\r\n".join(OTHERS).encode(), "\r\n".join(OTHERS).encode()),
    ],
)
def test_other_text_keeps_every_other_byte(name, before, after):
    assert without_post(name, before, Post([LONG]), [ReadOptions()]) == after


def test_archives_and_every_sheet_of_a_workbook_are_opened():
    book, sheet, packed, tarred = openpyxl.Workbook(), io.BytesIO(), io.BytesIO(), io.BytesIO()
    for each in (book.active, book.create_sheet("old")):
        for row in (["text", "phrase"], [LONG, SHORT], [OTHERS[0], SHORT]):
            each.append(row)
    book["old"]["C3"] = f"reply to {LONG}"
    book.save(sheet)
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("in/a.xlsx", sheet.getvalue())
    with tarfile.open(fileobj=tarred, mode="w") as archive:
        (member := tarfile.TarInfo("a.zip")).size = len(packed.getvalue())
        archive.addfile(member, io.BytesIO(packed.getvalue()))
    clean = without_post("a.tar.gz", gzip.compress(tarred.getvalue()), Post([LONG]), [ReadOptions()])
    with tarfile.open(fileobj=io.BytesIO(clean)) as archive, zipfile.ZipFile(archive.extractfile("a.zip")) as inner:
        sheets = openpyxl.load_workbook(io.BytesIO(inner.read("in/a.xlsx"))).worksheets
    assert [list(each.values)[1:] for each in sheets] == [
        [(OTHERS[0], SHORT)],
        [(OTHERS[0], SHORT, "reply to [erased],!")],
    ]


def test_parquet_loses_the_row(tmp_path):
    import pandas

    pandas.DataFrame({"text": TEXTS, "phrase": ""}).to_parquet(path := tmp_path / "a.parquet")
    assert list(pandas.read_parquet(scrubbed(path)).text) == TEXTS[::2]


def test_webanno_and_a_docbin_lose_the_sentence(tmp_path):
    from spacy.tokens import Doc, DocBin
    from spacy.vocab import Vocab

    blocks, start = ["#FORMAT=WebAnno TSV 3.3\n#T_SP=custom.Span|label\n\n"], 0
    for number, sentence in enumerate(map(labelled, TEXTS), 1):
        places = enumerate(zip(sentence.words, sentence.offsets, strict=True), 1)
        rows = [f"{number}-{n}\t{start + at}-{start + end}\t{word}\t_\t\n" for n, (word, (at, end)) in places]
        blocks.append(f"#Text={sentence.text}\n{''.join(rows)}")
        start += len(sentence.text) + 1
    (tmp_path / "a.tsv").write_text("\n".join(blocks))
    DocBin(docs=[Doc(Vocab(), labelled(text).words) for text in TEXTS]).to_disk(tmp_path / "a.spacy")
    for name in ("a.tsv", "a.spacy"):
        assert words(scrubbed(tmp_path / name)) == [labelled(text).words for text in TEXTS[::2]]
    assert "वाले" not in (tmp_path / "a.tsv").read_text()


def test_brats_other_spans_keep_their_offsets(tmp_path):
    text = "\n".join(TEXTS)
    places = [text.index(SHORT), text.rindex(SHORT), text.index("हट")]
    spans = "".join(
        f"T{at}\tINF {at} {at + len(word)}\t{word}\n" for at, word in zip(places, [SHORT, SHORT, "हट"], strict=True)
    )
    for suffix, data in zip(
        ("txt", "ann"), brat_without_post(text.encode(), spans.encode(), Post([LONG]), [ReadOptions()]), strict=True
    ):
        (tmp_path / f"a.{suffix}").write_bytes(data)
    assert read_corpus(tmp_path / "a.ann").sentences == list(map(labelled, TEXTS[::2]))


def test_a_database_loses_excerpts_and_what_was_deleted_before(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "a.db")) as database, database:
        database.execute("PRAGMA secure_delete = OFF")
        database.execute('CREATE TABLE "log s" (message)')
        messages = [json.dumps({"error": f"a.csv:3:\n{LONG[:-9]}…"}), OTHERS[0], 7, LONG]
        database.executemany('INSERT INTO "log s" VALUES (?)', [(each,) for each in messages])
        database.execute('DELETE FROM "log s" WHERE rowid = 4')
    assert scrub_database(path, Post([LONG]), dry_run=True)
    scrub_database(path, Post([LONG]))
    assert not scrub_database(path, Post([LONG]), dry_run=True)
    with closing(sqlite3.connect(path)) as database:
        first, *rest = (row[0] for row in database.execute('SELECT * FROM "log s"'))
    assert (json.loads(first)["error"][:17], rest) == ("a.csv:3:\n[erased]", [OTHERS[0], 7])


def test_a_file_that_cannot_be_rewritten_says_so():
    with pytest.raises(StuckError, match="kind of file"):
        without_post("a.pickle", b"\x80\x00" + LONG.encode(), Post([LONG]), [ReadOptions()])

"""`tag` gives back the rows and columns that it was given."""

import csv
import datetime
import io
import json
from pathlib import Path

import openpyxl
import pytest

from spanflow.corpus.reading import read_corpus, stream_batches
from spanflow.corpus.writing import write_corpus
from tests.support.corpora import Files, lines

MODEL = Path(__file__).parents[1] / "fixtures" / "models-0.1" / "flow-exported"
POST = "आज वह नौ दो ग्यारह और राम ने फिर घर में खा रहा है।"
POSTS = f'id,text,note\n007,,first\n008,{POST},"=1+1, ""a""\nb"\n,,\n009, ,last\n'
GUARDED = POSTS.replace('"=1', "\"'=1")


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Files(tmp_path)


@pytest.fixture
def tag(cli, files):
    def run(name, content, *flags):
        outcome = cli("tag", "--model", MODEL, files.write(name, content), *flags)
        assert outcome.status == 0, outcome.err
        return outcome.out

    return run


def rows(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def cells(name):
    return list(openpyxl.load_workbook(name).active.iter_rows())


def untagged(files, name, content, format="csv", labels=("B-X", "O")):
    """What `tag` writes with a model that finds nothing."""
    batches = stream_batches(files.write(name, content))
    write_corpus((sentence for batch in batches for sentence in batch), Path("out"), format, labels=labels)
    return Path("out").read_text(encoding="utf-8")


def test_every_row_and_column_of_a_table_is_kept(tag):
    written = rows(tag("a.csv", POSTS, "--to", "csv"))
    assert [row[:3] for row in written] == rows(GUARDED)
    assert [written[0][3:], written[1][3:5]] == [
        ["words", "tags", "text_score", "flagged", "labelled_by"],
        ["[]", "[]"],
    ]
    found = records(tag("a.csv", POSTS))
    assert [list(record.values())[:3] for record in found] == rows(POSTS)[1:]
    assert list(found[1])[3:6] == ["words", "tags", "spans"]
    assert found[1]["tags"] == json.loads(written[2][4]) != ["O"] * 15


def test_every_record_and_key_of_json_is_kept(files):
    given = [{"id": 1, "text": None}, {"text": "a", "data": {"by": [2**70]}, "cut": "\ud83d"}, {}, None]
    content = "".join(json.dumps(record) + "\n" for record in [*given, {"text": float("nan"), "late": True}])
    nothing = {"text": "", "words": [], "tags": [], "spans": []}
    assert records(untagged(files, "a.jsonl", content, "jsonl")) == [
        {"id": 1, **nothing},
        {**given[1], "words": ["a"], "tags": ["O"], "spans": []},
        nothing,
        nothing,
        {"late": True, **nothing},
    ]
    table = rows(untagged(files, "a.jsonl", content))
    assert table[0] == ["id", "text", "data", "cut", "late", "words", "tags"]
    assert table[2] == ["", "a", f'{{"by": [{2**70}]}}', "\\ud83d", "", '["a"]', '["O"]']
    assert [row[4] for row in table[1:]] == ["", "", "", "", "true"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "text\n\na\n\n", [["text"], [""], ["a"], [""]]),
        ("a.csv", "id,text\n1,a\n\n", [["id", "text"], ["1", "a"]]),
        ("a.csv", "text,phrase\na b,a\na b,b\n", [["text", "phrase"], ["a b", "a"], ["a b", "b"]]),
        ("a.csv", ",text,n,n\n0,a,1,2\n", [["", "text", "n", "n_4"], ["0", "a", "1", "2"]]),
        ("a.csv", "id,text\n1,#NAME?\n", [["id", "text"], ["1", "#NAME?"]]),
        ("a.tsv", "id\ttext\n1\ta\n2\tb\tnote\n", [["id", "text", "column_3"], ["1", "a", ""], ["2", "b", "note"]]),
        ("a.xlsx", {"a": [["text"], [], ["a"], [""]]}, [["text"], [""], ["a"], [""]]),
    ],
)
def test_untidy_tables_keep_their_rows_and_read_back(files, name, content, expected):
    written = untagged(files, name, content)
    assert [row[:-2] for row in rows(written)] == expected
    assert len(files.read("out.csv", written)) == len(expected) - 1


def test_a_late_cell_without_a_column_stands_beside_the_table(files):
    written = rows(untagged(files, "a.tsv", "id\ttext\n" + "1\ta\n" * 300 + "2\tb\tnote\n"))
    assert written[-1] == ["2", "b", '["b"]', '["O"]', "", "note"]


def test_a_column_with_one_of_tags_own_names_is_renamed(tag):
    content = "tags,text,original_tags,body\nmine,title,older,घर\n"
    (record,) = records(tag("a.csv", content, "--text-column", "body"))
    assert [key for key in record if key not in ("text_score", "flagged", "labelled_by")] == [
        *("text", "original_tags", "body", "words", "tags", "spans"),
        *("original_original_tags", "original_text"),
    ]
    header, row = rows(tag("a.csv", content, "--text-column", "body", "--to", "csv"))
    for found in (record, dict(zip(header, row, strict=True))):
        names = ("text", "original_text", "original_tags", "original_original_tags")
        assert [found[name] for name in names] == ["घर", "title", "older", "mine"]


def test_word_groups_keep_other_columns_but_a_submission_has_two(files):
    def grouped(content):
        return rows(untagged(files, "a.csv", content, labels=("B", "I", "O")))

    header = "Input Sentence,Output Sentence"
    assert grouped(f"{header}\n,\na b,a__b\n") == rows(f"{header}\n,\na b,a b\n")
    assert grouped(f"id,{header}\n1,a b,a__b\n") == rows(f"id,{header},original_Output Sentence\n1,a b,a b,a__b\n")


GOLD = {
    "phrases.csv": (f"id,sentence,phrase\n,,\n1,{POST},राम\n1,{POST},घर\n,,\n2,ठीक है,\n", ()),
    "named.csv": (f"id,text,mine\n,,\n1,{POST},राम\n", ("--phrase-column", "mine")),
    "offsets.jsonl": (lines({"text": POST, "label": [[0, 2, "INF"]]}), ()),
    "tags.jsonl": (lines({"tokens": POST.split(), "tags": ["B-INF"] + ["O"] * 13}), ()),
    "tasks.json": (lines([{"id": 1, "data": {"text": POST}, "annotations": [{"result": []}]}]), ()),
}


@pytest.mark.parametrize(
    ("name", "out"), [*((name, out) for name in GOLD for out in ("out.jsonl", "out.csv")), ("phrases.csv", "out.xlsx")]
)
def test_the_output_reads_back_as_the_models_labels_and_not_its_inputs(cli, tag, name, out):
    content, flags = GOLD[name]
    tag(name, content, "--out", out)
    (found, *_) = [record for record in records(cli("convert", out, "-").out) if record["words"]]
    assert found["spans"][0]["text"] == "नौ दो ग्यारह"
    scored = cli("score", name, out, "--json", *flags)
    assert scored.status == 0, scored.err
    assert json.loads(scored.out)["span_precision"] == 0


def test_a_kept_column_of_labels_is_told_and_can_be_named(files):
    written = untagged(files, "a.csv", "text,phrase\na b,a\n")
    assert (files.read("out.csv", written), files.notes["kept-column"]) == (["a b"], 1)
    assert files.read("out.csv", written, phrase_column="phrase") == ["a/B-SPAN b"]


def test_min_score_drops_the_spans_below_it(cli, tag):
    (sure, unsure) = json.loads(tag("a.txt", POST))["spans"]
    assert json.loads(tag("a.txt", POST, "--min-score", unsure["score"]))["spans"] == [sure, unsure]
    record = json.loads(tag("a.txt", POST, "--min-score", sure["score"]))
    assert (record["spans"], record["tags"].count("B-INF")) == ([sure], 1)
    for bad in (80, -1, "nan"):
        refused = cli("tag", "--model", MODEL, "a.txt", "--min-score", bad)
        assert (refused.status, refused.out, "from 0 to 1" in refused.err) == (2, "", True)


def test_spans_gives_a_row_for_each_span(tag):
    header, *found = rows(tag("a.csv", POSTS, "--to", "spans"))
    assert header == ["id", "text", "note", "row", "start", "end", "label", "span", "score", "labelled_by"]
    spans = json.loads(tag("a.txt", POST))["spans"]
    assert [row[:-2] for row in found] == [
        [*rows(GUARDED)[2], "2", str(span["start"]), str(span["end"]), "INF", span["text"]] for span in spans
    ]
    tag("a.txt", POST, "--to", "spans", "--out", "spans.jsonl")
    assert [row["score"] for row in records(Path("spans.jsonl").read_text("utf-8"))] == [s["score"] for s in spans]
    tag("a.csv", POSTS, "--to", "spans", "--out", "spans.xlsx")
    for name in ("spans.jsonl", "spans.xlsx"):
        (sentence,) = read_corpus(name).sentences
        assert list(map(sentence.phrase, sentence.spans)) == [span["text"] for span in spans]


def test_masked_gives_the_input_with_its_spans_hidden(cli, tag, files):
    hidden = "आज वह ** ** ****** और राम ** फिर घर में खा रहा है।"
    assert tag("a.txt", f"\n{POST}\n", "--to", "masked") == f"\n{hidden}\n"
    assert rows(tag("a.csv", POSTS, "--to", "masked")) == rows(GUARDED.replace(POST, hidden))
    files.write("a.jsonl", lines({"tweet": None}, {"tweet": POST, "copy": POST}))
    outcome = cli("tag", "--model", MODEL, "a.jsonl", "--to", "masked")
    assert records(outcome.out) == [{"tweet": None}, {"tweet": hidden, "copy": hidden}]


@pytest.mark.parametrize("to", ["jsonl", "csv"])
def test_masked_hides_the_words_in_every_key_of_tagged_records(tag, to):
    post = {"text": POST, "title": "#ग्यारह_बजे", "meta": {"ग्यारह": [json.dumps(POST)]}, "note": "नेता, दोपहर", "id": 7}
    masked = tag(f"tagged.{to}", tag("a.jsonl", lines(post), "--to", to), "--to", "masked")
    assert not [form for word in ("नौ", "ग्यारह") for form in (word, json.dumps(word)[1:-1]) if form in masked]
    assert "#******_बजे" in masked
    assert "नेता, दोपहर" in masked


@pytest.mark.parametrize("to", ["csv", "tsv", "masked"])
def test_a_post_is_no_formula_and_comes_back_unchanged(tag, to):
    posts = ["=1+1", "+ जी", "- हाँ", "@राम", " =A1", "'=A1", "''-", "'ठीक'", "-5", "+9.5e3", "-5+A1"]
    tag("a.jsonl", lines(*({"=id": post, "text": post} for post in posts)), "--out", "a.csv", "--to", to)
    cells = list(csv.reader(io.StringIO(written := Path("a.csv").read_text("utf-8")), delimiter="\t,"[to != "tsv"]))
    assert {cell for row in cells for cell in row if cell.lstrip().startswith(tuple("=+-@"))} == {"-5", "+9.5e3"}
    assert [(each["=id"], each["text"]) for each in records(tag("b.csv", written))] == [(post, post) for post in posts]


def test_only_a_submission_has_exact_strings(files):
    assert untagged(files, "a.csv", "Input Sentence\n- a\n'- b\n", labels="BIO").endswith("\n- a,- a\n'- b,'- b\n")
    assert untagged(files, "a.txt", "- a\n", labels="BIO").endswith("\n'- a,'- a\n")
    assert read_corpus("out", role="text").sentences[0].text == "- a"
    assert files.read("a.csv", "word,tag\n'-',B\n") == ["'-'/B"]


def test_a_sheet_holds_text_as_text(tag):
    tag("a.jsonl", lines({"=A1": "007", "text": "=1+1", "n": 5, "long": 10**18 + 1}), "--out", "out.xlsx")
    header, row = ([(cell.value, cell.data_type) for cell in row[:4]] for row in cells("out.xlsx"))
    assert header[0] == ("=A1", "s")
    assert row == [("007", "s"), ("=1+1", "s"), (5, "n"), (str(10**18 + 1), "s")]


def test_a_sheets_numbers_and_dates_keep_their_form(tag):
    book, day = openpyxl.Workbook(), datetime.datetime(2024, 1, 2)
    book.active.append(["id", "day", "sum", "text"])
    book.active.append([7, day, "=A2+1", "घर"])
    book.active["A2"].number_format = "000"
    book.save(saved := io.BytesIO())
    assert json.loads(tag("a.xlsx", saved.getvalue()))["id"] == "007"
    tag("a.xlsx", saved.getvalue(), "--out", "out.xlsx")
    number, date, formula = cells("out.xlsx")[1][:3]
    assert (number.value, number.number_format, date.value) == (7, "000", day)
    assert (formula.value, formula.data_type) == ("=A2+1", "s")


def test_a_table_is_written_as_it_is_read(files, capsys):
    def sentences():
        for batch in stream_batches(files.write("a.csv", "id,text\n1,a\n2,b\n")):
            for sentence in batch:
                yield sentence
                assert f",{sentence.text}," in capsys.readouterr().out

    write_corpus(sentences(), None, "csv", labels=("B-X", "O"))

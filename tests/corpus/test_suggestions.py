"""Suggestions go out, a person checks some, and only those come back as gold."""

import csv
import json
import random
from dataclasses import replace
from xml.etree import ElementTree

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanflow.corpus.codec import label_set
from spanflow.corpus.kept import Kept
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.words import sentence_from_text
from spanflow.corpus.writing.suggestions import write_suggestions
from spanflow.errors import InputError
from spanflow.settings.reading import ReadOptions
from tests.support.corpora import CHECKED, edit_sheet, lines, show, spans
from tests.support.scoring import tangled
from tests.support.tags import with_tags

LABELS = ["B-INF", "I-INF", "B-<R&D>", "I-<R&D>", "O"]
INF = "phrases: INF"
UNCHECKED = "unchecked-suggestion"


def tagged(text, tags, **cells):
    sentence = with_tags(sentence_from_text(text), tags.split(), [0.5] * len(tags.split()))
    return replace(sentence, kept=Kept({"post": text, **cells}, "post"))


SUGGESTED = [
    tagged("चल हट यार", "B-INF I-INF O", id="007", label=1, accept="no"),
    tagged("यार सुन यार", "O O B-INF"),
    tagged("आज बंद है", "O O O"),
    tagged("=SUM(A1) बकवास", "B-INF I-INF O O O B-<R&D>"),
]


def written(tmp_path, name, to=None, sentences=SUGGESTED):
    write_suggestions(iter(sentences), tmp_path / name, to, labels=LABELS)
    return tmp_path / name


def read(path, **options):
    corpus = read_corpus(path, ReadOptions(**options))
    assert all(sentence.picked for sentence in corpus.sentences)
    return list(map(show, corpus.sentences)), {note.rule: note.count for note in corpus.notes}


@pytest.mark.parametrize(
    ("name", "to"), [("a.xlsx", None), ("a.jsonl", None), ("a.jsonl", "doccano"), ("a.json", None)]
)
def test_untouched_suggestions_are_no_gold_but_can_be_scored(tmp_path, name, to):
    path = written(tmp_path, name, to)
    with pytest.raises(InputError, match=r"no sentence in this file.*left out.*\(4 cases\)"):
        read_corpus(path)
    assert read_corpus(path, role="predicted").sentences == SUGGESTED
    assert [each.text for each in read_corpus(path, role="text").sentences] == [each.text for each in SUGGESTED]
    assert written(tmp_path, name, to, []).exists()


def test_a_sheet_has_phrases_and_holds_only_text(tmp_path):
    sheet = openpyxl.load_workbook(written(tmp_path, "a.xlsx")).active
    assert [[cell or "" for cell in row[:-1]] for row in sheet.values] == [
        ["accept", "text", INF, "phrases: <R&D>", "id", "label", "original_accept"],
        ["", "चल हट यार", "चल हट", "", "007", 1, "no"],
        ["", "यार सुन यार", "यार [2]", "", "", "", ""],
        ["", "आज बंद है", "", "", "", "", ""],
        ["", "=SUM(A1) बकवास", "=SUM", "बकवास", "", "", ""],
    ]
    assert {(cell.data_type, cell.number_format) for cell in sheet[5][1:4]} == {("s", "@")}


@pytest.mark.parametrize(
    ("row", "cells", "gold"),
    [
        (2, {"accept": " Yes"}, "चल/B-INF हट/I-INF यार"),
        (2, {INF: "हट | यार"}, "चल हट/B-INF यार/B-INF"),
        (2, {INF: "हट, यार\n"}, "चल हट/B-INF यार/B-INF"),
        (2, {INF: None}, "चल हट यार"),
        (2, {INF: "-", "phrases: <R&D>": "चल हट"}, "चल/B-<R&D> हट/I-<R&D> यार"),
        (3, {"accept": True}, "यार सुन यार/B-INF"),
        (3, {INF: "यार"}, "यार/B-INF सुन यार/B-INF"),
        (3, {INF: "यार[1], सुन"}, "यार/B-INF सुन/B-INF यार"),
        (4, {"accept": "हाँ"}, "आज बंद है"),
        (8, {"accept": 1, "text": "नया यार", INF: "यार"}, "नया यार/B-INF"),
    ],
)
def test_a_row_is_gold_once_it_is_accepted_or_corrected(tmp_path, row, cells, gold):
    edit_sheet(path := written(tmp_path, "a.xlsx"), {row: cells, 5: {"accept": "no", INF: "nowhere"}})
    sentences, notes = read(path)
    assert (sentences, notes[UNCHECKED], notes["rejected-suggestion"]) == ([gold], 2 + (row > 5), 1)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [({"accept": "maybe"}, "Write yes or no"), ({INF: "यार [3]"}, "has it 2 times"), ({INF: "भाई"}, "not in its")],
)
def test_a_slip_in_a_sheet_names_its_row(tmp_path, cells, cause):
    edit_sheet(path := written(tmp_path, "a.xlsx"), {3: cells})
    with pytest.raises(InputError, match=rf"a\.xlsx:3: .*{cause}"):
        read_corpus(path)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_sheet_may_be_saved_as_csv_with_its_columns_moved_and_its_marks_deleted(tmp_path, delimiter):
    edit_sheet(path := written(tmp_path, "a.xlsx"), {3: {"accept": "y"}, 4: {"accept": "y"}})
    rows = [row[-2::-1] for row in openpyxl.load_workbook(path).active.values]
    with (tmp_path / "a.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([*rows[:3], [""] * 7, *rows[3:]])
    assert read(tmp_path / "a.csv") == (["यार सुन यार/B-INF", "आज बंद है"], {UNCHECKED: 2})


PIECES = ["यार", "यार", "Yaar", "yaar", "फ़", "फ", "|", "।", ",", "/", "-", "NA", "[1]", "...", "=", "😂", "\u200c", "'"]


@st.composite
def posts(draw):
    pieces = st.tuples(st.sampled_from(PIECES), st.sampled_from([" ", " ", " ", "", "\r\n", "\u00a0"]))
    sentence = sentence_from_text("".join(map("".join, draw(st.lists(pieces, min_size=1, max_size=9)))))
    return sentence.with_spans(draw(spans(len(sentence))))


@settings(max_examples=25)
@given(st.lists(posts(), min_size=8, max_size=8))
def test_any_spans_come_back_as_they_went_and_do_not_seem_corrected(tmp_path_factory, sentences):
    folder = tmp_path_factory.mktemp("trip")
    for to, name in {"xlsx": "a.xlsx", "doccano": "a.jsonl", "jsonl": "b.jsonl"}.items():
        write_suggestions(sentences, folder / name, to, labels=["B-INF", *label_set(sentences)])
        assert read_corpus(folder / name, ReadOptions(accept_unchanged=True)).sentences == sentences
        with pytest.raises(InputError, match="nobody accepted"):
            read_corpus(folder / name)


def test_a_span_of_an_older_models_words_does_not_seem_corrected(tmp_path):
    older = sentence_from_text("ब**वास है", rules=1)
    path = written(tmp_path, "a.xlsx", sentences=[with_tags(older, ["B-INF"] + ["O"] * (len(older) - 1))])
    assert read(path, accept_unchanged=True)[0] == ["ब**वास/B-INF है"]
    with pytest.raises(InputError, match="nobody accepted"):
        read_corpus(path)


def test_a_record_is_accepted_by_its_key_or_by_a_change_of_its_tags_or_spans(tmp_path):
    records = list(map(json.loads, (path := written(tmp_path, "a.jsonl")).read_text().splitlines()))
    assert (records[0]["id"], records[0]["original_accept"], records[0]["spans"][0]["score"]) == ("007", "no", 0.5)
    records[0]["accept"], records[1]["spans"], records[2]["tags"] = True, [], ["O", "B-INF", "O"]
    path.write_text(lines(*records))
    sentences, notes = read(path)
    assert (sentences, notes[UNCHECKED]) == (["चल/B-INF हट/I-INF यार", "यार सुन यार", "आज बंद/B-INF है"], 1)


def test_doccanos_export_shows_only_corrections(tmp_path):
    records = list(map(json.loads, (path := written(tmp_path, "a.jsonl", "doccano")).read_text().splitlines()))
    records[1]["label"] = [[0, 3, "INF"]]
    path.write_text(lines(*({"id": number, **each, "Comments": []} for number, each in enumerate(records))))
    assert read(path) == (["यार/B-INF सुन यार"], {UNCHECKED: 3})
    assert len(read(path, accept_unchanged=True)[0]) == 4


def test_label_studios_config_fits_its_tasks(tmp_path):
    tasks = json.loads(written(tmp_path, "a.json").read_text())
    config = ElementTree.parse(tmp_path / "a.config.xml")
    assert [label.get("value") for label in config.iter("Label")] == ["INF", "<R&D>"]
    (region,) = tasks[1]["predictions"][0]["result"]
    assert region["value"] == {"start": 8, "end": 11, "text": "यार", "labels": ["INF"]}
    assert (region["from_name"], region["to_name"]) == tuple(config.find(tag).get("name") for tag in ("Labels", "Text"))


def test_an_unknown_extension_and_a_later_mark_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.csv: name a file that ends in"):
        written(tmp_path, "a.csv")
    with pytest.raises(InputError, match="--to doccano writes JSON"):
        written(tmp_path, "a.xlsx", "doccano")
    path = written(tmp_path, "a.jsonl", sentences=[Sentence.from_words(["यार"])])
    path.write_text(path.read_text().replace('"v1-', '"v2-'))
    with pytest.raises(InputError, match="later release"):
        read_corpus(path)


@pytest.mark.parametrize(
    ("name", "left_out"),
    [
        ("label-studio.json", {"not-annotated": 3}),
        ("label-studio-min.json", {"not-annotated": 2}),
        ("label-studio.csv", {"not-annotated": 2, "empty-labels": 1}),
        ("libreoffice.xlsx", {UNCHECKED: 2, "rejected-suggestion": 1}),
        ("libreoffice.csv", {UNCHECKED: 2, "rejected-suggestion": 1}),
    ],
)
def test_what_real_tools_return(name, left_out):
    assert read(CHECKED / name) == (
        [
            "🙏 वह बहुत/B-INF फेंकू/I-INF है",
            "कल स्कूल हवा/B-INF हवाई/I-INF < b > किताब < / b >",
            "😂 😂 राम आज नौ/B-INF दो/I-INF ग्यारह/I-INF",
            "= 1 + 1 यह चूना/B-INF लगाया/I-INF",
            "मोहन ने फिर दोस्त को चूना/B-INF लगाया/I-INF ।",
            "गीता ने टाँग/B-INF खींची/I-INF और फिर टाँग/B-INF खींची/I-INF",
            "हम घर और नदी देख",
        ],
        left_out,
    )


@pytest.mark.parametrize(
    ("name", "to"), [("a.xlsx", None), ("a.jsonl", None), ("a.jsonl", "doccano"), ("a.json", None)]
)
def test_nested_and_gapped_suggestions_come_back_unchanged(tmp_path, name, to):
    dice, corpus = random.Random(0), []
    for number in range(60):
        words = [*dice.choices(["क", "ख", "ग", "घ", "😂", "|", ",", "..."][: dice.choice([5, 8])], k=7), f"n{number}"]
        by_ends = {(span.start, span.end): Span(span.words, "INF") for span in tangled(dice).spans}
        corpus.append(sentence_from_text(" ".join(words)).with_spans(by_ends.values()))
    assert read_corpus(written(tmp_path, name, to, corpus), role="predicted").sentences == corpus


def test_doccano_gets_and_gives_offsets_in_utf_16(tmp_path):
    path = written(tmp_path, "a.jsonl", "doccano", [tagged("😂😂 a b c d", "O O B-INF O O O")])
    record = json.loads(path.read_text("utf-8"))
    assert record["label"] == [[5, 6, "INF"]]
    path.write_text(lines({"id": 1, **record, "label": [[7, 8, "INF"]]}), "utf-8")
    assert read(path) == (["😂 😂 a b/B-INF c d"], {})

import csv
import io

import pytest

from spanflow.errors import InputError

TYPED = ["चल/B-X हट/I-X ,", "ठीक है"]
TABLES = {
    "spaced": [["Tokens", "NER tags"], ["चल हट ,", "B-X I-X O"], ["ठीक है", "O O"]],
    "text and tags": [["sentence", "labels"], ["चल हट,", "B-X,I-X,O"], ["ठीक है", "O, O"]],
    "python": [["", "tokens", "labels"], [0, ["चल", "हट", ","], ["B-X", "I-X", "O"]], [1, ["ठीक", "है"], ["O", "O"]]],
    "numpy": [
        ["words", "tags"],
        ["['चल' 'हट'\n ',']", "['B-X' 'I-X' 'O']"],
        ["[np.str_('ठीक'), np.str_('है')]", "[O, O]"],
    ],
    "unquoted": [
        ["words", "tags"],
        ["[चल, हट, ,]", "[B-X, I-X, O]"],
        ["array(['ठीक', 'है'], dtype=object)", "['O', 'O']"],
    ],
    "phrase": [["Sr. No.", "Slang Phrase", "Sentence", "Type"], [1, "चल हट", "चल हट,", "X"], [2, "", "ठीक है", ""]],
    "literal": [["text", "idiom", "label", "type"], ["चल हट,", "चल हट", 1, "X"], ["ठीक है", "ठीक", 0, "X"]],
    "start and end": [["text", "start", "end", "label"], ["चल हट,", 0, 5.0, "X"], ["ठीक है", "", "", ""]],
    "label studio": [
        ["id", "text", "label"],
        [1, "चल हट,", '[{"start": 0, "end": 5, "labels": ["X"]}]'],
        [2, "ठीक है", ""],
    ],
    "post label": [["text", "label", "spans"], ["चल हट,", "very rude", [[0, 5, "X"]]], ["ठीक है", "fine", ""]],
    "hindi": [["क्र.सं.", "मुहावरे", "उदाहरण (Example)", "प्रकार"], [1, "चल हट", "चल हट,", "X"], [2, "", "ठीक है", ""]],
    "spacy": [["text", "entities"], ["चल हट,", [(0, 5, "X")]], ["ठीक है", []]],
}
WORDS = [["चल", "B-X"], ["हट", "I-X"], [",", "O"], ["ठीक", "O"], ["है", "O"]]
for kind, (name, *ids) in {
    "sentence id": ["sentence_id", 1, 1, 1, 2, 2],
    "kaggle": ["Sentence #", "Sentence: 1", "", "", "Sentence: 2", ""],
    "bare id": ["ID", 7, 7, 7, 3, 3],
    "word numbers": ["id", 1, 2, 3, 1, 2],
    "id called sentence": ["sentence", 1, 1, 1, 2, 2],
}.items():
    TABLES[kind] = [[name, "Word", "Tag"], *([one, *word] for one, word in zip(ids, WORDS, strict=True))]


def as_csv(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


SAVED = {
    "csv": lambda rows: ("a.csv", as_csv(rows)),
    "excel": lambda rows: ("A.CSV", "\ufeff" + as_csv([["Batch 3", ""], ["", ""], *rows, ["", ""]], delimiter=";")),
    "sep line": lambda rows: ("a.csv", "sep=~\r\n" + as_csv(rows, delimiter="~")),
    "quoted tabs": lambda rows: ("a.tsv", as_csv(rows, delimiter="\t", quoting=csv.QUOTE_ALL)),
    "tabs called txt": lambda rows: ("a.txt", as_csv(rows, delimiter="\t", lineterminator="\n")),
    "reversed": lambda rows: ("a.csv", as_csv([[*row[::-1], "x" if n else "remark"] for n, row in enumerate(rows)])),
    "spacer": lambda rows: ("a.csv", as_csv([*rows[:2], [""] * len(rows[0]), [], *rows[2:]])),
    "xlsx": lambda rows: ("a.xlsx", {"notes": [["read me"]], "data": [[], *([None, *map(str, row)] for row in rows)]}),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("kind", TABLES)
def test_every_layout_however_it_is_saved(files, kind, saved):
    if (kind, saved) == ("word numbers", "spacer"):
        files.refused(*SAVED[saved](TABLES[kind]), 5, "I-X starts the sentence")
        return
    assert files.read(*SAVED[saved](TABLES[kind])) == TYPED
    assert files.read(*SAVED[saved](TABLES[kind]), "text") == ["चल हट ,", "ठीक है"]


@pytest.mark.parametrize("kind", ["spaced", "python", "sentence id", "kaggle", "word numbers"])
def test_tables_without_a_header(files, kind):
    assert files.read("a.csv", as_csv(TABLES[kind][1:])) == TYPED
    assert files.notes == {"no-header": 1}


def test_groups_and_phrases_without_a_header(files):
    assert files.read("a.csv", "a b,a__b\nc,c\n") == ["a/B b/I", "c"]
    assert files.read("a.csv", "a b,b\nc,\n") == ["a b/B-SPAN", "c"]


def test_other_headers_can_be_named(files):
    content = "line,marked\na b,b\n"
    files.refused("a.csv", content, 1, "'line', 'marked'")
    assert files.read("a.csv", content, text_column="Line", phrase_column="marked") == ["a b/B-SPAN"]
    assert files.read("a.csv", content, text_column=1, phrase_column=2, header_line=1) == ["a b/B-SPAN"]
    files.refused("a.csv", "text,marked\na b,b\n", 1, "known to hold labels", "optional")
    files.refused("a.csv", "text,tags\na,O\n", 1, "--tag-column is 'bio'", tag_column="bio")


def test_a_choice_between_columns_is_told(files):
    content = "tokens,chunk_tags,ner_tags\na b,B-NP O,O B-X\n"
    assert files.read("a.csv", content) == ["a b/B-X"]
    assert files.notes == {"several-tags": 1}
    assert files.read("a.csv", content, tag_column="chunk_tags") == ["a/B-NP b"]


def test_an_empty_row_between_groupings_is_a_sentence(files):
    content = "Input Sentence,Output Sentence\n,\na b,a__b\n,\n\nc,c\n,\n"
    assert files.read("a.csv", content) == ["a/B b/I", "", "c"]
    assert [(note.rule, note.origin.line) for note in files.corpus.notes] == [("empty-row", 4), ("blank-line", 5)]


def test_a_blind_test_file_is_already_split(files):
    assert files.read("a.csv", 'Input Sentence\n"थे, डॉ."\n""\nहाँ, ना।\n', "text") == ["थे, डॉ.", "", "हाँ, ना।"]
    assert files.read("a.csv", "Input Sentence,Output Sentence\nडॉ. ने।,\n", "text") == ["डॉ. ने।"]
    assert files.read("a.csv", 'text\n"डॉ.\nने।"\n', "text") == ["डॉ . ने ।"]


def test_rows_of_one_sentence_are_merged(files):
    assert files.read("a.csv", "text,phrase\na b c,a\na b c,c\nd,d\nd,d\n") == [
        "a/B-SPAN b c/B-SPAN",
        *["d/B-SPAN"] * 2,
    ]
    assert files.read("a.csv", "text,phrase 1,phrase 2\na b c,a,c\n") == ["a/B-SPAN b c/B-SPAN"]


def test_typed_and_joined_files(files):
    assert files.read("a.csv", 'text, phrase\n"a, b", "a, b"\ntext, phrase\n') == ["a/B-SPAN ,/I-SPAN b/I-SPAN"]
    assert files.notes == {"repeated-header": 1}
    assert files.read("a.csv", "tokens,ner_tags\n['a' 'b'],[1 0]\n", tag_names="O,B-X") == ["a/B-X b"]
    assert files.read("a.csv", "words,tags\n[ 1 ],O B O\n") == ["[ 1/B ]"]


def test_labels_of_text_to_be_tagged_are_ignored(files):
    assert files.read("a.csv", "sent,word,tag\n1,a,NN\n1,b,\n", "text") == ["a b"]
    assert files.read("a.csv", 'text,label\n"a, b","[[0, 1]]"\n', "text") == ["a , b"]


def test_word_rows_that_nothing_parts_are_told(files):
    assert files.read("a.csv", "id,word,tag\n0,a,B\n1,b,I\n") == ["a/B b/I"]
    assert files.notes == {"one-sentence": 1}
    assert files.read("a.csv", "doc,sent,word,tag\n1,1,a,B\n2,1,b,O\n1,1,01-Feb,O\n") == ["a/B", "b", "01-Feb"]
    assert files.notes == {"repeated-id": 1, "rewritten-cell": 1}


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("text,phrase\na, b,b\n", 2, "3 cells"),
        ('text,phrase\na,a\n"b,b\nc,c\n', 3, "not closed"),
        ('sent,word,tag\n1,",O\n1,a,O\n1,",O\n1,b,O\n1,c,O\n', 2, "runs over lines"),
        ("sent,word,tag\n1,a,O\n1,,O\n", 3, "no word"),
        ("sent,word,tag\n1,a,O\n1,b,\n", 3, "no tag"),
        ("sent,word,tag\n1,a,O\n1,#NAME?,O\n", 3, "a spreadsheet"),
        ("words,tags\n['a' ... 'z'],['O' ... 'O']\n", 2, "cut short"),
        ("words,tags\n['a' 'b],['O' 'O']\n", 2, "well-formed"),
        ("words,tags\na b,[__import__('os').abort()]\n", 2, "2 words but 1 tag"),
        ("words,tags\na b,O O\nc d,\n", 3, "2 words but 0 tags"),
        ("text,label\na b,1\n", 2, "whole sentence"),
        ("text,tags,tags\na b,O O,B I\n", 1, "two columns"),
        ("text,phrase\n", None, "no sentence"),
    ],
)
def test_broken_tables_are_refused(files, content, line, cause):
    files.refused("a.csv", content, line, cause)


@pytest.mark.parametrize("saved", ["csv", "quoted tabs", "xlsx"])
def test_a_note_beside_the_table_is_not_read_unless_it_may_be_a_phrase(files, saved):
    header = ["sentence", "phrase", *[""] * (saved == "csv")]
    assert files.read(*SAVED[saved]([header, ["a b", "b", "check again"]])) == ["a b/B-SPAN"]
    assert files.notes["stray-cell"] == 1
    with pytest.raises(InputError, match="no header, but is part of the sentence"):
        files.read(*SAVED[saved]([header, ["a b", "b", "a"]]))


def test_a_note_past_an_empty_cell_is_no_piece_of_its_row(files):
    assert files.read("a.csv", "Idiom (Hindi),Sentence (Hindi)\nb,a b,,check this\n") == ["a b/B-SPAN"]
    assert files.notes == {"stray-cell": 1}

"""What annotation tools export, where a careless reading makes wrong gold."""

import csv
import io
import json

import pytest

from tests.support.corpora import lines

TEXT = "aa bb cc"
A, B, C = ({"start": start, "end": start + 2, "labels": ["X"]} for start in (0, 3, 6))
TAGGED = {"text": TEXT, "words": TEXT.split(), "tags": ["B-X", "O", "O"], "spans": [A]}


def as_csv(records):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(dict.fromkeys(key for record in records for key in record)))
    writer.writeheader()
    writer.writerows({k: json.dumps(v) if isinstance(v, list) else v for k, v in each.items()} for each in records)
    return "a.csv", "\ufeff" + out.getvalue()


SAVED = {"json": lambda records: ("a.json", json.dumps(records, indent=1)), "csv": as_csv}


def prodigy(*spans, text=TEXT, answer="accept", **more):
    return {"text": text, "answer": answer, **({"spans": list(spans)} if spans else {}), **more}


def test_prodigy_records_of_one_text_are_one_sentence_wherever_they_stand(files):
    records = [prodigy(text="dd"), prodigy(A), prodigy(text="ee", answer="ignore"), prodigy(B, answer="reject")]
    records += [prodigy(text="ff", label="RUDE"), prodigy(C, {**B, "answer": "reject"})]
    assert files.read("a.jsonl", lines(*records)) == ["dd", "aa/B-X bb cc/B-X", "ff"]
    assert files.notes == {"not-annotated": 2, "rejected-span": 1, "merged-rows": 1}


@pytest.mark.parametrize(("view", "hashes"), [("ner", [1, 1, 1]), ("ner_manual", [1, 2, 2])])
def test_prodigy_annotators_of_one_task_are_not_added_up(files, view, hashes):
    answers = zip([A, B, B], hashes, "pqr", strict=True)
    records = [prodigy(span, _task_hash=task, _annotator_id=who, _view_id=view) for span, task, who in answers]
    assert files.read("a.jsonl", lines(*records)) == ["aa bb/B-X cc"]


@pytest.mark.parametrize("saved", SAVED)
def test_label_studio_tasks_are_read_once_each_and_only_if_annotated(files, saved):
    def row(task, text, annotation, *spans):
        return {"id": task, "text": text, "annotation_id": annotation, **({"label": list(spans)} if spans else {})}

    rows = [{"id": 0, "text": "new"}, row(1, TEXT, 1, A), row(2, "dd", 2), row(1, TEXT, 3, B, C), row(1, TEXT, 4, B)]
    rows += [row(3, "ee", None), row(2, "dd", 5)]
    assert files.read(*SAVED[saved](rows)) == ["aa bb/B-X cc", "dd"]
    assert (files.notes["not-annotated"], files.notes["several-annotations"]) == (2, 2)
    assert "agree fully on 1 of 2 such texts, and the span F1 between them is 0.25" in files.corpus.notes[-1].message


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("spans", [B], "aa bb/B-X cc"),
        ("spans", [], TEXT),
        ("spans", [{**A, "labels": ["Y"]}], "aa/B-Y bb cc"),
        ("spans", [{**A, "end": 5}], "aa/B-X bb/I-X cc"),
        ("label", [[3, 5, "X"]], "aa bb/B-X cc"),
        ("label", [], TEXT),
        ("labels", ["O", "O", "B-X"], "aa bb cc/B-X"),
    ],
)
def test_a_correction_never_loses_to_the_tags_of_a_model(files, saved, key, value, expected):
    name, content = SAVED[saved]([{**TAGGED, key: value}])
    files.refused(name, content, 2, f"--tag-column {key}", skip_bad_rows=True)
    assert files.read(name, content, tag_column=key) == [expected]
    assert files.read(name, content, tag_column="tags") == ["aa/B-X bb cc"]


def test_label_studio_columns_may_be_retitled(files):
    rows = [{"Text": "new", "Annotation ID": None}, *({"Text": TEXT, "Annotation ID": n, "Label": [A]} for n in (1, 2))]
    assert files.read(*as_csv(rows)) == ["aa/B-X bb cc"]


def test_tags_without_a_prefix_must_agree_with_the_spans_too(files):
    files.refused("a.jsonl", lines({**TAGGED, "tags": ["X", "X", "X"]}), 1, "--tag-column spans", scheme="io")


def test_a_label_for_a_post_of_one_word_is_no_tag(files):
    assert files.read("a.csv", 'text,label,spans\naa,Other,"[[0, 2]]"\n') == ["aa/B-SPAN"]


def test_character_indices_in_a_column_of_tags_are_read_on_request(files):
    content = 'text,label\naa bb cc,"[3, 4]"\n'
    files.refused("a.csv", content, 2, "--tag-column")
    assert files.read("a.csv", content, tag_column="label") == ["aa bb/B-SPAN cc"]


def test_a_phrase_beside_tags_must_agree_with_them(files):
    name, content = as_csv([{**TAGGED, "phrase": "bb"}])
    files.refused(name, content, 2, "--phrase-column")
    assert files.read(name, content, phrase_column="phrase") == ["aa bb/B-SPAN cc"]
    assert files.read(*as_csv([{**TAGGED, "phrase": "aa", "label": [[0, 2, "X"]]}])) == ["aa/B-X bb cc"]


def test_a_model_output_that_was_imported_into_label_studio_is_not_gold(files):
    task = {"data": TAGGED, "annotations": [{"result": [{"type": "labels", "value": B}]}]}
    assert files.read("a.json", json.dumps([task])) == ["aa bb/B-X cc"]
    rows = [{**TAGGED, "annotation_id": 1}, {**TAGGED, "annotation_id": 2, "label": [A]}]
    for saved in SAVED.values():
        files.refused(*saved(rows), 2, "--tag-column label")


def test_spacy_span_groups_must_be_named(files):
    content = lines({"text": TEXT, "spans": {"idioms": [A], "names": [B]}})
    files.refused("a.jsonl", content, 1, "--tag-column")
    assert files.read("a.jsonl", content, tag_column="names") == ["aa bb/B-X cc"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", lines({"tokens": [" ", "a", "\n", "b", ""], "tags": ["B-X", "I-X", "I-X", "I-X", "O"]})),
        ("a.conll", "a\tB-X\n \tI-X\nb\tI-X\n\u00a0\tO\n"),
        ("a.conll", "a B-X\n  I-X\nb I-X\n"),
        ("a.csv", 'sent,word,tag\n1,a,B-X\n1, ,I-X\n1,b,I-X\n1,"\n",O\n'),
    ],
)
def test_tokens_of_white_space_are_no_words(files, name, content):
    assert files.read(name, content) == ["a/B-X b/I-X"]
    assert set(files.notes) == {"blank-word"}


X = {"start": 0, "end": 2, "label": "X"}
ARGILLA = {
    "flat": lambda values, status: {
        "text": TEXT,
        "mood.responses": ["calm"],
        "ner.responses": values or None,
        "ner.responses.status": [status] * len(values),
        "ner.suggestion": [X | {"end": 5}],
    },
    "nested": lambda values, status: {
        "fields": {"text": TEXT},
        "suggestions": {"ner": {"value": [X | {"end": 5}]}},
        "responses": {"ner": [{"value": value, "status": status} for value in values]} if values else {},
    },
    "feedback": lambda values, status: {
        "text": TEXT,
        "ner": [{"value": {key: [s[key] for s in value] for key in X}, "status": status} for value in values],
        "ner-suggestion": None,
    },
}


@pytest.mark.parametrize("form", ARGILLA)
def test_only_what_was_submitted_in_argilla_is_gold(files, form):
    answers = [([], ""), ([[]], "submitted"), ([[X]], "discarded"), ([[X]], "draft"), ([[X], [], [X]], "submitted")]
    content = lines(*(ARGILLA[form](*each) for each in answers))
    assert files.read("a.jsonl", content) == [TEXT, "aa/B-X bb cc"]
    assert files.notes["not-annotated"] == 3
    assert files.read("a.jsonl", content, "text") == [TEXT] * 5


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "spans": {"starts": [0, 0], "ends": [2, 5], "labels": ["X", "Y"]}},
        {"text": TEXT, "start": [0, 0], "end": [2, 5], "label": ["X", "Y"]},
        {"text": TEXT, "spans": [[0, 2], [0, 5]], "labels": ["X", "Y"]},
        {"text": TEXT, "annotation": [["X", 0, 2], ["Y", 0, 5]], "annotation_agent": "a", "prediction": None},
        {"tokenized_text": TEXT.split(), "ner": [[0, 0, "X"], [0, 1, "Y"]], "negatives": ["Z"]},
    ],
)
def test_other_forms_of_nested_spans(files, record):
    assert files.spans("a.jsonl", lines(record, None)) == ["X aa", "Y aa bb"]


def test_a_gliner_record_may_have_no_span(files):
    assert files.read("a.json", json.dumps([{"tokenized_text": ["a", "b"], "ner": []}] * 2)) == ["a b"] * 2


def test_the_same_words_may_have_two_labels(files):
    assert files.spans("a.jsonl", lines({"text": TEXT, "label": [A | {"labels": ["X", "Y"]}]})) == ["X aa", "Y aa"]
    assert files.spans("a.csv", f"text,phrase,type\n{TEXT},aa,X\n{TEXT},aa,Z\n") == ["X aa", "Z aa"]
    assert len(files.corpus.sentences) == 1


def test_the_pieces_of_a_pipeline_without_aggregation_make_whole_spans(files):
    pieces = [(0, 1, "B-X"), (1, 2, "B-X"), (2, 5, "I-X"), (6, 8, "B-X"), (9, 11, "O"), (12, 14, "E-MAIL")]
    entities = [{"entity": label, "start": start, "end": end, "word": "▁"} for start, end, label in pieces]
    found = files.spans("a.jsonl", lines({"text": f"{TEXT} dd ee", "entities": entities}))
    assert found == ["X aa bb", "X cc", "E-MAIL ee"]


@pytest.mark.parametrize("address", ["/data/local-files/?d=a.txt", "s3://b/a", "https://a.in/b.txt?key=1"])
def test_the_address_of_a_text_is_no_sentence(files, address):
    task = {"data": {"text": address}, "annotations": [{"result": [{"type": "labels", "value": A}]}]}
    for role in ("gold", "text"):
        files.refused("a.json", json.dumps([task]), 1, "address of its text", role)
    files.refused(*as_csv([{"text": address, "label": [A], "annotation_id": 1}]), 2, "address of its text")

import json

import pytest

from spanflow.corpus.reading import read_corpus
from spanflow.corpus.store import save_sentences
from spanflow.corpus.words import sentence_from_text, split_words
from tests.support.corpora import lines
from tests.support.tags import with_tags

EXPECTED = ["चल/B-X हट/I-X !", "ठीक है"]
ONE, TWO = "चल हट!", "ठीक है"
WORDS, TAGS = [["चल", "हट", "!"], ["ठीक", "है"]], [["B-X", "I-X", "O"], ["O", "O"]]
REGION = {"start": 0, "end": 5, "text": "चल हट", "labels": ["X"]}


def both(key, spans, text="text", **more):
    return [{text: ONE, key: spans, **more}, {text: TWO, key: [], **more}]


def task(text, *regions, **more):
    result = [{"type": "labels", "value": region} for region in regions] + [{"type": "choices", "value": {}}]
    return {"id": 1, "data": {"body": text}, "annotations": [{"result": result, **more}], "predictions": []}


PLACES = [[{"start": start, "end": end} for start, end in split_words(text)] for text in (ONE, TWO)]
PAIRS = list(zip(WORDS, TAGS, strict=True))
RECORDS = {
    "datasets": [{"id": "0", "tokens": words, "pos_tags": [1], "ner_tags": tags} for words, tags in PAIRS],
    "viewer": [{"row_idx": 0, "row": {"Tokens": words, "Labels": tags}} for words, tags in PAIRS],
    "text as a list": [{"sentence": words, "tags": tags} for words, tags in PAIRS],
    "strings": [{"words": " ".join(words), "tags": " ".join(tags)} for words, tags in PAIRS],
    "pairs": [list(zip(words, tags, strict=True)) for words, tags in PAIRS],
    "two lists": PAIRS,
    "a word each": [
        {"sentence_id": n, "word": word, "tag": tag} for n in (0, 1) for word, tag in zip(*PAIRS[n], strict=True)
    ],
    "doccano": both("label", [[0, 5, "X"]], Comments=[]),
    "doccano 1.3": both("label", [[0, 5, "X"]], text="data"),
    "doccano 1.0": both("labels", [[0, 5, "X"]], meta={}),
    "doccano relations": both("entities", [{"id": 4, "label": "X", "start_offset": 0, "end_offset": 5}], relations=[]),
    "label studio": [task(ONE, REGION), task(TWO)],
    "label studio min": [{"text": ONE, "label": [REGION], "annotation_id": 1}, {"text": TWO, "annotation_id": 2}],
    "spacy": [[ONE, {"entities": [[0, 5, "X"]]}], [TWO, {"entities": []}]],
    "prodigy": [
        {
            "text": ONE,
            "tokens": [{"text": w} for w in WORDS[0]],
            "spans": [{**REGION, "label": "X"}],
            "answer": "accept",
        },
        {"text": TWO, "spans": [], "answer": "accept"},
    ],
    "spacy doc": [
        {"text": ONE, "ents": [{"start": 0, "end": 5, "label": "X"}], "spans": {}, "tokens": PLACES[0]},
        {"text": TWO, "ents": [], "spans": {}, "cats": {}, "tokens": PLACES[1]},
    ],
    "spacy span group": [
        {"text": ONE, "spans": {"sc": [{"start": 0, "end": 5, "label": "X", "kb_id": ""}]}},
        {"text": TWO, "spans": {"sc": []}},
    ],
    "post label": both("entities", [[0, 5, "X"]], label="offensive"),
    "post labels": both("spans", [[0, 5, "X"]], labels=["hate", "other"]),
    "post number": both("spans", [[0, 5, "X"]], label=1),
    "phrases": [{"sentence": ONE, "phrase": "चल हट", "type": "X"}, {"sentence": TWO, "phrase": None, "type": None}],
}
SAVED = {
    "lines": lambda records: ("a.jsonl", lines(*records)),
    "lines called json": lambda records: ("a.JSON", "\ufeff" + lines(*records).replace("\n", "\r\n\r\n")),
    "list": lambda records: ("a.json", json.dumps(records)),
    "indented": lambda records: ("a.jsonl", json.dumps(records, indent=1)),
    "wrapped": lambda records: ("a.txt", json.dumps({"version": 1, "data": records}, indent=1)),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("kind", RECORDS)
def test_every_export_however_it_is_saved(files, kind, saved):
    assert files.read(*SAVED[saved](RECORDS[kind])) == EXPECTED
    assert files.notes == {}
    assert files.read(*SAVED[saved](RECORDS[kind]), "text") == ["चल हट !", "ठीक है"]


@pytest.mark.parametrize(
    "frame",
    [
        {"tokens": WORDS, "tags": TAGS},
        {"tokens": dict(enumerate(WORDS)), "tags": dict(enumerate(TAGS))},
        {"columns": ["tokens", "tags"], "index": [0, 1], "data": PAIRS},
        {"text": [ONE, TWO], "label": [[[0, 5, "X"]], []]},
    ],
)
def test_data_frames_saved_by_column(files, frame):
    assert files.read("a.json", json.dumps(frame)) == EXPECTED


def test_integer_tags_and_labels(files):
    assert files.read("a.jsonl", lines({"tokens": ["a", 7], "ner_tags": [1, 0]}), tag_names="O,B-X") == ["a/B-X 7"]
    assert files.notes == {"number-as-word": 1}
    old_doccano = {"text": "a", "annotations": [{"label": 1, "start_offset": 0, "end_offset": 1}]}
    assert files.read("a.jsonl", lines(old_doccano), tag_names="unused,X") == ["a/B-X"]


def test_tasks_that_nobody_annotated_are_not_taken_for_all_o(files):
    twice = task(ONE)
    twice["annotations"] += task(ONE, REGION, ground_truth=True)["annotations"]
    content = json.dumps([twice, task(TWO, was_cancelled=True), {"data": {"text": TWO}, "annotations": []}])
    assert files.read("a.json", content) == EXPECTED[:1]
    assert files.notes == {"several-annotations": 1, "not-annotated": 2}
    assert len(files.read("a.json", content, "text")) == 3


def test_a_region_is_known_by_its_labels_whatever_its_type(files):
    assert (
        files.read("a.json", json.dumps([task(ONE, REGION)]).replace('"type": "labels"', '"type": "Labels"'))
        == EXPECTED[:1]
    )


def test_stored_sentences_read_back(tmp_path):
    sentences = [
        with_tags(sentence_from_text(" क,\u2028ख  ख।"), ["B", "O", "B-X", "I-X", "O"]),
        sentence_from_text(" "),
    ]
    save_sentences(tmp_path / "a.jsonl", sentences)
    corpus = read_corpus(tmp_path / "a.jsonl")
    assert (corpus.sentences, corpus.notes) == (sentences, [])


def test_text_that_is_not_the_words_is_told(files):
    assert files.read("a.jsonl", lines({"text": "c", "words": ["d"], "tags": ["B"]})) == ["d/B"]
    assert files.notes == {"text-differs": 1}


GOOD = {"tokens": ["a"], "tags": ["O"]}


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (lines(GOOD) + '{"tokens": ["a"\n' + lines(GOOD), 2, "not valid JSON"),
        ('[\n{"text": "a", "label": []}\n{"text": "b"}]', 3, "a comma"),
        ('{"data": [\n{"tokens": ["a"], "tags": ["O"]},\n{"tokens": ["a"], "tags": []}]}', 3, "1 word but 0 tags"),
        (lines(GOOD, {"tokens": ["a"], "tags": None}), 2, "1 word but 0 tags"),
        (lines(GOOD, {"tokens": ["a"]}), 2, "no known labels"),
        (lines(GOOD, {"tokens": [None], "tags": ["O"]}), 2, "None is no word"),
        (lines(GOOD, {"tokens": ["a"], "tags": [0]}), 2, "--tag-names"),
        (lines(GOOD, {"tokens": ["a"], "spans": [[0, 1, "X"]]}), 2, "need the text"),
        (lines(GOOD, 7), 2, "no record"),
        (lines({"text": "a b", "label": 1}), 1, "whole sentence"),
        (lines({"text": "a", "mine": [REGION], "annotation_id": 1}), 1, "known to hold labels"),
        (lines({"train": [GOOD], "test": [GOOD]}), 1, "several lists"),
        (lines(GOOD) + '{"text": "a \\ud83d", "label": []}', 2, "lone surrogate"),
        (lines(GOOD) + '{"tokens": ["\\ud83d"], "tags": ["O"]}', 2, "lone surrogate"),
        pytest.param('{"a":' * 60 + "1" + "}" * 60, 1, "50 levels", id="deep"),
        pytest.param("[" * 100_000, 1, "50 levels", id="deeper"),
        pytest.param('{"text": ' + "1" * 5000 + "}", 1, "too many digits", id="long number"),
    ],
)
def test_broken_records_are_refused(files, content, line, cause):
    files.refused("a.jsonl", content, line, cause)

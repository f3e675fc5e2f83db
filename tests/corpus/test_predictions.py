import json

import pytest

from spanflow.scoring.alignment import read_gold_and_predicted
from spanflow.settings.reading import ReadOptions
from tests.support.corpora import lines, show


def read(files, gold, predicted, **options):
    paths = (str(files.write(*each)) for each in (gold, predicted))
    return [list(map(show, corpus)) for corpus in read_gold_and_predicted(*paths, ReadOptions(**options))]


def results(start):
    return [{"result": [{"type": "labels", "value": {"start": start, "end": start + 1, "labels": ["X"]}}]}]


TASK = {"data": {"text": "a b"}, "annotations": results(0), "predictions": results(2)}


@pytest.mark.parametrize("file", [("a.json", json.dumps([TASK])), ("a.conll", "a\tI-X\nb\tO\nc\tI-X\n")])
def test_a_file_agrees_with_itself(files, file):
    gold, predicted = read(files, file, file)
    assert gold == predicted
    assert gold[0].startswith("a/B-X b")


def test_label_studio_predictions_are_read_only_from_a_file_of_predictions(files):
    unannotated = json.dumps([{**TASK, "annotations": []}])
    assert read(files, ("a.json", json.dumps([TASK])), ("b.json", unannotated)) == [["a/B-X b"], ["a b/B-X"]]
    assert files.read("a.json", json.dumps([TASK]), "predicted") == ["a/B-X b"]
    files.refused("a.json", unannotated, None, "never annotated")


def test_predictions_for_rows_that_were_skipped_are_left_out(files):
    gold, predicted = ("a.csv", "text,phrase\na,x\nb,b\n"), ("b.conll", "a\tO\n\nb\tB-SPAN\n")
    assert read(files, gold, predicted, skip_bad_rows=True) == [["b/B-SPAN"]] * 2


def test_raw_gold_is_split_as_an_earlier_model_split_it(files):
    predicted = lines({"text": "a :)", "words": ["a", ":", ")"], "tags": ["B-SPAN", "O", "O"]})
    assert read(files, ("a.csv", "text,phrase\na :),a\n"), ("b.jsonl", predicted)) == [["a/B-SPAN : )"]] * 2

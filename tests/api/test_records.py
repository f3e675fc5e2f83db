"""What one function returns, the next accepts."""

import datetime
import json
import pickle

import pytest
from hypothesis import given, settings

import spanflow
from spanflow.corpus.record import to_record
from spanflow.errors import InputError
from tests.support.corpora import sentences
from tests.support.models import toy_splits, train_tiny_model

GOLD = toy_splits("chunks")["test"]


@pytest.fixture(scope="module")
def tagger(tmp_path_factory, tiny_encoder):
    folder = tmp_path_factory.mktemp("model")
    return spanflow.Tagger.load(train_tiny_model(folder, tiny_encoder, toy_splits("chunks", train=32), epochs=3))


@pytest.fixture(scope="module")
def tagged(tagger):
    records = tagger.tag([each.text for each in GOLD])
    assert any(record.spans for record in records)
    return records


def test_every_export_is_there():
    assert all(hasattr(spanflow, name) and name in dir(spanflow) for name in spanflow.__all__)


def test_files_and_records_score_as_the_command_does(tagged, tmp_path, cli):
    gold, predicted = spanflow.write(GOLD, tmp_path / "gold.conll"), spanflow.write(tagged, tmp_path / "found.csv")
    expected = json.loads(cli("score", gold, predicted, "--json").out)
    assert expected["predicted_spans"]
    for one in (gold, GOLD, spanflow.read(gold)):
        for other in (predicted, tagged, json.loads(json.dumps(tagged))):
            assert spanflow.score(one, other) == expected
    assert spanflow.score(gold, tagged, read={"format": "conll"}) == expected
    with pytest.raises(InputError, match=r"^predicted:1: .*24 sentences and the predictions have 23"):
        spanflow.score(gold, tagged[1:])


def test_a_tagger_tags_records_files_and_its_own_results(tagger, tagged, tmp_path):
    gold = spanflow.write(GOLD, tmp_path / "gold.conll")
    for texts in (gold, GOLD, spanflow.read(gold), iter(tagged)):
        assert [each.spans for each in tagger.tag(texts)] == [each.spans for each in tagged]
    assert tagger.tag(tagged[0])[0].spans == tagged[0].spans
    rows = [{"id": 7, "note": GOLD[0].text}, {"id": 8, "note": None}]
    found = tagger.tag(rows, read={"text_column": "note"})
    assert [(each.id, each.spans) for each in found] == [(7, tagged[0].spans), (8, [])]
    assert tagger.tag([]) == []


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.xlsx", "a.conll"])
def test_tagged_records_are_written_and_read_back(tagged, tmp_path, name):
    back = spanflow.read(spanflow.write(tagged, tmp_path / name))
    assert [(each.words, each.tags) for each in back] == [(each.words, each.tags) for each in tagged]


def test_writing_keeps_scores_other_keys_and_empty_rows(tagger, tagged, tmp_path):
    records = [{**each, "label": "news", "day": datetime.date(2025, 1, 2)} for each in [*tagger.tag([""]), *tagged]]
    lines = spanflow.write(records, tmp_path / "a.jsonl").read_text(encoding="utf-8").splitlines()
    assert list(map(json.loads, lines)) == [each | {"day": "2025-01-02"} for each in records]
    spans = [span for record in tagged for span in record.spans]
    table = spanflow.write(records, tmp_path / "spans.csv", to="spans").read_text(encoding="utf-8")
    assert table.count("news") == len(spans)
    assert f",{spans[0].score}" in table
    assert spanflow.write(records, tmp_path / "a.html").read_text(encoding="utf-8").count("<mark ") == len(spans)
    assert spanflow.write([], tmp_path / "none.jsonl").read_text() == ""


def test_writing_refuses_labels_that_disagree_and_never_replaces_its_input(tmp_path):
    record = next(to_record(each) for each in GOLD if len(each.spans) > 1)
    del record.spans[0]
    with pytest.raises(InputError, match=r"^data:1: "):
        spanflow.write([record], tmp_path / "a.jsonl")
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="also an input"):
        spanflow.write(spanflow.write(GOLD, tmp_path / "a.jsonl"), tmp_path / "a.jsonl")


@settings(max_examples=30)
@given(sentences())
def test_a_notebook_marks_each_span_of_any_sentence(sentence):
    [record] = spanflow.read([sentence])
    assert record._repr_html_().count("<mark ") == len(sentence.spans)


def test_a_notebook_shows_text_as_text():
    words = ["<script>", "a&b", "$x$"]
    records = spanflow.read([{"words": words, "tags": ['B-"><b>', "O", "O"]}] * 60)
    records[0].update(file="<i>", line=3)
    page = records._repr_html_()
    assert not any(raw in page for raw in ("<script>", "<b>", "<i>", "a&b", ":root"))
    assert ">&lt;script&gt;</mark> a&amp;b" in page
    assert "The first 50 of 60 records" in page
    assert records[:2]._repr_html_().count("<mark ") == 2
    del records[0]["text"]
    assert records._repr_html_() is None


def test_results_show_scores_and_errors_and_stay_plain_data(tagger, tagged):
    assert "data-score=" in tagged._repr_html_()
    relabelled = spanflow.read(tagged, read={"one_type": "OTHER"})
    errors = tagger.evaluate(relabelled).errors._repr_html_()
    assert errors.count('class="lost"') == errors.count('class="wrong"') == sum(len(each.spans) for each in tagged)
    assert pickle.loads(pickle.dumps(tagged)) == json.loads(json.dumps(tagged)) == tagged

import json
from pathlib import Path

import pytest

import spanflow
from spanflow.corpus.writing import write_corpus
from tests.support.models import toy_splits
from tests.support.tags import with_tags

MODEL = Path(__file__).parent.parent / "fixtures" / "models-0.1" / "flow-exported"


@pytest.fixture
def gold(tmp_path):
    """The model's own output, but for line 2, which has lost its spans."""
    tagged = [each for each in spanflow.Tagger.load(MODEL).stream(toy_splits("chunks")["train"]) if each.spans][:6]
    tagged[1] = with_tags(tagged[1], "O" * len(tagged[1]))
    write_corpus(tagged, tmp_path / "gold.jsonl")
    return tmp_path / "gold.jsonl"


def test_it_gives_the_scores_of_tag_and_score_and_the_wrong_sentences(cli, gold, tmp_path):
    cli("tag", "--model", MODEL, gold, "--out", tmp_path / "predicted.conll")
    scores = json.loads(cli("score", gold, tmp_path / "predicted.conll", "--json").out)
    found = json.loads(cli("evaluate", "--model", MODEL, gold, "--json", "--device", "cpu").out)
    [error] = found.pop("errors")
    assert found == scores | {"left_out": 0}
    assert (error["file"], error["line"], error["gold"], set(error["kinds"])) == (str(gold), 2, [], {"spurious"})
    printed = cli("evaluate", "--model", MODEL, gold).out
    assert f"Wrong sentences: 1\n{gold}:2: {error['text']}\n    gold: -\n" in printed
    assert f"[{error['predicted'][0]['text']} " in printed


def test_a_model_does_not_differ_from_itself(cli, gold):
    printed = cli("evaluate", "--model", MODEL, "--against", MODEL, gold).out
    assert "Fixed: 0\n\nBroken: 0\n" in printed
    assert "not detectably different from" in printed
    assert "(p = 1)" in printed


def test_types_that_the_model_lacks_are_named_and_plain_text_is_refused(cli, gold, tmp_path):
    assert "never gives OTHER" in cli("evaluate", "--model", MODEL, gold, "--one-type", "OTHER").err
    (tmp_path / "posts.txt").write_text("वह घर जा रहा है।\nराम ने कहा।\n")
    assert cli("evaluate", "--model", MODEL, tmp_path / "posts.txt").status == 2

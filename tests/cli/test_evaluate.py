import json
from dataclasses import replace
from pathlib import Path

import pytest

import spanflow
from benchmarks.posts import joined
from spanflow.corpus.writing import write_corpus
from spanflow.errors import InputError
from tests.support.models import toy_splits, train_tiny_model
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
    of_posts = {key: found.pop(key) for key in list(found) if "post" in key}
    assert found == scores | {"left_out": 0}
    assert (of_posts["gold_posts"], of_posts["flagged_posts"], of_posts["post_recall"]) == (5, 6, 1)
    assert (error["file"], error["line"], error["gold"], set(error["kinds"])) == (str(gold), 2, [], {"spurious"})
    printed = cli("evaluate", "--model", MODEL, gold).out
    assert f"Wrong sentences: 1\n{gold}:2: {error['text']}\n    gold: -\n" in printed
    assert f"[{error['predicted'][0]['text']} " in printed


def test_training_sentences_are_left_out_and_counted_by_a_model_that_holds_no_text(cli, tiny_encoder, tmp_path):
    splits = toy_splits(train=20, dev=5, test=9)
    seen, new = splits["train"], splits["test"]
    trained = train_tiny_model(tmp_path, tiny_encoder, splits, frozen={}, epochs=8)
    model = spanflow.Tagger.load(trained).save(tmp_path / "saved")
    respelt = replace(seen[0], text=seen[0].text + " ")
    write_corpus([*seen[1:], *new, respelt, joined([new[0], seen[1]])], mixed := tmp_path / "mixed.jsonl")
    found, fair = json.loads(cli("evaluate", "--model", model, mixed, "--json").out), spanflow.Tagger.load(model)
    assert (found["left_out"], found["sentences"], found["span_f1"]) == (21, 9, fair.evaluate(new).span_f1)
    assert found["span_f1"] > 0
    compared = cli("evaluate", "--model", MODEL, "--against", model, mixed)
    assert "Left out: 21 sentences" in compared.out
    assert f"{MODEL} has no record of its training sentences" in compared.err
    with pytest.raises(InputError, match="trained on every one"):
        fair.evaluate(seen)
    stored = b"".join(path.read_bytes() for path in model.iterdir() if path.name != "tokenizer.json")
    assert not any(word.encode() in stored for each in seen for word in each.words if len(word) > 2)


def test_a_model_does_not_differ_from_itself(cli, gold):
    printed = cli("evaluate", "--model", MODEL, "--against", MODEL, gold).out
    assert "Fixed: 0\n\nBroken: 0\n" in printed
    assert "not detectably different from" in printed
    assert "(p = 1)" in printed


def test_types_that_the_model_lacks_are_named_and_plain_text_is_refused(cli, gold, tmp_path):
    assert "never gives OTHER" in cli("evaluate", "--model", MODEL, gold, "--one-type", "OTHER").err
    (tmp_path / "posts.txt").write_text("वह घर जा रहा है।\nराम ने कहा।\n")
    assert cli("evaluate", "--model", MODEL, tmp_path / "posts.txt").status == 2

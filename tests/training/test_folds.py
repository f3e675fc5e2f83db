import pytest

from spanflow.corpus.sentence import Span
from spanflow.files import read_json
from spanflow.scoring.metrics import score
from spanflow.tagger.emissions import decode_saved
from spanflow.training.folds import Heads, lightened
from tests.support.models import tiny_fit, toy_splits, train_tiny_model

SPLITS = toy_splits("slang", train=48)


def test_a_head_answers_as_the_model_that_ordinary_training_makes(tiny_encoder, tmp_path):
    settings = {"head": "crf", "frozen": {}, "epochs": 3, "keep_last": 1, "learning_rate": 2e-2}
    trained = train_tiny_model(tmp_path, tiny_encoder, SPLITS, **settings).parent
    found = Heads(tiny_fit(tiny_encoder, **settings)).answers(SPLITS["train"], SPLITS["dev"])
    assert found == decode_saved(trained, "dev", SPLITS["dev"], "viterbi")
    assert score(SPLITS["dev"], found)["correct_spans"]


def test_no_sentence_is_tagged_by_a_head_that_learnt_from_it_or_a_copy(tiny_encoder, monkeypatch):
    asked, beside = [*SPLITS["dev"], SPLITS["dev"][0].with_spans([Span((0,), "X")])], SPLITS["train"]

    def answers(_, train, fold):
        assert {each.text for each in train} == {each.text for each in [*beside, *asked]} - {each.text for each in fold}
        return fold

    monkeypatch.setattr(Heads, "answers", answers)
    assert Heads(tiny_fit(tiny_encoder, frozen={})).out_of_fold(asked, 3, beside=beside) == asked


def test_a_head_with_no_span_to_learn_from_finds_none(tiny_encoder):
    blank = [each.with_spans(()) for each in SPLITS["train"]]
    assert Heads(tiny_fit(tiny_encoder, frozen={})).answers([], SPLITS["train"]) == blank


@pytest.mark.parametrize(("sentences", "epochs"), [(300, 8), (1000, 4), (50_000, 2)])
def test_lightened_heads_read_many_sentences_fewer_times(sentences, epochs):
    fit = lightened(tiny_fit("any", frozen={}, epochs=8, keep_last=5), sentences)
    assert (fit.frozen.members, fit.training.epochs) == (1, epochs)


@pytest.mark.parametrize("right", [True, False])
def test_folds_give_weight_to_weak_labels_only_if_they_help(tiny_encoder, tmp_path, right):
    splits = toy_splits("slang", train=130, test=0)
    gold, weak = splits["train"][:24], splits["train"][24:]
    weak = weak if right else [each.with_spans([Span((0,), "INF")]) for each in weak]
    settings = {"frozen": {}, "epochs": 2 if right else 5, "learning_rate": 2e-2}
    model = train_tiny_model(tmp_path, tiny_encoder, {"train": gold, "dev": splits["dev"], "weak": weak}, **settings)
    history, learnt = read_json(model.parent / "history.json"), read_json(model / "trained_on.json")
    scores = history["weak_scores"]
    assert scores[str(history["weak_weight"])] == max(scores.values())
    assert (history["weak_weight"] >= 0.3) == (scores["1.0"] > scores["0.0"]) == right
    assert (history["epochs"][-1]["dev_span_f1"] > scores["0.0"] + 0.2) or not right
    assert (len(learnt["keys"]), len(learnt["weak"])) == (24, 106)

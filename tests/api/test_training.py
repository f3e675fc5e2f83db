import gc
import tempfile

import pytest

import spanflow
from spanflow.corpus.record import to_record
from spanflow.corpus.writing import write_corpus
from spanflow.errors import InputError
from tests.support.models import SMALL_CONTEXT, toy_splits

SPLITS = toy_splits("slang")
ROWS = [
    {"sentence": each.text, "phrase": "; ".join(dict.fromkeys(map(each.phrase, each.spans)))}
    for each in SPLITS["train"]
]


def test_rows_give_a_tagger_that_scores_saves_and_leaves_nothing_behind(tiny_encoder, tmp_path, monkeypatch, log):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    tagger = spanflow.train(
        ROWS,
        read={"one_type": "INF"},
        encoder=str(tiny_encoder),
        frozen=SMALL_CONTEXT,
        training={"learning_rate": 1e-2},
    )
    assert "sentences of train are held out" in log.text
    gold = SPLITS["test"]
    found, records = tagger.evaluate(gold), tagger.tag([each.text for each in gold])
    assert found.span_f1 > 0.8
    assert spanflow.score(gold, records).span_f1 == found.span_f1
    assert spanflow.score(list(map(to_record, gold)), records).types["INF"]["f1"] == found.types["INF"]["f1"]
    assert tagger.evaluate(records).exact_match == 1
    assert tagger.save("kept").is_dir()
    with pytest.raises(InputError, match="already holds something"):
        tagger.save(".")
    del tagger
    gc.collect()
    assert not list(tmp_path.glob("spanflow-*"))
    assert spanflow.Tagger.load("kept").tag([each.text for each in gold]) == records


def test_a_check_that_is_lowered_to_a_warning_lets_training_go_on(tiny_encoder, log):
    settings = {"encoder": str(tiny_encoder), "frozen": SMALL_CONTEXT, "training.epochs": 1}
    assert spanflow.train(ROWS[:9], ROWS[:5], validation={"grades": {"leaks": "warning"}}, **settings).labels
    assert "[leaks]" in log.text


def test_files_and_records_of_the_same_sentences_train_the_same_model(tiny_encoder, tmp_path):
    halves = SPLITS["train"][:10], SPLITS["train"][10:20]
    for number, sentences in enumerate((*halves, SPLITS["dev"])):
        write_corpus(sentences, tmp_path / f"{number}.conll")
    settings = {"encoder": str(tiny_encoder), "frozen": SMALL_CONTEXT, "training.epochs": 1}
    first = spanflow.train([tmp_path / "0.conll", tmp_path / "1.conll"], str(tmp_path / "2.conll"), **settings)
    second = spanflow.train(map(to_record, SPLITS["train"][:20]), SPLITS["dev"], **settings)
    for ours, theirs in zip(*(each.probabilities(SPLITS["test"]) for each in (first, second)), strict=True):
        assert ours == pytest.approx(theirs)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (ROWS, {"training": {"epoch": 3}}, "training.epoch: .*did you mean 'epochs'"),
        (ROWS, {"read": {"sheets": "a"}}, "read.sheets: "),
        ([*ROWS[:2], {"sentence": "वह घर गया", "phrase": "आग बबूला"}], {}, "train:3: "),
        ([], {}, "train is empty"),
        ([to_record(each.with_provenance(weak=True)) for each in SPLITS["train"]], {}, "people's labels as dev"),
        (ROWS, {"dev": ROWS[:5]}, r'(?s)^dev:1: .*also in train.*validation={"grades": {"leaks": "warning"}}'),
        (ROWS, {"validation": {"labels": ["INF"]}}, "SPAN .*is not a known label"),
        (ROWS, {"validation": {"grade": {}}}, "validation.grade: "),
        ([("वह घर गया", "घर")], {}, "a list of records"),
        ("nowhere.csv", {}, "nowhere.csv"),
    ],
)
def test_bad_input_is_named(data, settings, message):
    with pytest.raises(InputError, match=message):
        spanflow.train(data, **settings)

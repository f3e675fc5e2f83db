"""Calibrated scores and a model's threshold, from training to each place that uses them."""

import json
import shutil
from itertools import product

import numpy as np
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

import spanflow
from spanflow.corpus.codec import IOB2
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.writing import write_corpus
from spanflow.errors import InputError
from spanflow.scoring.calibration import Calibration
from spanflow.serving.app import build_app
from spanflow.serving.champion_watcher import Follower
from spanflow.tagger.calibrating import calibrate
from spanflow.tagger.emissions import save_scores
from spanflow.tagger.export.run import export
from spanflow.tagger.folder import CALIBRATION
from spanflow.tagger.heads.decoders import DECODERS, Scores, TagSet, decode
from spanflow.tagger.heads.viterbi import Chain
from tests.support.models import SMALL_CONTEXT, toy_splits, with_doubtful_spans
from tests.support.tags import from_tags

TYPED = TagSet(labels=("B-X", "I-X", "B-Y", "I-Y", "O"))
SPLITS = with_doubtful_spans(toy_splits(dev=60))
TEXTS = [sentence.text for sentence in SPLITS["test"]]


@settings(max_examples=30)
@given(st.lists(st.integers(0, 4), max_size=3), st.booleans(), st.sampled_from(list(DECODERS)), st.integers(0, 9999))
def test_a_spans_probability_is_that_of_all_paths_which_hold_it(lengths, chained, decoder, seed):
    random = np.random.default_rng(seed)
    logits = random.normal(size=(sum(lengths), 5)).astype(np.float32)
    chain = Chain(*(chained * random.normal(size=shape).astype(np.float32) for shape in (5, (5, 5), 5)))
    scores = Scores(logits, np.array(lengths, dtype=np.int64), chain if chained else None)
    sentences = [Sentence.from_words(["क"] * length) for length in lengths]
    tagged = decode(sentences, scores, TYPED, decoder, keep_stray=False, calibration=Calibration())
    assert tagged == decode(sentences, scores, TYPED, decoder, keep_stray=False)
    for sentence, own in zip(tagged, np.split(logits, np.cumsum(lengths, dtype=int)), strict=False):
        for span in sentence.spans:
            paths = np.array(list(product(range(5), repeat=len(own))))
            inner = own[np.arange(len(own)), paths].sum(1) + chain.transitions[paths[:, :-1], paths[:, 1:]].sum(1)
            weights = np.exp(chain.start[paths[:, 0]] + inner + chain.end[paths[:, -1]])
            holding = [span in IOB2.decode([TYPED.labels[label] for label in path]) for path in paths]
            expected = [weights[holding].sum() / weights.sum()] * len(span)
            assert [span.score] * len(span) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("count", "tag", "fitted_on"), [(20, "B-X", 20), (3, "B-X", 0), (20, "O", 0)])
def test_a_dev_that_is_tiny_or_has_no_spans_is_not_fitted_on(tmp_path, log, count, tag, fitted_on):
    logits = np.tile(np.float32([3, 0, 0, 0, 0]), (count, 1))
    save_scores(tmp_path, {"dev": Scores(logits, np.ones(count, np.int64))}, TYPED)
    assert calibrate(tmp_path, [from_tags(["क"], [tag])] * count, "viterbi").spans == fitted_on
    assert ("not calibrated" in log.text) == (not fitted_on)


@pytest.fixture(scope="module")
def tagger(tiny_encoder):
    small = {"encoder": str(tiny_encoder), "frozen": SMALL_CONTEXT, "training": {"learning_rate": 1e-2, "epochs": 3}}
    return spanflow.train(SPLITS["train"], SPLITS["dev"], target_precision=0.99, **small)


def test_the_threshold_gives_the_precision_on_dev_unless_the_caller_has_another(tagger):
    own, every = tagger.evaluate(SPLITS["dev"]), tagger.evaluate(SPLITS["dev"], min_score=0)
    assert tagger.calibrated
    assert every.span_precision < 0.99 <= own.span_precision
    assert (own.threshold, "threshold" in every) == (tagger.threshold, False)
    scores = [
        span.score
        for record in tagger.tag([each.words for each in SPLITS["dev"]], min_score=0)
        for span in record.spans
    ]
    assert np.mean(scores) == pytest.approx(every.span_precision, abs=0.03)
    with pytest.raises(InputError, match="min_score is 90"):
        tagger.tag(TEXTS, min_score=90)


def test_both_survive_saving_and_exporting(tagger, tmp_path):
    assert spanflow.Tagger.load(tagger.save(tmp_path / "saved")).tag(TEXTS) == tagger.tag(TEXTS)
    export(tmp_path / "saved", tmp_path / "fast", SPLITS["dev"], max_loss=100)
    fast = spanflow.Tagger.load(tmp_path / "fast")
    assert (fast.calibrated, fast.threshold) == (True, tagger.threshold)


def test_the_commands_use_the_threshold(tagger, cli, tmp_path):
    write_corpus(SPLITS["dev"], dev := tmp_path / "dev.jsonl")

    def found(*flags):
        records = map(json.loads, cli("tag", "--model", tagger.folder, dev, *flags).out.splitlines())
        scores = json.loads(cli("evaluate", "--model", tagger.folder, dev, "--json", *flags).out)
        assert sum(len(record["spans"]) for record in records) == scores["predicted_spans"]
        return scores["predicted_spans"]

    assert found() < found("--min-score", 0)
    for command in (["evaluate"], ["tag", "--to", "html"]):
        assert f"score under {tagger.threshold:g} are left out" in cli(*command, "--model", tagger.folder, dev).out
    assert cli("evaluate", "--model", tagger.folder, dev, "--min-score", 90).status == 2


def test_the_server_uses_the_threshold(tagger):
    client, own, every = (
        TestClient(build_app(Follower(str(tagger.folder), None)), "http://127.0.0.1"),
        tagger.tag(TEXTS),
        tagger.tag(TEXTS, min_score=0),
    )
    assert own != every
    assert client.post("/tag", json={"texts": TEXTS}).json()["records"] == own
    assert client.post("/invocations", json={"inputs": TEXTS}).json()["predictions"] == own
    assert client.post("/tag", json={"texts": TEXTS, "threshold": 0}).json()["records"] == every
    assert client.get("/page/state").json()["threshold"] == tagger.threshold


@pytest.mark.parametrize(
    ("stored", "message"), [({"format": 1, "slope": -1}, "damaged"), ({"format": 99}, "later release")]
)
def test_a_calibration_that_cannot_be_read_is_refused(tagger, tmp_path, stored, message):
    model = shutil.copytree(tagger.folder, tmp_path / "model")
    (model / CALIBRATION).write_text(json.dumps(stored))
    with pytest.raises(InputError, match=f"{CALIBRATION}.*{message}"):
        spanflow.Tagger.load(model)

"""Train, save, load, predict and export: the same for every head."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.posts import posts_of
from spanflow.corpus.sentence import Sentence
from spanflow.files import read_versioned
from spanflow.scoring.metrics import score
from spanflow.tagger.emissions import decode_saved
from spanflow.tagger.export.run import export
from spanflow.tagger.folder import Manifest, read_calibration
from spanflow.tagger.heads.decoders import DECODERS
from spanflow.tagger.tagger import Tagger
from tests.support.encoders import make_encoder
from tests.support.models import tangled_splits, toy_splits, train_tiny_model

CASES = {
    "softmax": ("bert", "groups", {"head": "softmax", "class_weights": "inverse_frequency"}),
    "flow": ("xlm-roberta", "slang", {"head": "flow"}),
    "flow both ways": ("albert", "chunks", {"head": {"kind": "flow", "bidirectional": True, "exponential": "exact"}}),
    "crf": ("bert", "chunks", {"head": "crf", "subwords": {"labels": "all", "max_length": 16}}),
    "frozen softmax": ("xlm-roberta", "groups", {"frozen": {}, "subwords": {"max_length": 16}}),
    "frozen flow": ("albert", "slang", {"frozen": {"context": [1, 2]}, "head": "flow"}),
    "frozen crf, fine-tuned": ("bert", "chunks", {"frozen": {"fine_tune": "always"}, "head": "crf"}),
    "spans": ("xlm-roberta", "groups", {"head": "spans", "subwords": {"max_length": 16}}),
    "frozen spans, fine-tuned": (
        "bert",
        "tangled",
        {"frozen": {"fine_tune": "always"}, "head": "spans", "learning_rate": 1e-2},
    ),
}
EMPTY = Sentence.from_words([])


def tolerance(model):
    """Context layers read states in float16, where the least difference can tip the rounding."""
    return 1e-3 if Manifest.read(model).context else 1e-5


@pytest.fixture(scope="module", params=CASES)
def trained(request, tmp_path_factory):
    kind, task, settings = CASES[request.param]
    folder, splits = tmp_path_factory.mktemp("head"), tangled_splits() if task == "tangled" else toy_splits(task)
    splits = {name: [*sentences[:5], EMPTY, *sentences[5:]] for name, sentences in splits.items()}
    encoder = make_encoder(folder / "encoder", kind)
    model = train_tiny_model(folder, encoder, splits, epochs=6, **settings)
    encoder.rename(folder / "gone")
    export(model, folder / "exported", splits["dev"], max_loss=5)
    return model, folder / "exported", splits


@pytest.fixture(params=["torch", "onnx"])
def tagger(request, trained, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    return Tagger.load(trained[request.param == "onnx"])


def test_it_learns(tagger, trained):
    test = trained[2]["test"]
    assert score(test, list(tagger.stream(test)))["span_f1"] > 0.9


def test_a_post_gets_the_spans_of_its_sentences(tagger, trained):
    test = trained[2]["test"]
    alone, found = posts_of(list(tagger.stream(test)), 5), list(tagger.stream(posts_of(test, 5)))
    assert score(alone, found)["span_f1"] > 0.985


@pytest.mark.parametrize("decoder", DECODERS)
def test_the_loaded_model_predicts_as_the_saved_scores_do(trained, decoder):
    model, _, splits = trained
    saved = decode_saved(model.parent, "test", splits["test"], decoder, read_calibration(model))
    loaded = list(Tagger.load(model, decoder=decoder).stream(splits["test"]))
    assert [each.spans for each in loaded] == [each.spans for each in saved]
    for one, other in zip(loaded, saved, strict=True):
        assert one.spans != other.spans or [span.score for span in one.spans] == pytest.approx(
            [span.score for span in other.spans], abs=tolerance(model)
        )


def test_the_history_tells_the_kept_models_dev_scores(trained):
    model, _, splits = trained
    history = read_versioned(model.parent / "history.json")
    kept, found = history["epochs"][history["kept_epoch"] - 1], list(Tagger.load(model).stream(splits["dev"]))
    assert kept["dev_macro_f1"] == score(splits["dev"], found)["macro_f1"]
    assert kept["dev_span_f1"] == max(epoch["dev_span_f1"] for epoch in history["epochs"])


def test_the_export_has_nearly_the_same_probabilities(trained):
    original, exported = (np.concatenate(Tagger.load(each).probabilities(trained[2]["test"])) for each in trained[:2])
    assert np.abs(original - exported).mean() < 0.003
    np.testing.assert_allclose(exported.sum(1), 1, atol=1e-5)


def test_batch_mates_order_and_threads_change_no_prediction(tagger, trained):
    sentences = [*trained[2]["test"], Sentence.from_words(["राम", "ने", "क" * 99] * 60)]
    alone = {sentence: tagger.probabilities([sentence])[0] for sentence in sentences}
    orders = [random.Random(seed).sample(sentences, len(sentences)) for seed in range(3)]
    with ThreadPoolExecutor(3) as pool:
        for order, found in zip(orders, pool.map(tagger.probabilities, orders), strict=True):
            for sentence, chances in zip(order, found, strict=True):
                assert chances.shape == (len(sentence), len(tagger.labels))
                np.testing.assert_allclose(chances, alone[sentence], atol=tolerance(trained[0]))
    assert list(tagger.stream(orders[0])) == [next(tagger.stream([sentence])) for sentence in orders[0]]

"""Training on cached states, and fine-tuning afterwards."""

import logging
import shutil

import numpy as np
import pytest
import torch
from pydantic import ValidationError
from safetensors.torch import load_file, save_file

from spanflow import progress
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError
from spanflow.settings.model import Fit
from spanflow.tagger.context.features import spelling_rows
from spanflow.tagger.encoder.pretrained import TorchEncoder
from spanflow.tagger.folder import CONTEXT_WEIGHTS, Manifest
from spanflow.tagger.tagger import Tagger
from spanflow.training.frozen import fine_tuning, with_layers
from spanflow.training.prepare import prepare
from spanflow.training.run import train
from tests.support.encoders import make_encoder
from tests.support.models import tiny_fit, toy_splits, train_tiny_model
from tests.support.training import SMALL, TWO_PHASES, fingerprint, history, interrupted, weights

TUNED = {"fine_tune": "always", "fine_tune_epochs": 2, "fine_tune_rate": 1e-3}


@pytest.fixture
def encoded(tmp_path, monkeypatch):
    """The windows that an encoder reads from now on, with an empty cache."""
    monkeypatch.setenv("SPANFLOW_CACHE", str(tmp_path / "cache"))
    read, states = [], TorchEncoder.states
    monkeypatch.setattr(TorchEncoder, "states", lambda self, windows: read.extend(windows) or states(self, windows))
    return read


def test_states_are_shared_by_seeds_heads_and_a_growing_corpus(tiny_encoder, tmp_path, encoded):
    first = train_tiny_model(tmp_path / "first", tiny_encoder, SMALL, frozen={}, epochs=1)
    assert len(encoded) == sum(map(len, SMALL.values()))
    encoded.clear()
    moved = shutil.copytree(tiny_encoder, tmp_path / "moved")
    grown = SMALL | {"train": SMALL["train"] + toy_splits(train=5, seed=9)["train"]}
    second = train_tiny_model(tmp_path / "second", moved, grown, frozen={}, epochs=1, head="crf", seed=2)
    assert len(encoded) == 5
    one, other = fingerprint(first), fingerprint(second)
    assert {name for name in one if one[name] == other[name]} == {"config.json", "model.safetensors", "tokenizer.json"}

    cached = list(Tagger.load(first, cached_states=True).stream(SMALL["dev"]))
    assert len(encoded) == 5
    assert [each.tags for each in cached] == [each.tags for each in Tagger.load(first).stream(SMALL["dev"])]


@pytest.mark.parametrize("change", ["weights", "layers", "subwords"])
def test_stale_states_are_never_used(tiny_encoder, tmp_path, monkeypatch, change):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    train_tiny_model(tmp_path / "before", encoder, SMALL, frozen={}, epochs=1)
    if change == "weights":
        changed = {name: 2 * value for name, value in load_file(encoder / "model.safetensors").items()}
        save_file(changed, encoder / "model.safetensors")
    settings = {"frozen": {"layers": [2]} if change == "layers" else {}, "epochs": 1}
    settings |= {"subwords": {"max_length": 8}} if change == "subwords" else {}
    warm = train_tiny_model(tmp_path / "warm", encoder, SMALL, **settings)
    monkeypatch.setenv("SPANFLOW_CACHE", str(tmp_path / "empty"))
    cold = train_tiny_model(tmp_path / "cold", encoder, SMALL, **settings)
    torch.testing.assert_close(*(load_file(each / CONTEXT_WEIGHTS) for each in (warm, cold)), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("depth", "kept", "named", "read"),
    [(12, None, None, (4, 6, 8)), (12, 6, None, (3, 5, 6)), (1, None, None, (1,)), (12, None, [12, 1, 1], (1, 12))],
)
def test_which_layers_are_read(tmp_path, depth, kept, named, read):
    (tmp_path / "config.json").write_text(f'{{"num_hidden_layers": {depth}, "hidden_size": 8}}')
    assert with_layers(tiny_fit(tmp_path, layers=kept, frozen={"layers": named}), tmp_path).frozen.layers == read


def test_settings_that_cannot_work_are_refused_before_any_encoding(tiny_encoder, tmp_path, encoded):
    with pytest.raises(InputError, match="names layer 3, but the encoder has 2"):
        train_tiny_model(tmp_path, tiny_encoder, SMALL, frozen={"layers": [3]})
    with pytest.raises(InputError, match="share their weights"):
        train_tiny_model(tmp_path, make_encoder(tmp_path / "albert", "albert"), SMALL, frozen=TUNED, frozen_layers=1)
    with pytest.raises(ValidationError, match=r"set subwords\.labels to first"):
        Fit(frozen={}, subwords={"labels": "all"})
    assert not encoded


def test_a_rate_meant_for_the_other_way_of_training_gets_a_warning(tiny_encoder, tmp_path, log):
    train_tiny_model(tmp_path, tiny_encoder, SMALL, frozen={}, epochs=1, learning_rate=5e-5)
    assert "Set frozen.fine_tune_rate instead" in log.text
    assert "undo its pretraining" not in log.text
    train_tiny_model(tmp_path, tiny_encoder, SMALL, epochs=1, learning_rate=2e-3)
    assert "rate of 0.002, which would undo its pretraining" in log.text


@pytest.mark.parametrize("frozen", [{}, {"fine_tune": "gpu"}, {"fine_tune": "never"}, {"fine_tune": "always"}])
def test_the_settings_alone_decide_whether_the_encoder_learns(monkeypatch, frozen):
    fit = Fit(frozen=frozen)
    without = fine_tuning(fit)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr("spanflow.tagger.encoder.devices._why_not_cuda", lambda: None)
    assert fine_tuning(fit) == without
    assert (without is None) == (fit == Fit(frozen={})) == (frozen != {"fine_tune": "always"})


def test_fine_tuning_starts_from_the_trained_head_and_moves_the_unfrozen_layers(tiny_encoder, tmp_path):
    fit, phases = tiny_fit(tiny_encoder, frozen=TUNED, frozen_layers=1, first_phase_epochs=1), []
    prepare(TWO_PHASES, fit.encoder, fit.subwords, tmp_path / "prepared")
    train(
        tmp_path / "prepared", fit, tmp_path / "out", tmp_path / "saved", on_epoch=lambda _, name: phases.append(name)
    )
    model = tmp_path / "out" / "model"
    found, before, after = history(model), load_file(tiny_encoder / "model.safetensors"), weights(model)
    assert phases == ["first_phase", *["frozen"] * 4, "epochs", "epochs"]
    assert [len(found[phase]) for phase in ("first_phase", "frozen", "epochs")] == [1, 4, 2]
    assert found["epochs"][0]["dev_loss"] < found["frozen"][1]["dev_loss"]
    moved = {name for name in before.keys() & after.keys() if not torch.equal(before[name], after[name])}
    assert moved
    assert all(name.startswith("encoder.layer.1.") for name in moved)
    assert Manifest.read(model).pretrained is None
    assert not any((tmp_path / "saved").iterdir())


@pytest.mark.parametrize("saves", [2, 4])
def test_resuming_in_either_part_gives_the_same_bytes(tiny_encoder, tmp_path, monkeypatch, log, saves):
    settings = {"frozen": TUNED, "epochs": 3, "head": "flow", "device": "cpu"}
    whole = train_tiny_model(tmp_path / "whole", tiny_encoder, SMALL, **settings)
    interrupted(monkeypatch, saves, tmp_path / "broken", tiny_encoder, SMALL, **settings)
    log.clear()
    resumed = train_tiny_model(tmp_path / "broken", tiny_encoder, SMALL, **settings)
    assert sum("dev loss" in message for message in set(log.messages)) == 5 - saves
    assert fingerprint(resumed.parent) == fingerprint(whole.parent)


def test_a_word_is_not_told_of_another_sentence_or_of_words_out_of_reach(tiny_encoder):
    from spanflow.tagger.context.features import Words
    from spanflow.tagger.context.layers import Context

    layers = Context(tiny_fit(tiny_encoder, frozen={"context": [1, 2]}).frozen, 1, 4).eval()
    words = Words(np.ones(12, dtype=np.int64), spelling_rows(["क"] * 12), np.array([2, 10]))
    states = torch.randn(12, 4, requires_grad=True)
    for word, reached in ((0, [0, 1]), (2, [2, 3, 4, 5]), (11, [8, 9, 10, 11])):
        (gradient,) = torch.autograd.grad(layers(states, words)[:, word].sum(), states)
        assert gradient.abs().sum(1).nonzero().flatten().tolist() == reached


def test_spellings_of_one_word_share_features():
    one, other, unlike = (set(spelling_rows([word])[0]) for word in ("Bakwaaas", "bakwas", "2024"))
    assert len(one & other) >= 4
    assert not one & unlike
    assert spelling_rows([]).shape == (0, 8)


def test_a_long_sentence_is_tagged_whole(tiny_encoder, tmp_path):
    model = train_tiny_model(tmp_path, tiny_encoder, frozen={}, subwords={"max_length": 16})
    (tagged,) = Tagger.load(model).stream([Sentence.from_words(["आज", "राम", "ने"] * 3000)])
    assert tagged.tags == ("O", "B", "I") * 3000


def test_work_that_prints_nothing_itself_is_reported_off_a_terminal(monkeypatch, log):
    import threading

    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.001)
    logged, handler = threading.Event(), logging.Handler()
    handler.emit = lambda record: "25%" in record.getMessage() and logged.set()
    monkeypatch.setattr(progress.log, "handlers", [handler])
    with progress.Meter(4).showing("Encoding") as advance:
        advance(1)
        assert logged.wait(60)
    assert "Encoding: 25% done; at most" in log.text

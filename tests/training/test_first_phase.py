"""A first phase that trains the encoder before its states are cached."""

import pytest
import torch
from safetensors.torch import load_file

from spanflow.cache import encoders_folder
from spanflow.tagger.folder import Manifest
from spanflow.tagger.tagger import Tagger
from spanflow.training.loop import Loop
from spanflow.training.prepare import prepare
from spanflow.training.run import train
from tests.support.models import tiny_fit, toy_splits, train_tiny_model
from tests.support.tags import tags_in
from tests.support.training import SMALL, TWO_PHASES, fingerprint, history, interrupted

FIRST = {"first_phase": "encoder", "fine_tune": "never"}
SETTINGS = {"frozen": FIRST, "epochs": 2, "device": "cpu"}


@pytest.fixture(autouse=True)
def phases(tmp_path, monkeypatch):
    """The first phases that are trained from now on, with an empty cache."""
    monkeypatch.setenv("SPANFLOW_CACHE", str(tmp_path / "cache"))
    run, trained = Loop.run_first_phase, []
    monkeypatch.setattr(Loop, "run_first_phase", lambda self: trained.append(self) or run(self))
    return trained


def encoder_of(model):
    return fingerprint(model)["model.safetensors"]


@pytest.mark.parametrize("fine_tune", ["never", "always"])
def test_the_encoder_learns_another_task_and_the_model_tags_as_it_was_scored(tiny_encoder, tmp_path, fine_tune):
    fit, splits = tiny_fit(tiny_encoder, frozen=FIRST | {"fine_tune": fine_tune, "fine_tune_epochs": 1}), toy_splits()
    first = {"first_phase": toy_splits("chunks", seed=1)["train"]}
    prepare(splits | first, fit.encoder, fit.subwords, tmp_path / "prepared", other_task=True)
    train(tmp_path / "prepared", fit, tmp_path / "out", tmp_path / "saved")
    model, name = tmp_path / "out" / "model", "encoder.layer.0.output.dense.weight"
    assert not torch.equal(*(load_file(each / "model.safetensors")[name] for each in (model, tiny_encoder)))
    assert Manifest.read(model).grammar.labels == ("B", "I", "O")
    right = [
        tags_in(one) == tags_in(gold)
        for one, gold in zip(Tagger.load(model).stream(splits["dev"]), splits["dev"], strict=True)
    ]
    found = history(model)
    assert sum(right) / len(right) == pytest.approx(found["epochs"][found["kept_epoch"] - 1]["dev_exact_match"])
    assert sum(right) > len(right) / 2
    assert not any((tmp_path / "saved").iterdir())


def test_more_gold_data_and_other_heads_and_seeds_share_the_phase(tiny_encoder, tmp_path, phases):
    first = train_tiny_model(tmp_path / "first", tiny_encoder, TWO_PHASES, **SETTINGS)
    grown = TWO_PHASES | {"train": SMALL["train"] + toy_splits(train=5, seed=9)["train"]}
    second = train_tiny_model(tmp_path / "second", tiny_encoder, grown, **SETTINGS, head="crf", seed=2)
    assert len(phases) == 1
    assert encoder_of(first) == encoder_of(second)

    (next(encoders_folder().iterdir()) / "model.safetensors").write_bytes(b"damaged")
    again = train_tiny_model(tmp_path / "again", tiny_encoder, grown, **SETTINGS, head="crf", seed=2)
    assert len(phases) == 2
    assert fingerprint(again) == fingerprint(second)


@pytest.mark.parametrize(
    ("splits", "changes"),
    [
        (TWO_PHASES, {"frozen_layers": 1}),
        (TWO_PHASES, {"first_phase_epochs": 2}),
        (TWO_PHASES, {"frozen": FIRST | {"layers": [1]}}),
        (TWO_PHASES | {"first_phase": TWO_PHASES["first_phase"][1:]}, {}),
    ],
)
def test_a_phase_with_other_text_or_settings_is_trained_anew(tiny_encoder, tmp_path, phases, splits, changes):
    before = train_tiny_model(tmp_path / "before", tiny_encoder, TWO_PHASES, **SETTINGS)
    after = train_tiny_model(tmp_path / "after", tiny_encoder, splits, **SETTINGS | changes)
    assert len(phases) == 2
    assert encoder_of(before) != encoder_of(after)


def test_a_stopped_run_goes_on_without_the_cache(tiny_encoder, tmp_path, monkeypatch, phases):
    whole = train_tiny_model(tmp_path / "whole", tiny_encoder, TWO_PHASES, **SETTINGS)
    interrupted(monkeypatch, 1, tmp_path / "broken", tiny_encoder, TWO_PHASES, **SETTINGS)
    monkeypatch.setenv("SPANFLOW_CACHE", str(tmp_path / "empty"))
    resumed = train_tiny_model(tmp_path / "broken", tiny_encoder, TWO_PHASES, **SETTINGS)
    assert len(phases) == 1
    assert fingerprint(resumed) == fingerprint(whole)


def test_without_first_sentences_the_encoder_stays_as_it_is(tiny_encoder, tmp_path, phases):
    model = train_tiny_model(tmp_path / "asked", tiny_encoder, SMALL, **SETTINGS)
    plain = train_tiny_model(tmp_path / "plain", tiny_encoder, SMALL, **SETTINGS | {"frozen": {"fine_tune": "never"}})
    assert not phases
    assert encoder_of(model) == encoder_of(plain)

"""Settings that change what is trained or kept: layers, averaged epochs, precision and what a first phase teaches."""

import logging
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from spanflow.corpus.prediction import Prediction
from spanflow.errors import InputError
from spanflow.files import read_json
from spanflow.tagger.encoder.pretrained import load_pretrained
from spanflow.tagger.export.run import export
from spanflow.tagger.tagger import Tagger
from spanflow.training.loop import Loop
from spanflow.training.prepare import Prepared, prepare
from spanflow.training.run import train
from tests.support.encoders import make_encoder
from tests.support.models import tiny_fit, toy_splits, train_tiny_model
from tests.support.training import NO_DROPOUT, SMALL, fingerprint, history, interrupted, weights


@pytest.mark.parametrize("kind", ["bert", "xlm-roberta", "distilbert"])
def test_a_model_of_the_lowest_layers_saves_tags_and_exports(tmp_path, kind):
    splits = toy_splits()
    model = train_tiny_model(tmp_path, make_encoder(tmp_path / "encoder", kind), splits, layers=1)
    assert load_pretrained(model).config.num_hidden_layers == 1
    assert not any("layer.1." in name for name in weights(model))
    assert export(model, tmp_path / "fast", splits["dev"]).after["span_f1"] > 0.9


def test_more_layers_than_the_encoder_has_means_all_of_them(tiny_encoder, tmp_path):
    asked, plain = (train_tiny_model(tmp_path / str(n), tiny_encoder, SMALL, epochs=1, layers=n) for n in (6, None))
    assert fingerprint(asked) == fingerprint(plain)


GROUPS = {"num_hidden_layers": 4, "num_hidden_groups": 2}


@pytest.mark.parametrize("setting", [{"layers": 1}, {"layer_rate_decay": 0.5}])
def test_shared_layers_are_refused_by_the_settings_name(tmp_path, setting):
    with pytest.raises(InputError, match=f"share their weights, so leave training.{next(iter(setting))} "):
        train_tiny_model(tmp_path, make_encoder(tmp_path / "encoder", "albert", **GROUPS), SMALL, **setting)


def test_the_kept_weights_are_the_mean_of_the_last_epochs_unused_rows_included(tmp_path):
    encoder = make_encoder(tmp_path / "encoder", **NO_DROPOUT)
    same = {"schedule": "constant", "warmup": 0, "weight_decay": 1, "layer_rate_decay": 0.5, "patience": 1}
    ends = [
        weights(train_tiny_model(tmp_path / str(n), encoder, SMALL, epochs=n, keep_last=1, embeddings="dense", **same))
        for n in (2, 3, 4)
    ]
    model = train_tiny_model(tmp_path / "mean", encoder, SMALL, epochs=4, keep_last=3, **same)
    assert history(model)["kept_epoch"] == 4
    for name, found in weights(model).items():
        if not name.endswith("key.bias"):  # its gradient is rounding error
            torch.testing.assert_close(found, sum(end[name] for end in ends) / 3, atol=1e-4, rtol=0)


def test_averaging_survives_an_interruption(tiny_encoder, tmp_path, monkeypatch):
    whole = train_tiny_model(tmp_path / "whole", tiny_encoder, SMALL, keep_last=3)
    interrupted(monkeypatch, 3, tmp_path / "cut", tiny_encoder, SMALL, keep_last=3)
    assert fingerprint(train_tiny_model(tmp_path / "cut", tiny_encoder, SMALL, keep_last=3)) == fingerprint(whole)


@pytest.mark.parametrize("settings", [{"head": "crf"}, {"class_weights": "inverse_frequency"}], ids=["crf", "weighted"])
def test_a_first_phase_learns_another_task_and_leaves_no_trace_of_its_labels(tiny_encoder, tmp_path, settings):
    fit = tiny_fit(tiny_encoder, first_phase_epochs=4, **settings)
    splits = toy_splits() | {"first_phase": toy_splits("chunks", seed=1)["train"]}
    prepare(splits, fit.encoder, fit.subwords, tmp_path / "prepared", other_task=True)
    assert Prepared.read(tmp_path / "prepared").first_labels == ("B-NP", "I-NP", "B-VP", "I-VP", "O")
    train(tmp_path / "prepared", fit, tmp_path / "trained", tmp_path / "checkpoints")
    model = tmp_path / "trained" / "model"
    first, *_, last = history(model)["first_phase"]
    assert last["train_loss"] < first["train_loss"] / 2
    assert max(epoch["dev_span_f1"] for epoch in history(model)["epochs"]) > 0.9
    assert Tagger.load(model).labels == ("B", "I", "O")
    assert len(load_file(model / "head.safetensors")["classifier.bias"]) == 3
    assert "NP" not in str(read_json(model / "spanflow.json"))

    loop = Loop(Prepared.read(tmp_path / "prepared"), fit)
    before = loop.network.head.classifier.weight.clone()
    loop.learn(loop.start_epoch("first_phase", 0)[:1], "first_phase", 0)
    assert torch.equal(loop.network.head.classifier.weight, before)


@pytest.mark.parametrize(
    "settings",
    [{}, {"head": "flow"}, {"subwords": {"labels": "all"}}, {"batching": "padded"}],
    ids=["softmax", "flow", "every piece", "padded"],
)
def test_a_teachers_logits_are_learned_instead_of_its_tags(tiny_encoder, tmp_path, settings):
    wanted = {"B": 0.25, "O": 0.75}  # this teacher has no I
    splits = toy_splits()
    splits["train"] = [
        replace(
            Prediction.of(each, each.spans),
            logits={label: [np.log(share)] * len(each) for label, share in wanted.items()},
        )
        for each in splits["train"]
    ]
    model = train_tiny_model(tmp_path, tiny_encoder, splits, keep_last=1, **settings)
    found = np.concatenate(Tagger.load(model).probabilities(splits["dev"]))
    np.testing.assert_allclose(found.mean(0), [0.25, 0, 0.75], atol=0.05)


@pytest.mark.parametrize("batching", ["packed", "padded"])
def test_bfloat16_learns_the_task_and_saves_float32(tiny_encoder, tmp_path, monkeypatch, batching):
    monkeypatch.setattr("spanflow.tagger.encoder.devices._has_bfloat16", lambda _: True)  # torch emulates it if need be
    half, full = (
        train_tiny_model(tmp_path / precision, tiny_encoder, device="cpu", batching=batching, precision=precision)
        for precision in ("bfloat16", "auto")
    )
    assert max(epoch["dev_span_f1"] for epoch in history(half)["epochs"]) > 0.9
    assert {each.dtype for each in weights(half).values()} == {torch.float32}
    assert fingerprint(half) != fingerprint(full)


def test_a_cpu_without_bfloat16_trains_in_float32_and_says_so(tiny_encoder, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, "avx512_bf16": False})
    with caplog.at_level(logging.INFO, "spanflow"):
        asked, plain = (
            train_tiny_model(tmp_path / precision, tiny_encoder, SMALL, device="cpu", epochs=1, precision=precision)
            for precision in ("bfloat16", "float32")
        )
    assert fingerprint(asked) == fingerprint(plain)
    assert caplog.text.count("this CPU has no bfloat16") == 1

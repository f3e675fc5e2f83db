import os
import pty
import signal
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError, SpanflowError
from spanflow.settings.model import Subwords
from spanflow.tagger.emissions import decode_saved
from spanflow.tagger.tagger import Tagger
from spanflow.training.network import Network
from spanflow.training.prepare import prepare
from spanflow.training.run import train
from tests.support.encoders import make_encoder
from tests.support.models import tiny_fit, train_tiny_model
from tests.support.tags import from_tags, with_tags
from tests.support.training import NO_DROPOUT, SMALL, TWO_PHASES, fingerprint, history, interrupted, needs_gpu, weights

UNMARKED = [with_tags(each, ["O"] * len(each)) for each in SMALL["dev"]]


def epochs_run(log):
    return len({message for message in log.messages if "dev loss" in message})


def test_a_seed_gives_the_same_bytes_anywhere(tiny_encoder, tmp_path):
    one, same, other = (
        train_tiny_model(tmp_path / name, tiny_encoder, SMALL, seed=seed, device="cpu").parent
        for name, seed in (("one", 1), ("same", 1), ("other", 2))
    )
    assert fingerprint(one) == fingerprint(same) != fingerprint(other)
    assert not any(str(tiny_encoder).encode() in path.read_bytes() for path in one.rglob("*.*"))
    assert len({path.stat().st_mode for path in one.rglob("*.*")}) == 1
    assert not any((tmp_path / "one" / "checkpoints").iterdir())


@pytest.mark.parametrize("kind", ["bert", "xlm-roberta"])
def test_the_fast_path_gives_the_weights_of_dense_padded_training(kind, tmp_path):
    encoder = make_encoder(tmp_path / "encoder", kind, **NO_DROPOUT)
    shared = {"weight_decay": 2, "learning_rate": 2e-3, "epochs": 3, "subwords": {"max_length": 12}, "device": "cpu"}
    fast, plain = (
        weights(train_tiny_model(tmp_path / name, encoder, TWO_PHASES, **shared, **settings))
        for name, settings in (("fast", {}), ("plain", {"embeddings": "dense", "batching": "padded"}))
    )
    # A key's bias has no gradient but rounding error, which Adam scales up; attention doesn't depend on it.
    fast, plain = ({name: each[name] for name in each if not name.endswith("key.bias")} for each in (fast, plain))
    torch.testing.assert_close(fast, plain, atol=2e-5, rtol=1e-4)
    table = "embeddings.word_embeddings.weight"
    assert 0.9 < (fast[table][-1] / load_file(encoder / "model.safetensors")[table][-1]).mean() < 0.99


def test_unused_rows_and_the_flows_strength_are_those_of_the_kept_epoch(tiny_encoder, tmp_path):
    settings = {"head": "flow", "weight_decay": 2, "epochs": 6, "select_metric": "exact_match", "device": "cpu"}
    used, dense = (
        train_tiny_model(tmp_path / name, tiny_encoder, SMALL | {"dev": UNMARKED}, embeddings=name, **settings)
        for name in ("used", "dense")
    )
    kept = history(used)["kept_epoch"]
    assert kept < 4
    table = "embeddings.word_embeddings.weight"
    torch.testing.assert_close(weights(used)[table], weights(dense)[table], atol=2e-5, rtol=1e-4)
    assert weights(used)["strength"].item() == pytest.approx(0.1 + 0.4 * (kept - 1) / 6)


@pytest.mark.parametrize("epochs", [1, 2, 3, 5])
def test_resuming_after_any_epoch_gives_the_same_bytes(tiny_encoder, tmp_path, monkeypatch, log, epochs):
    settings = {"head": {"kind": "flow", "freeze_after": 1}, "epochs": 3, "first_phase_epochs": 2, "device": "cpu"}
    whole = train_tiny_model(tmp_path / "whole", tiny_encoder, TWO_PHASES, **settings)
    interrupted(monkeypatch, epochs, tmp_path / "broken", tiny_encoder, TWO_PHASES, **settings)
    log.clear()
    resumed = train_tiny_model(tmp_path / "broken", tiny_encoder, TWO_PHASES, **settings)
    assert epochs_run(log) == 5 - epochs
    assert fingerprint(resumed.parent) == fingerprint(whole.parent)
    assert [len(history(whole)[phase]) for phase in ("first_phase", "epochs")] == [2, 3]


@pytest.mark.slow
def test_kill_9_on_a_terminal_then_a_rerun_gives_the_same_bytes(tiny_encoder, tmp_path, log):
    fit = tiny_fit(tiny_encoder, head="crf", epochs=15, device="cpu")
    prepare(SMALL, fit.encoder, fit.subwords, tmp_path / "prepared")
    script = (
        "import logging, sys; from pathlib import Path; from spanflow.training.run import Fit, train\n"
        "logging.basicConfig(level='INFO')\n"
        "train(Path('prepared'), Fit.model_validate_json(sys.argv[1]), Path('out'), Path('checkpoints'))"
    )
    screen, terminal = pty.openpty()
    command, environment = [sys.executable, "-c", script, fit.model_dump_json()], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, cwd=tmp_path, stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        while b"Epoch 3/15: loss" not in shown:
            shown += os.read(screen, 4096)
        process.kill()
    os.close(screen)
    assert process.returncode == -signal.SIGKILL
    assert "━".encode() in shown
    train(tmp_path / "prepared", fit, tmp_path / "out", tmp_path / "checkpoints")
    assert "Resuming" in log.text
    train(tmp_path / "prepared", fit, tmp_path / "whole", tmp_path / "checkpoints")
    assert fingerprint(tmp_path / "out") == fingerprint(tmp_path / "whole")


@pytest.mark.parametrize("change", ["settings", "data", "damage", "zeros"])
def test_a_checkpoint_of_another_run_or_a_damaged_one_is_not_used(tiny_encoder, tmp_path, monkeypatch, log, change):
    interrupted(monkeypatch, 1, tmp_path, tiny_encoder, SMALL, epochs=2)
    if change == "damage":
        next(tmp_path.glob("checkpoints/*/moments-*")).write_bytes(b"half")
    if change == "zeros":
        weights = next(tmp_path.glob("checkpoints/*/weights-*"))
        weights.write_bytes(weights.read_bytes()[:-4096] + bytes(4096))
    splits = SMALL | {"train": SMALL["train"][1:]} if change == "data" else SMALL
    log.clear()
    train_tiny_model(tmp_path, tiny_encoder, splits, epochs=2, weight_decay=0.02 if change == "settings" else 0.01)
    assert epochs_run(log) == 2
    assert not any((tmp_path / "checkpoints").iterdir())


def test_a_frozen_flow_stops_changing_while_the_rest_learns(tiny_encoder, tmp_path, monkeypatch):
    settings = {"head": {"kind": "flow", "freeze_after": 2}, "weight_decay": 1}
    first, second, fourth = (
        interrupted(monkeypatch, epochs, tmp_path, tiny_encoder, SMALL, **settings) for epochs in (1, 2, 4)
    )
    for name in ("head.generators", "head.coefficients.weight", "head.coefficients.bias"):
        assert not torch.equal(first[name], second[name])
        assert torch.equal(second[name], fourth[name])
    assert not torch.equal(second["head.classifier.weight"], fourth["head.classifier.weight"])


@pytest.mark.parametrize(
    ("settings", "still"),
    [
        ({"embeddings": "frozen"}, ("embeddings.word",)),
        ({"frozen_layers": 1, "batching": "by_length"}, ("embeddings.", "encoder.layer.0.")),
    ],
)
def test_frozen_parts_keep_their_pretrained_weights(tiny_encoder, tmp_path, settings, still):
    after = load_file(train_tiny_model(tmp_path, tiny_encoder, SMALL, epochs=1, **settings) / "model.safetensors")
    before = load_file(tiny_encoder / "model.safetensors")
    same = {name for name in after if torch.equal(after[name], before[name])}
    assert same == {name for name in after if name.startswith(still)} != set()


def test_patience_ends_a_run(tiny_encoder, tmp_path):
    at_odds = SMALL | {"dev": SMALL["dev"] + UNMARKED}
    found = history(train_tiny_model(tmp_path, tiny_encoder, at_odds, epochs=30, patience=2))
    assert len(found["epochs"]) == found["kept_epoch"] + 2 < 30


def test_unseen_labels_an_empty_test_split_and_no_weights(tiny_encoder, tmp_path, log):
    dev = [*SMALL["dev"], from_tags(["राम", "ने"], ["B-NEW", "I-NEW"])]
    fit = tiny_fit(tiny_encoder, head="crf", epochs=1)
    prepare(SMALL | {"dev": dev, "test": [], "first_phase": []}, fit.encoder, fit.subwords, tmp_path / "prepared")
    assert "2 words of dev have tags that train lacks (B-NEW, I-NEW)" in log.text
    train(tmp_path / "prepared", fit, tmp_path / "out", tmp_path / "checkpoints", keep_weights=False)
    assert len(decode_saved(tmp_path / "out", "dev", dev, "viterbi")) == len(dev)
    assert decode_saved(tmp_path / "out", "test", [], "viterbi") == []
    assert not (tmp_path / "out" / "model").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning_rate": 1e30}, "diverged.*Lower training.learning_rate"),
        ({"frozen_layers": 3}, "the encoder has 2 layers"),
        pytest.param({"device": "cuda"}, "no GPU", marks=pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU")),
    ],
)
def test_settings_that_cannot_work_are_named(tiny_encoder, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        train_tiny_model(tmp_path, tiny_encoder, SMALL, **settings)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_running_out_of_memory_names_the_setting(tiny_encoder, tmp_path, monkeypatch, device):
    monkeypatch.setattr(Network, "loss", lambda *_, **__: torch.empty(1 << 58, device=device))
    with pytest.raises(SpanflowError, match=r"Lower training.batch_size \(now 8\)"):
        train_tiny_model(tmp_path, tiny_encoder, SMALL, device=device)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dev": []}, "the dev split has no words"),
        ({"train": [Sentence.from_words([])]}, "the train split has no words"),
        ({"train": [Sentence.from_words(["राम"])]}, "no spans"),
    ],
)
def test_splits_with_nothing_to_learn_are_refused(tiny_encoder, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        prepare(SMALL | change, str(tiny_encoder), Subwords(), tmp_path / "prepared")


def test_a_tokenizer_that_strips_vowel_signs_is_refused(tmp_path):
    with pytest.raises(InputError, match="strips Devanagari vowel signs"):
        prepare(SMALL, str(make_encoder(tmp_path, strip_accents=True)), Subwords(), tmp_path / "prepared")


def test_unknown_pieces_are_a_warning(tiny_encoder, tmp_path, log):
    train_split = [from_tags(["ঘর", "में", "आज", "राम"], "BIOO")]
    prepare(SMALL | {"train": train_split}, str(tiny_encoder), Subwords(), tmp_path / "prepared")
    assert "25.0% of the pieces in train are unknown" in log.text


@needs_gpu
@pytest.mark.parametrize("settings", [{}, {"head": "flow"}, {"head": "crf"}, {"batching": "padded"}, {"compile": True}])
def test_a_model_learns_on_a_gpu(tiny_encoder, tmp_path, settings):
    model = train_tiny_model(tmp_path, tiny_encoder, device="cuda", **settings)
    assert Tagger.load(model).tag("आज राम ने")[0].tags == ["O", "B", "I"]

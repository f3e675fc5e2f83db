"""What the tests of training share: small corpora, and ways to stop a run and to look at its result."""

import pytest
import torch
from safetensors.torch import load_file

from spanflow.files import read_versioned, sha256_of
from spanflow.training.checkpoints import Checkpoints
from tests.support.models import toy_splits, train_tiny_model

SMALL = toy_splits(train=24, dev=8, test=4)
TWO_PHASES = SMALL | {"first_phase": toy_splits(train=16, seed=1)["train"]}
NO_DROPOUT = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def fingerprint(folder):
    return {str(path.relative_to(folder)): sha256_of(path) for path in folder.rglob("*") if path.is_file()}


def weights(model):
    return load_file(model / "model.safetensors") | load_file(model / "head.safetensors")


def history(model):
    return read_versioned(model.parent / "history.json")


def interrupted(monkeypatch, done, folder, encoder, splits, **settings):
    """Train until `done` epochs are in a checkpoint, and give its weights."""
    save, found = Checkpoints.save, {}

    def save_and_stop(self, state, tensors, moments):
        save(self, state, tensors, moments)
        if state.history.done + (settings["epochs"] if "fine-tuning" in self.folder.parts else 0) == done:
            found.update(tensors)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            train_tiny_model(folder, encoder, splits, **settings)
    assert not (folder / "trained").exists()
    return found

"""Every family of encoders, through everything that can be done with one."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from spanflow.errors import InputError
from spanflow.tagger.encoder.sources import shape_of
from spanflow.tagger.export.run import export
from spanflow.tagger.tagger import Tagger
from spanflow.training.distil import label_with_teacher
from tests.support.encoders import make_encoder
from tests.support.models import toy_splits, train_tiny_model
from tests.support.training import SMALL, fingerprint, interrupted

FAMILIES = ("bert", "xlm-roberta", "albert", "distilbert", "electra", "deberta-v2", "modernbert")
NOT_EXPORTED = ("deberta-v2", "modernbert")
WAYS = {
    "frozen, then fine-tuned": {"frozen": {"fine_tune": "always", "fine_tune_epochs": 2}, "epochs": 1},
    "fine-tuned": {"epochs": 3},
}


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, tmp_path_factory):
    depth = {"n_layers" if request.param == "distilbert" else "num_hidden_layers": 3}
    return request.param, make_encoder(tmp_path_factory.mktemp("encoder"), request.param, **depth)


@pytest.mark.parametrize("way", WAYS)
def test_a_cut_encoder_trains_resumes_loads_teaches_and_exports(family, way, tmp_path, monkeypatch):
    (kind, encoder), settings = family, {**WAYS[way], "layers": 2, "device": "cpu"}
    model = train_tiny_model(tmp_path / "whole", encoder, SMALL, **settings)
    interrupted(monkeypatch, 2, tmp_path / "broken", encoder, SMALL, **settings)
    assert fingerprint(train_tiny_model(tmp_path / "broken", encoder, SMALL, **settings)) == fingerprint(model)
    assert shape_of(model)[0] == 2

    in_training = torch.log_softmax(load_file(model.parent / "dev.safetensors")["logits"], 1).exp().numpy()
    np.testing.assert_allclose(np.concatenate(Tagger.load(model).probabilities(SMALL["dev"])), in_training, atol=2e-3)

    monkeypatch.setattr("spanflow.tagger.encoder.devices._has_bfloat16", lambda _: True)
    text = toy_splits(train=3, seed=5)["train"]
    taught = list(label_with_teacher(model, text, logits=True, precision="bfloat16"))
    given = np.exp(np.concatenate([np.array(list(each.logits.values())).T for each in taught]))
    np.testing.assert_allclose(given, np.concatenate(Tagger.load(model).probabilities(text)), atol=0.1)

    if kind in NOT_EXPORTED:
        with pytest.raises(InputError, match="can't be exported"):
            export(model, tmp_path / "exported", SMALL["dev"])
    else:
        export(model, tmp_path / "exported", SMALL["dev"], max_loss=100)
        found = np.concatenate(Tagger.load(tmp_path / "exported").probabilities(SMALL["dev"]))
        assert np.abs(found - in_training).mean() < 0.01


def test_a_checkpoint_converted_from_tensorflow_resumes_to_the_same_weights(tmp_path, monkeypatch):
    encoder = make_encoder(tmp_path / "encoder")
    plain = train_tiny_model(tmp_path / "plain", encoder, SMALL, epochs=2, device="cpu")
    stored = load_file(encoder / "model.safetensors")
    transposed = {name: value.T.contiguous().T if value.ndim == 2 else value for name, value in stored.items()}
    torch.save(transposed, encoder / "pytorch_model.bin")
    (encoder / "model.safetensors").unlink()
    interrupted(monkeypatch, 1, tmp_path / "converted", encoder, SMALL, epochs=2, device="cpu")
    converted = train_tiny_model(tmp_path / "converted", encoder, SMALL, epochs=2, device="cpu")
    torch.testing.assert_close(*(load_file(each / "model.safetensors") for each in (converted, plain)))

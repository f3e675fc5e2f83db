"""The packed forward pass and the exported graph against Hugging Face's own forward pass."""

import numpy as np
import pytest
import torch

from spanflow.tagger.encoder import pretrained as encoder_module
from spanflow.tagger.encoder.exported import OnnxEncoder
from spanflow.tagger.encoder.packed import Dropout, all_at_once
from spanflow.tagger.encoder.pretrained import TorchEncoder
from spanflow.tagger.encoder.windows import Pack, Window
from spanflow.tagger.export.graph import write_graph
from spanflow.tagger.export.quantise import observe
from spanflow.tagger.folder import ONNX_ENCODER
from tests.support.encoders import make_encoder

KINDS = {
    "bert": {},
    "roberta": {"pad_token_id": 1},
    "xlm-roberta": {},
    "camembert": {},
    "albert": {"num_hidden_layers": 4, "num_hidden_groups": 2, "inner_group_num": 2},
    "distilbert": {},
    "electra": {"embedding_size": 16},
}
_random = np.random.default_rng(0)
WINDOWS = [Window(_random.integers(5, 200, size), np.arange(1, size - 1, 2)) for size in (9, 40, 3, 17)]


@pytest.fixture(scope="module", params=KINDS)
def encoders(request, tmp_path_factory):
    """The same weights, packed and padded. They are shaken, so that biases and attention matter."""
    folder = make_encoder(tmp_path_factory.mktemp("encoder"), request.param, **KINDS[request.param])
    packed, padded = TorchEncoder(folder), TorchEncoder(folder, packed=False)
    torch.manual_seed(0)
    shaken = {name: value + 0.1 * torch.randn_like(value) for name, value in packed.state_dict().items()}
    for each in (packed, padded):
        each.load_state_dict(shaken)
    assert packed.parts is not None
    return packed, padded


@pytest.mark.parametrize("attention", ["as on a CPU", "as on a GPU"])
def test_packing_gives_the_states_and_gradients_of_padding(encoders, attention, monkeypatch):
    if attention == "as on a GPU":
        cpu = torch.device("cpu")
        monkeypatch.setattr(encoder_module, "window_by_window", lambda pack, _, rate: all_at_once(pack, cpu, rate))
    found = []
    for encoder in encoders:
        states = encoder(Pack.of(WINDOWS))
        found.append((states, torch.autograd.grad(states.sin().sum(), list(encoder.parameters()))))
    torch.testing.assert_close(*found, atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(found[0][0], found[1][0], atol=2e-5, rtol=0)


def test_packing_drops_out_where_the_encoder_does(encoders, monkeypatch):
    rates = []

    def record(values, p=0.5, *_, **__):
        rates.extend([p] if p else [])
        return values

    monkeypatch.setattr(Dropout, "__call__", staticmethod(record))
    monkeypatch.setattr(torch.nn.functional, "dropout", record)
    encoders[1].model.set_attn_implementation("eager")
    found = []
    for encoder in encoders:
        encoder.train()(Pack.of(WINDOWS[:1]))
        encoder.eval()
        found.append(list(rates))
        rates.clear()
    assert found[0] == found[1]


def test_the_exported_graph_gives_nearly_the_same_states(encoders, tmp_path):
    packed, padded = encoders
    write_graph(packed.parts, observe(packed, WINDOWS[:2]), tmp_path)
    found, expected = (np.concatenate(each.states(WINDOWS)) for each in (OnnxEncoder(tmp_path / ONNX_ENCODER), padded))
    assert np.sqrt(np.mean((found - expected) ** 2)) < 0.03 * expected.std()


@pytest.mark.parametrize("products", [True, False])
def test_a_few_very_large_channels_do_not_spoil_the_exported_graph(products, tmp_path):
    encoder = TorchEncoder(make_encoder(tmp_path / "encoder", hidden_size=96, intermediate_size=96), lower=[1])
    for norm in (each for each in encoder.modules() if isinstance(each, torch.nn.LayerNorm)):
        norm.weight.data[[3, 70]], norm.bias.data[[3, 70]] = 8, 5
    seen = observe(encoder, WINDOWS, products=products)
    assert seen[encoder.parts.layers[0].query].outliers.tolist() == [3, 70]
    write_graph(encoder.parts, seen, tmp_path, [1], every_piece=True)
    found, expected = (np.concatenate(each.states(WINDOWS)) for each in (OnnxEncoder(tmp_path / ONNX_ENCODER), encoder))
    assert np.sqrt(np.mean((found - expected) ** 2)) < 0.01 * expected.std()


def test_dropout_keeps_its_rate_and_the_mean_and_follows_torchs_seed():
    ones = torch.ones(201, 999)
    torch.manual_seed(0)
    dropout = Dropout(active=True)
    first, second = dropout(ones, 0.1), dropout(ones, 0.1)
    assert (first == 0).float().mean().item() == pytest.approx(0.1, abs=0.003)
    assert ((first == 0) & (second == 0)).float().mean().item() == pytest.approx(0.01, abs=0.001)
    assert first.mean().item() == pytest.approx(1, abs=0.003)
    torch.manual_seed(0)
    assert torch.equal(Dropout(active=True)(ones, 0.1), first)
    assert torch.equal(Dropout(active=False)(ones, 0.1), ones)

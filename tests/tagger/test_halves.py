import numpy as np
import pytest
import torch

from spanflow.tagger.encoder.halves import feed_forward
from spanflow.tagger.encoder.pretrained import TorchEncoder
from spanflow.tagger.encoder.windows import Window
from spanflow.tagger.export.quantise import observe


@pytest.fixture
def encoder(tiny_encoder):
    threads, encoder = torch.get_num_threads(), TorchEncoder(tiny_encoder)
    torch.manual_seed(0)
    for parameter in encoder.parameters():
        parameter.data = 0.3 * torch.randn_like(parameter)
    torch.set_num_threads(2)
    yield encoder
    torch.set_num_threads(threads)


@pytest.mark.parametrize("gelu", ["none", "tanh"])
@pytest.mark.parametrize("rows", [1, 7])
def test_the_halves_give_the_plain_blocks_result_and_gradients(encoder, gelu, rows):
    layer, states, pull = encoder.anatomy.layers[0], torch.randn(rows, 32, requires_grad=True), torch.randn(rows, 32)
    inputs = states, *layer.up.parameters(), *layer.down.parameters()
    found = feed_forward(states, layer, gelu)
    plain = layer.down(torch.nn.functional.gelu(layer.up(states), approximate=gelu))
    assert "InHalves" in found.grad_fn.name()
    torch.testing.assert_close(found, plain)
    torch.testing.assert_close(*(torch.autograd.grad(each, inputs, pull) for each in (found, plain)))


def test_export_still_sees_the_blocks_inputs(encoder):
    layer = encoder.anatomy.layers[0]
    assert {layer.up, layer.down} <= observe(encoder, [Window(np.arange(5, 9), np.arange(4))]).keys()

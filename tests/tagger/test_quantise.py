import numpy as np
import pytest
import torch

from spanflow.errors import InputError
from spanflow.tagger.encoder.pretrained import TorchEncoder
from spanflow.tagger.encoder.windows import Window
from spanflow.tagger.export.quantise import Channels, observe, round_together


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def correlated(rows, size):
    return torch.randn(rows, 8) @ torch.randn(8, size) + 0.1 * torch.randn(rows, size)


def test_rounding_together_errs_less_than_rounding_each_on_inputs_that_it_has_not_seen():
    inputs, weights = correlated(2000, 200), 10 * torch.randn(200, 16)
    whole = round_together(weights, inputs[:1000].T.cov().double())
    together, each = ((inputs[1000:] @ (weights - rounded)).std() for rounded in (whole, weights.round()))
    assert torch.equal(whole, whole.round())
    assert together < each / 3


@pytest.mark.parametrize("size", [1, 7, 130])
def test_no_weight_or_pair_can_overflow(size):
    covariance = torch.atleast_2d(correlated(500, size).T.cov()).double()
    whole = round_together(200 * torch.randn(size, 50), covariance)
    assert whole.abs().max() == 127
    assert ((whole[:-1:2] + whole[1::2]).abs() <= 128).all()


def test_inputs_that_never_vary_leave_plain_rounding():
    weights = 10 * torch.randn(6, 4)
    assert torch.equal(round_together(weights, Channels.of(torch.ones(3, 6)).fed_covariance()), weights.round())


def test_large_inputs_that_hardly_vary_leave_plain_rounding():
    weights, covariance = (
        10 * torch.randn(32, 4),
        Channels.of(50 * torch.randn(32) + 1e-4 * torch.randn(500, 32)).fed_covariance(),
    )
    assert torch.linalg.eigvalsh(covariance).min() < -1e-5
    assert torch.equal(round_together(weights, covariance), weights.round())


def test_weights_that_are_not_numbers_are_named(tiny_encoder):
    encoder = TorchEncoder(tiny_encoder)
    encoder.model.get_input_embeddings().weight.data = torch.nan * encoder.model.get_input_embeddings().weight.data
    with pytest.raises(InputError, match="not numbers"):
        observe(encoder, [Window(np.arange(5), np.arange(5))])


def test_batches_add_up_to_the_whole_sample():
    inputs = correlated(50, 6) + 3
    found = Channels.of(inputs[:10]) + Channels.of(inputs[10:])
    torch.testing.assert_close(found.mean, inputs.mean(0))
    expected = (inputs / found.spread).T.cov(correction=0).double()
    torch.testing.assert_close(found.fed_covariance(), expected, atol=1e-4, rtol=1e-4)

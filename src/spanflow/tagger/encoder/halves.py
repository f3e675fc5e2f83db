"""A layer's feed-forward block with its inner width cut in two, one half for each of two threads.

At a few hundred rows, the matrix library is a tenth slower on the wide products when it shares them out itself.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from spanflow.tagger.encoder.parts import Layer


def feed_forward(states: Tensor, layer: Layer, gelu: str) -> Tensor:
    up, down = layer.up, layer.down
    # The gain is measured for float32 training on two threads only. Export needs the modules called, for their inputs.
    float32_training = states.requires_grad and not states.is_cuda and not torch.is_autocast_enabled("cpu")
    if not float32_training or torch.get_num_threads() != 2 or up.out_features % 2:
        return down(functional.gelu(up(states), approximate=gelu))
    return _InHalves.apply(states, up.weight, up.bias, down.weight, down.bias, gelu)


def _twice(matrix: Tensor) -> Tensor:
    return matrix.expand(2, -1, -1)


def _by_columns(matrix: Tensor) -> Tensor:
    return matrix.unflatten(1, (2, -1)).transpose(0, 1)


class _InHalves(torch.autograd.Function):
    """Autograd's own backward pass would copy each weight's gradient into the weight's layout."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, up: Tensor, up_bias: Tensor, down: Tensor, bias: Tensor, gelu: str) -> Tensor:
        ups, downs = up.unflatten(0, (2, -1)), _by_columns(down)  # (2, half, width) and (2, width, half)
        wide = torch.bmm(_twice(states), ups.mT).add_(up_bias.view(2, 1, -1))  # (2, rows, half)
        inner = functional.gelu(wide, approximate=gelu)
        ctx.save_for_backward(states, ups, downs, wide, inner)
        ctx.gelu = gelu
        return torch.add(*torch.bmm(inner, downs.mT)).add_(bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        states, ups, downs, wide, inner = ctx.saved_tensors
        for_wide = torch.ops.aten.gelu_backward(torch.bmm(_twice(gradient), downs), wide, approximate=ctx.gelu)
        for_down = gradient.new_empty(downs.shape[1], 2 * downs.shape[2])
        for half, out in zip(inner, _by_columns(for_down), strict=True):
            torch.mm(gradient.T, half, out=out)
        for_up = torch.bmm(for_wide.mT, _twice(states)).flatten(0, 1)
        return torch.add(*torch.bmm(for_wide, ups)), for_up, for_wide.sum(1).flatten(), for_down, gradient.sum(0), None

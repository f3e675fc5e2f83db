"""Weights as 8-bit integers, chosen with a sample of the inputs that each linear layer gets.

A few channels of an encoder's states are tens of times as large as the rest, and would take all of the 256 levels. So
each channel is centred and damped before it is quantised, and the weights make up for that.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from spanflow.tagger.encoder import TorchEncoder
from spanflow.tagger.windows import Window

_DAMPING = 0.6
"""At 1 all channels would have the same range, and the weights would have the outliers instead."""


@dataclass(frozen=True)
class Channels:
    """What a layer's input channels were like. The layer is fed `(x - centre) / spread`."""

    low: Tensor
    high: Tensor
    mean: Tensor

    @cached_property
    def centre(self) -> Tensor:
        return (self.low + self.high) / 2

    @cached_property
    def spread(self) -> Tensor:
        """A channel that was quiet in the sample may not stay so, and is not amplified."""
        reach = (self.high - self.low).clamp(min=1e-6)
        return (reach / reach.median()).clamp(min=1) ** _DAMPING

    def about_zero(self) -> "Channels":
        """For inputs that are mostly near zero, and so best left uncentred."""
        peak = torch.maximum(self.high, -self.low)
        return Channels(-peak, peak, self.mean)

    def folded_into(self, weights: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """The weights (..., channels) and bias of the layer before, changed so that it gives what this one is fed."""
        return weights / self.spread, (bias - self.centre) / self.spread


def observe(encoder: TorchEncoder, windows: Sequence[Window]) -> dict[nn.Module, Channels]:
    seen: dict[nn.Module, list[Tensor]] = defaultdict(list)

    def note(module: nn.Module, inputs: tuple[Tensor]) -> None:
        seen[module].append(torch.stack([inputs[0].amin(0), inputs[0].amax(0), inputs[0].mean(0)]))

    hooks = [each.register_forward_pre_hook(note) for each in encoder.modules() if isinstance(each, nn.Linear)]
    encoder.states(windows)
    for hook in hooks:
        hook.remove()
    stacked = {module: torch.stack(batches, 1) for module, batches in seen.items()}
    return {module: Channels(low.amin(0), high.amax(0), mean.mean(0)) for module, (low, high, mean) in stacked.items()}


def quantise_linear(weights: Tensor, bias: Tensor, inputs: Channels) -> tuple[Tensor, Tensor, Tensor]:
    """Integers (inputs, outputs), a scale for each output, and a bias that also takes up the rounding's mean error."""
    damped = weights * inputs.spread[:, None]
    # AVX2 adds each two neighbouring products of a byte and a weight in 16 bits, which hold 255 * 128 and no more.
    pairs = damped[:-1:2] + damped[1::2]
    scales = torch.maximum(damped.abs().amax(0), pairs.abs().amax(0)).clamp(min=1e-12) / 127
    whole = (damped / scales).round()
    fed = (inputs.mean - inputs.centre) / inputs.spread
    return whole.to(torch.int8), scales, bias + inputs.mean @ weights - fed @ (whole * scales)


def quantise_rows(table: Tensor) -> tuple[Tensor, Tensor]:
    scales = torch.maximum(table.amax(1, keepdim=True), -table.amin(1, keepdim=True)).clamp(min=1e-12) / 127
    return (table / scales).round_().to(torch.int8), scales

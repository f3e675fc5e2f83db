"""Weights as 8-bit integers, chosen with a sample of the inputs that each linear layer gets.

A few channels of an encoder's states are tens of times as large as the rest, and would take all of the 256 levels. So
each channel is centred and damped before it is quantised, and the weights make up for that. The very largest
are left to a product in float32. Channels also move together, so with a sample of the model's own text, what rounding
takes from one channel's weights is given to those not yet rounded, as in GPTQ.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor, nn

from spanflow.errors import InputError
from spanflow.tagger.encoder.pretrained import TorchEncoder
from spanflow.tagger.encoder.windows import Window

_DAMPING = 0.6
"""At 1 all channels would have the same range, and the weights would have the outliers instead."""
_OUTLIERS_IN = 48
"""One channel in so many stays in float32."""
_RIDGE = 0.03
"""Added to the variances, as a share of their mean: a small sample shows correlations that are not there."""
_BLOCK = 128
_PAIR_LIMIT = 128
"""AVX2 adds each two neighbouring products of a byte and a weight in 16 bits, which hold 255 * 128 and no more."""


@dataclass(frozen=True)
class Channels:
    """What a layer's input channels were like. The layer is fed `(x - centre) / spread`."""

    low: Tensor
    high: Tensor
    count: int
    total: Tensor
    products: Tensor  # (channels, channels), or empty if each weight is to be rounded alone

    @classmethod
    def of(cls, inputs: Tensor, *, products: bool = True) -> "Channels":
        together = inputs.T @ inputs if products else torch.empty(0)
        return cls(inputs.amin(0), inputs.amax(0), len(inputs), inputs.sum(0), together)

    def __add__(self, other: "Channels") -> "Channels":
        low, high = torch.minimum(self.low, other.low), torch.maximum(self.high, other.high)
        return Channels(low, high, self.count + other.count, self.total + other.total, self.products + other.products)

    @property
    def mean(self) -> Tensor:
        return self.total / self.count

    def fed_covariance(self) -> Tensor:
        mean = self.mean.double()
        return (self.products.double() / self.count - mean.outer(mean)) / self.spread.outer(self.spread)

    @cached_property
    def centre(self) -> Tensor:
        return (self.low + self.high) / 2

    @cached_property
    def outliers(self) -> Tensor:
        return (self.high - self.low).topk(len(self.high) // _OUTLIERS_IN).indices.sort().values

    @cached_property
    def spread(self) -> Tensor:
        """A channel that was quiet in the sample may not stay so, and is not amplified."""
        reach = (self.high - self.low).clamp(min=1e-6)
        reach = (reach / reach.median()).clamp(min=1)
        # The outliers are quantised with the rest, to no end, and so are made too small to set the range.
        return (reach**_DAMPING).index_copy(0, self.outliers, 4 * reach[self.outliers])

    def about_zero(self) -> "Channels":
        """For inputs that are mostly near zero, and so best left uncentred."""
        peak = torch.maximum(self.high, -self.low)
        return replace(self, low=-peak, high=peak)

    def folded_into(self, weights: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """The weights (..., channels) and bias of the layer before, changed so that it gives what this one is fed."""
        return weights / self.spread, (bias - self.centre) / self.spread


def observe(encoder: TorchEncoder, windows: Sequence[Window], *, products: bool = True) -> dict[nn.Module, Channels]:
    """Without `products`, observing and quantising take a fraction of the time."""
    seen: dict[nn.Module, Channels] = {}

    def note(module: nn.Module, inputs: tuple[Tensor]) -> None:
        found = Channels.of(inputs[0], products=products)
        seen[module] = seen[module] + found if module in seen else found

    hooks = [each.register_forward_pre_hook(note) for each in encoder.modules() if isinstance(each, nn.Linear)]
    encoder.states(windows)
    for hook in hooks:
        hook.remove()
    if not all(each.total.isfinite().all() for each in seen.values()):
        raise InputError("this model's encoder gives states that are not numbers; train it again at a lower rate")
    return seen


def quantise_linear(weights: Tensor, bias: Tensor, inputs: Channels) -> tuple[Tensor, Tensor, Tensor]:
    """Integers (inputs, outputs), a scale for each output, and a bias that also takes up the rounding's mean error."""
    damped = weights * inputs.spread[:, None]
    pairs = damped[:-1:2] + damped[1::2]
    scales = torch.maximum(damped.abs().amax(0), pairs.abs().amax(0)).clamp(min=1e-12) / 127
    exact = damped / scales
    whole = round_together(exact, inputs.fed_covariance()) if inputs.products.numel() else exact.round()
    fed = (inputs.mean - inputs.centre) / inputs.spread
    return whole.to(torch.int8), scales, bias + inputs.mean @ weights - fed @ (whole * scales)


def round_together(weights: Tensor, covariance: Tensor) -> Tensor:
    """Whole numbers that act like `weights` (inputs, outputs) on such inputs, within int8 and the pairs' limit."""
    size, variances = len(weights), covariance.diagonal()
    order = variances.argsort(descending=True, stable=True)
    ridged = covariance[order][:, order] + (_RIDGE * variances.mean().clamp(min=1e-6)) * torch.eye(size)
    # Column i of this upper factor says how much of each earlier row's error row i can take over.
    lower, failed = torch.linalg.cholesky_ex(ridged.flip(0, 1))
    # Inputs that hardly vary leave a covariance of mere rounding errors. Each weight is then rounded alone.
    factor = torch.eye(size) if failed else lower.flip(0, 1)
    shares = (factor / factor.diagonal()).float()
    exact, errors = weights[order], weights.new_zeros(weights.shape)
    whole = weights.new_zeros(size + 1, weights.shape[1])  # the last row of an odd number has a partner of zeros
    for start in range(0, size, _BLOCK):
        block = slice(start, start + _BLOCK)
        wanted = exact[block] + shares[:start, block].T @ errors[:start]
        for place, row in enumerate(order[block].tolist(), start):
            value = wanted[place - start] + shares[start:place, place] @ errors[start:place]
            partner = whole[row ^ 1]
            whole[row] = value.round().clamp(-_PAIR_LIMIT - partner, _PAIR_LIMIT - partner).clamp(-127, 127)
            errors[place] = exact[place] - whole[row]
    return whole[:size]


def quantise_rows(table: Tensor) -> tuple[Tensor, Tensor]:
    scales = torch.maximum(table.amax(1, keepdim=True), -table.amin(1, keepdim=True)).clamp(min=1e-12) / 127
    whole = torch.empty(table.shape, dtype=torch.int8)
    for rows, scale, part in zip(*(each.split(_BLOCK) for each in (table, scales, whole)), strict=True):
        part.copy_((rows / scale).round_())  # a block at a time, as the table may take a gigabyte
    return whole, scales

"""The semantic-flow head: each word's logits are mixed with a learned rotation of its neighbour's."""

import torch
from torch import Tensor, nn

from spanflow.settings.model import FlowHead
from spanflow.tagger.encoder.devices import to_device
from spanflow.tagger.encoder.subwords import Indices
from spanflow.tagger.heads.softmax import Softmax, small_linear
from spanflow.tagger.heads.transport import neighbours, operators, refine


def _exponential(matrices: Tensor) -> Tensor:
    """MPS has no kernel for it. The matrices are tiny, so the CPU stands in."""
    return torch.linalg.matrix_exp(matrices if matrices.is_cuda else matrices.cpu()).to(matrices.device)


class Flow(Softmax):
    """The semantic-flow head as it is trained, with its regularisers."""

    settings: FlowHead
    strength: Tensor

    def __init__(self, settings: FlowHead, width: int, labels: int) -> None:
        super().__init__(settings, width, labels)
        directions = 2 if settings.bidirectional else 1
        self.coefficients = small_linear(width, directions * settings.generators)
        self.generators = nn.Parameter(torch.randn(directions, settings.generators, labels, labels) / labels**0.5)
        self.register_buffer("strength", torch.full((1,), settings.strength_min))

    def start_epoch(self, epoch: int, epochs: int) -> None:
        low, high, last = self.settings.strength_min, self.settings.strength_max, self.settings.freeze_after
        self.strength.fill_(low + epoch / epochs * (high - low))
        # AdamW passes over a parameter that has no gradient, so neither momentum nor weight decay moves it.
        for parameter in (self.generators, *self.coefficients.parameters()):
            parameter.requires_grad_(last is None or epoch < last)

    def loss(self, states: Tensor, lengths: Indices, gold: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor]:
        coefficients = self.coefficients(states).unflatten(1, self.generators.shape[:2]).transpose(0, 1)
        refined, (magnitude, orthogonality, temporal) = self.flow(self.classifier(states), coefficients, lengths)
        own = self.settings
        penalty = own.magnitude * magnitude + own.orthogonality * orthogonality + own.temporal * temporal
        return self.cross_entropy(refined, gold, weights), own.regularisation * penalty

    def flow(self, logits: Tensor, coefficients: Tensor, lengths: Indices) -> tuple[Tensor, tuple[Tensor, ...]]:
        """The refined logits, and the magnitude, orthogonality and temporal regularisers.

        `logits` is (words, labels) and `coefficients` is (directions, words, K).
        """
        identity = torch.eye(logits.shape[1], device=logits.device)
        exact = _exponential if self.settings.exponential == "exact" else None
        flows = operators(coefficients, self.generators, identity, exact)
        found = neighbours(lengths, bidirectional=self.settings.bidirectional)
        links = [to_device(array, logits.device) for array in found]
        magnitude = coefficients.square().sum(2).mean()
        orthogonality = (flows.mT @ flows - identity).square().sum((2, 3)).mean()
        # A first word is linked to itself, and so adds nothing.
        pairs = max(int(found[1].sum()), 1)
        temporal = (coefficients - coefficients[:, links[0][0]]).square().sum() / pairs
        return refine(logits, flows, links, self.strength), (magnitude, orthogonality, temporal)

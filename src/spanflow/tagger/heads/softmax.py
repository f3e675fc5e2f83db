"""What every head has, and the softmax head, which the other heads that learn tags extend."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from spanflow.settings.model import HEADS, Head
from spanflow.tagger.encoder.subwords import Indices
from spanflow.tagger.heads.readout import Readout, build_readout, head_class


def small_linear(inputs: int, outputs: int) -> nn.Linear:
    """A linear layer that starts as those of Hugging Face's token classifiers do."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.02)
    nn.init.zeros_(layer.bias)
    return layer


class Trainable(nn.Module):
    """Heads see words only: one state for each, with the batch's sentences laid end to end."""

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.settings = settings

    def start_epoch(self, epoch: int, epochs: int) -> None:
        """Called before each epoch, which counts from 0."""

    def rate_factors(self) -> dict[nn.Parameter, float]:
        """The parameters that learn at a multiple of the learning rate."""
        return {}

    @torch.no_grad()
    def readout(self) -> Readout:
        """What predicts in numpy with the weights as they are now."""
        weights = {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}
        return build_readout(self.settings, weights)


class Softmax(Trainable):
    """A linear layer that gives each word a logit for each tag."""

    def __init__(self, settings: Any, width: int, labels: int) -> None:
        super().__init__(settings)
        self.classifier = small_linear(width, labels)
        self.smoothing = 0.0
        """The share of a gold label's weight that training spreads over all labels."""

    def loss(self, states: Tensor, lengths: Indices, gold: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor]:
        """The gold labels' negative log likelihood, summed over the words, and the head's own penalty.

        Except for a CRF, `gold` may be (words, labels): a probability for every label.
        """
        return self.cross_entropy(self.classifier(states), gold, weights), states.new_zeros(())

    def cross_entropy(self, logits: Tensor, gold: Tensor, weights: Tensor | None) -> Tensor:
        smoothing = self.smoothing if self.training else 0.0
        return functional.cross_entropy(logits, gold, weights, reduction="sum", label_smoothing=smoothing)


def build_head(settings: Head, width: int, labels: int) -> Trainable:
    """An untrained head for states of this width, and so many tags."""
    return head_class(HEADS[settings.kind].learner)(settings, width, labels)

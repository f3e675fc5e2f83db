"""What every trainable tagger has: some way to a state for each word, and a head on top."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor, nn

from spanflow.settings.model import Fit, Frozen, SoftmaxHead, Training
from spanflow.tagger.context.layers import Context
from spanflow.tagger.encoder.devices import to_device
from spanflow.tagger.encoder.windows import Encoder
from spanflow.tagger.folder import CONTEXT_WEIGHTS, HEAD_WEIGHTS
from spanflow.tagger.heads.decoders import Scores
from spanflow.tagger.heads.softmax import Softmax, Trainable, build_head
from spanflow.tagger.heads.spans import Spans
from spanflow.training.batches import Batch, Example

_SENTENCES_PER_CALL = 64


class Learner(nn.Module):
    """The base of the trainable taggers. A subclass sets `encoder` and calls `add_heads`."""

    encoder: Encoder
    precision = torch.float32
    reads_int8 = False
    """Whether the states are those of the encoder's int8 form."""
    pads = False
    """Whether batches of like length would save work."""

    def add_heads(self, fit: Fit, width: int, labels: int, first_labels: int, device: torch.device) -> None:
        """With `first_labels`, a second head learns the first phase's task. It is not saved."""
        torch.manual_seed(fit.seed)
        self.device, self.context = device, _context(fit.frozen, width)
        width = fit.frozen.width if fit.frozen else width
        self.head = build_head(fit.head, width, labels)
        if isinstance(self.head, Softmax):
            self.head.smoothing = fit.training.label_smoothing
        self.first_head = build_head(SoftmaxHead(), width, first_labels) if first_labels else None

    def encode(self, batch: Batch) -> Tensor:
        """The states at the batch's rows, to learn from."""
        return self.read(batch)

    def read(self, batch: Batch) -> Tensor:
        """The same states without dropout or gradients."""
        return to_device(np.concatenate(self.encoder.states(batch.windows)), self.device).float()

    def rate_factors(self, training: Training) -> dict[Tensor, float]:
        """The parameters that learn at a multiple of the learning rate."""
        above = [each for part in (self.context, self.head, self.first_head) if part for each in part.parameters()]
        factors: dict[Tensor, float] = dict.fromkeys(above, training.head_rate_factor)
        factors.update(self.head.rate_factors().items())
        return factors

    def table_decay(self, training: Training) -> float:
        """What the encoder's word embeddings lose in a step, as a multiple of the learning rate."""
        return 0.0

    def loss(self, batch: Batch, weights: Tensor | None, *, first_phase: bool = False) -> Tensor:
        """The mean over the batch's labelled rows, weighted by class if `weights` are given, plus the penalty."""
        head = self.first_head if first_phase and self.first_head else self.head
        states = self.encode(batch)
        if self.context and batch.context:
            # The members share the head, which takes each one's words for further sentences.
            states, batch = self.context(states, batch.context).flatten(0, 1), batch.repeated(self.context.members)
        total, penalty = self._head_loss(head, states, batch, weights)
        mass = len(batch.gold) if weights is None else weights[to_device(batch.gold, self.device)].sum()
        return total / mass + penalty

    def _head_loss(
        self, head: Trainable, states: Tensor, batch: Batch, weights: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The sum over the batch's rows, and the head's penalty."""
        if isinstance(head, Spans):
            return head.loss(states, batch.lengths, batch.spans), states.new_zeros(())
        assert isinstance(head, Softmax)
        gold = to_device(batch.gold, self.device)
        shares = None if batch.shares is None else to_device(batch.shares, self.device)
        if len(batch.words) == len(gold):
            total, penalty = head.loss(states, batch.lengths, gold if shares is None else shares, weights)
        else:
            words = to_device(batch.words, self.device)
            later = to_device(np.delete(np.arange(len(gold)), batch.words), self.device)
            total, penalty = head.loss(states[words], batch.lengths, gold[words] if shares is None else shares, weights)
            total = total + head.cross_entropy(head.classifier(states[later]), gold[later], weights)
        return total, penalty

    @torch.no_grad()
    def evaluate(self, examples: Sequence[Example]) -> tuple[Scores, float]:
        """The words' scores, and the mean negative log likelihood of their gold labels."""
        self.eval()
        readout = self.head.readout()
        features, total = [np.empty((0, readout.width), dtype=np.float32)], 0.0
        for batch in in_calls(examples):
            states = self.read(batch)
            if self.context and batch.context:
                states = self.context(states, batch.context).mean(0)
            features.append(readout.project(states.cpu().numpy()))
            total += float(self._head_loss(self.head, states, batch, None)[0])
        passages = [example.passages or [len(example.rows_per_word)] for example in examples]
        scores = readout.scores_of_posts(np.concatenate(features), passages)
        return scores, total / max(len(scores.logits), 1)

    def save(self, folder: Path, shrinkage: float) -> None:
        """Write the weights above the encoder."""
        save_file(dict(self.head.readout().weights), folder / HEAD_WEIGHTS)
        if self.context:
            weights = {name: value.cpu().numpy() for name, value in self.context.state_dict().items()}
            save_file(weights, folder / CONTEXT_WEIGHTS)


def in_calls(examples: Sequence[Example]) -> Iterator[Batch]:
    """The examples that have words, in their order, in batches for reading."""
    worded = [example for example in examples if example.windows]
    starts = range(0, len(worded), _SENTENCES_PER_CALL)
    return map(Batch.of, (worded[start : start + _SENTENCES_PER_CALL] for start in starts))


def _context(frozen: Frozen | None, width: int) -> Context | None:
    return Context(frozen, len(frozen.layers or ()), width) if frozen else None

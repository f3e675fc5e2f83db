"""The encoder and its head as one trainable module."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor, nn

from spanflow.errors import InputError
from spanflow.settings.model import Fit, SoftmaxHead, Training
from spanflow.tagger.decoders import Scores
from spanflow.tagger.devices import to_device, uses_bfloat16
from spanflow.tagger.encoder.parts import anatomy_of
from spanflow.tagger.encoder.pretrained import TorchEncoder, load_pretrained
from spanflow.tagger.encoder.subwords import Indices
from spanflow.tagger.folder import HEAD_WEIGHTS
from spanflow.tagger.heads.kinds import build_head
from spanflow.training.batches import Batch, Example
from spanflow.training.embeddings import UsedRows

_SENTENCES_PER_CALL = 256


class Network(nn.Module):
    def __init__(
        self, folder: Path, fit: Fit, labels: int, used_ids: Indices, device: torch.device, first_labels: int = 0
    ) -> None:
        """With `first_labels`, a second head learns the first phase's task. It is not saved."""
        super().__init__()
        training = fit.training
        self.device, self._folder = device, folder
        self.encoder = TorchEncoder(folder, packed=training.batching == "packed", layers=training.layers)
        torch.manual_seed(fit.seed)
        self.head = build_head(fit.head, self.encoder.width, labels)
        self.head.smoothing = training.label_smoothing
        self.first_head = build_head(SoftmaxHead(), self.encoder.width, first_labels) if first_labels else None
        self.dropout = nn.Dropout(getattr(self.encoder.model.config, "hidden_dropout_prob", 0.1))
        if used_ids.max() >= len(self.table.weight):
            raise InputError(
                f"the tokenizer of {fit.encoder} has pieces that its weights lack; they don't belong together"
            )
        self._used = None if training.embeddings == "dense" else UsedRows(self.table, used_ids, device)
        self.table.requires_grad_(training.embeddings != "frozen")
        if training.frozen_layers:
            self._freeze_lowest(training.frozen_layers)
        for parameter in self.parameters():
            # Loaded weights are views of the mapped file, which stays in memory as long as any of them does.
            parameter.data = parameter.data.to(device, copy=True)
        self.to(device)
        self._bfloat16 = uses_bfloat16(training.precision, device)
        if training.compile and device.type == "cuda":
            self.encoder.compile_layers()

    @property
    def table(self) -> nn.Embedding:
        return self.encoder.model.get_input_embeddings()

    def _below_layers(self) -> list[nn.Module]:
        model = self.encoder.model
        parts = anatomy_of(model)
        below = self.table, getattr(model, "embeddings", None), parts.widen if parts else None
        return [module for module in below if module is not None]

    def _freeze_lowest(self, count: int) -> None:
        """Freeze the embeddings and the `count` layers above them, so that the backward pass ends there."""
        for module in (*self._below_layers(), *self.encoder.stack("frozen_layers", count)[:count]):
            module.requires_grad_(False)

    def rate_factors(self, training: Training) -> dict[Tensor, float]:
        """The parameters that learn at a multiple of the learning rate."""
        heads = [*self.head.parameters(), *(self.first_head.parameters() if self.first_head else ())]
        factors: dict[Tensor, float] = dict.fromkeys(heads, training.head_rate_factor)
        factors.update(self.head.rate_factors().items())
        if training.layer_rate_decay != 1:
            downwards = [*([layer] for layer in reversed(self.encoder.stack("layer_rate_decay"))), self._below_layers()]
            for steps, modules in enumerate(downwards):
                for module in modules:
                    factors.update((each, training.layer_rate_decay**steps) for each in module.parameters())
        return factors

    def loss(self, batch: Batch, weights: Tensor | None, *, first_phase: bool = False) -> Tensor:
        """The mean over the batch's labelled rows, weighted by class if `weights` are given, plus the penalty."""
        head = self.first_head if first_phase and self.first_head else self.head
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16):
            states = self.encoder(batch.pack)
        states, gold = self.dropout(states.float()), to_device(batch.gold, self.device)
        mass = len(gold) if weights is None else weights[gold].sum()
        shares = None if batch.shares is None else to_device(batch.shares, self.device)
        if len(batch.words) == len(gold):
            total, penalty = head.loss(states, batch.lengths, gold if shares is None else shares, weights)
        else:
            words = to_device(batch.words, self.device)
            later = to_device(np.delete(np.arange(len(gold)), batch.words), self.device)
            total, penalty = head.loss(states[words], batch.lengths, gold[words] if shares is None else shares, weights)
            total = total + head.cross_entropy(head.classifier(states[later]), gold[later], weights)
        return total / mass + penalty

    @torch.no_grad()
    def evaluate(self, examples: Sequence[Example]) -> tuple[Scores, float]:
        """The words' scores, and the mean negative log likelihood of their gold labels."""
        self.eval()
        readout = self.head.readout()
        features, total = [np.empty((0, readout.width), dtype=np.float32)], 0.0
        worded = [example for example in examples if example.windows]
        for start in range(0, len(worded), _SENTENCES_PER_CALL):
            some = worded[start : start + _SENTENCES_PER_CALL]
            batch = Batch.of(some)
            states = np.concatenate(self.encoder.states([window for example in some for window in example.windows]))
            features.append(readout.project(states))
            on_device, gold = to_device(states, self.device), to_device(batch.gold, self.device)
            total += float(self.head.loss(on_device, batch.lengths, gold, None)[0])
        lengths = np.array([len(example.rows_per_word) for example in examples], dtype=np.int64)
        return readout.scores(np.concatenate(features), lengths), total / max(int(lengths.sum()), 1)

    def save(self, folder: Path, shrinkage: float) -> None:
        """Write the encoder, with its whole vocabulary, and the head. The network can't be trained after this."""
        self.cpu()
        if self._used is not None:
            self._used.restore(load_pretrained(self._folder).get_input_embeddings().weight.detach(), shrinkage)
        self.encoder.save(folder)
        save_file(dict(self.head.readout().weights), folder / HEAD_WEIGHTS)

"""The encoder and its head as one trainable module, for fine-tuning."""

import logging
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from spanflow.settings.model import Fit, Training
from spanflow.tagger.encoder.devices import autocast, pick_precision
from spanflow.tagger.encoder.parts import parts_of
from spanflow.tagger.encoder.pretrained import TorchEncoder, load_pretrained
from spanflow.tagger.encoder.subwords import Indices
from spanflow.training.batches import Batch
from spanflow.training.frozen import load_encoder
from spanflow.training.learner import Learner

log = logging.getLogger(__name__)

_HIGHEST_ENCODER_RATE = 1e-3


class UsedRows:
    """Trains only the rows of the word embeddings that the data uses.

    AdamW does nothing to a row with no gradient but shrink it by `1 - rate * decay` at each step. So the other rows
    stay on disk, and get the product of those factors when the model is saved.
    """

    def __init__(self, table: nn.Embedding, ids: Indices, device: torch.device) -> None:
        """Cut `table` down to the rows `ids`. It still takes the whole vocabulary's ids."""
        self._table, self._padding = table, table.padding_idx
        self._rows = torch.from_numpy(np.union1d(ids, [self._padding or 0]))
        places = torch.zeros(len(table.weight), dtype=torch.int64)
        places[self._rows] = torch.arange(len(self._rows))
        table.weight = nn.Parameter(table.weight.detach()[self._rows])
        table.padding_idx = None if self._padding is None else int(places[self._padding])
        places = places.to(device)
        self._hook = table.register_forward_pre_hook(lambda _, inputs: places[inputs[0]])

    @torch.no_grad()
    def restore(self, pretrained: Tensor, shrinkage: float) -> None:
        """Make the table whole again, in the memory of `pretrained`."""
        pretrained.mul_(shrinkage)[self._rows] = self._table.weight.cpu()
        self._hook.remove()
        self._table.weight, self._table.padding_idx = nn.Parameter(pretrained), self._padding


class Network(Learner):
    """An encoder that learns together with the layers above it."""

    encoder: TorchEncoder

    def __init__(
        self, folder: Path, fit: Fit, labels: int, used_ids: Indices, device: torch.device, first_labels: int = 0
    ) -> None:
        super().__init__()
        training, packed = fit.training, fit.training.batching == "packed"
        self._folder = folder
        if fit.frozen:
            self.encoder = load_encoder(folder, fit.frozen, packed=packed)
        else:
            self.encoder = TorchEncoder(folder, packed=packed, layers=training.layers)
        if training.learning_rate > _HIGHEST_ENCODER_RATE:
            log.warning(
                "the encoder learns at a rate of %g, which would undo its pretraining; fine-tuning wants about 5e-5",
                training.learning_rate,
            )
        self.pads = self.encoder.parts is None
        self.add_heads(fit, self.encoder.width, labels, first_labels, device)
        self.dropout = nn.Dropout(0 if fit.frozen else getattr(self.encoder.model.config, "hidden_dropout_prob", 0.1))
        self._used = None if training.embeddings == "dense" else UsedRows(self.table, used_ids, device)
        self.table.requires_grad_(training.embeddings != "frozen")
        if training.frozen_layers:
            self._freeze_lowest(training.frozen_layers)
            if self.pads and device.type != "cuda":  # in a frozen layer, MPS's fused attention refuses dropout
                self.encoder.model.set_attn_implementation("eager")
        for parameter in self.parameters():
            # Loaded weights are views of the mapped file, which stays in memory as long as any of them does.
            parameter.data = parameter.data.to(device, copy=True)
        self.to(device)
        self.precision = pick_precision(training.precision, device)
        if training.precision == "bfloat16" and self.precision != torch.bfloat16:
            log.info(
                "training.precision is not met, as this %s has no bfloat16", "CPU" if device.type == "cpu" else "GPU"
            )
        if training.compile and device.type == "cuda":
            self.encoder.compile_layers()

    @property
    def table(self) -> nn.Embedding:
        return self.encoder.model.get_input_embeddings()

    def _below_layers(self) -> list[nn.Module]:
        model = self.encoder.model
        parts = parts_of(model)
        below = self.table, getattr(model, "embeddings", None), parts.widen if parts else None
        return [module for module in below if module is not None]

    def _freeze_lowest(self, count: int) -> None:
        """Freeze the embeddings and the `count` layers above them, so that the backward pass ends there."""
        for module in (*self._below_layers(), *self.encoder.stack("frozen_layers", count)[:count]):
            module.requires_grad_(False)

    def rate_factors(self, training: Training) -> dict[Tensor, float]:
        factors = super().rate_factors(training)
        if training.layer_rate_decay != 1:
            downwards = [*([layer] for layer in reversed(self.encoder.stack("layer_rate_decay"))), self._below_layers()]
            for steps, modules in enumerate(downwards):
                for module in modules:
                    factors.update((each, training.layer_rate_decay**steps) for each in module.parameters())
        return factors

    def table_decay(self, training: Training) -> float:
        table = self.table.weight
        return training.weight_decay * self.rate_factors(training).get(table, 1.0) if table.requires_grad else 0.0

    def encode(self, batch: Batch) -> Tensor:
        with autocast(self.device, self.precision):
            states = self.encoder(batch.pack)
        return self.dropout(states.float())

    def save_encoder(self, folder: Path, shrinkage: float) -> None:
        """Write it with its whole vocabulary. The network can't be trained after this."""
        self.cpu()
        if self._used is not None:
            self._used.restore(load_pretrained(self._folder).get_input_embeddings().weight.detach(), shrinkage)
        self.encoder.save(folder)

    def save(self, folder: Path, shrinkage: float) -> None:
        self.save_encoder(folder, shrinkage)
        super().save(folder, shrinkage)

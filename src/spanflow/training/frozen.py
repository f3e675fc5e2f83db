"""Training on a frozen encoder's cached states, and the settings for fine-tuning afterwards."""

import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file

from spanflow.errors import InputError
from spanflow.settings.model import Fit, Frozen
from spanflow.tagger.encoder.cached import CachedEncoder
from spanflow.tagger.encoder.pretrained import TorchEncoder, load_pretrained
from spanflow.tagger.encoder.sources import locate_encoder, shape_of, weights_fingerprint
from spanflow.tagger.encoder.table import TableEncoder
from spanflow.tagger.encoder.windows import Frame
from spanflow.tagger.export.encoder import NotExportableError, Source, open_shared
from spanflow.tagger.folder import TABLE
from spanflow.training.batches import Example
from spanflow.training.learner import Learner, in_calls

log = logging.getLogger(__name__)

_LOWEST_HEAD_RATE = 2e-4
_HEAD_SLOWING = 0.1
"""In fine-tuning, the trained layers above the encoder go on at this share of their own rate."""


def with_layers(fit: Fit, encoder: Path) -> Fit:
    """The settings with `frozen.layers` spelled out for this encoder, in rising order."""
    if fit.frozen is None:
        return fit
    depth = shape_of(encoder)[0]
    top = min(depth, fit.training.layers or (depth if fit.frozen.layers else math.ceil(depth * 2 / 3)))
    layers = tuple(sorted({*(fit.frozen.layers or (math.ceil(top * share) for share in (0.5, 0.75, 1)))}))
    if layers[-1] > top:
        cause = f"training.layers keeps {top}" if top < depth else f"the encoder has {depth}"
        raise InputError(f"frozen.layers names layer {layers[-1]}, but {cause}")
    return fit.model_copy(update={"frozen": fit.frozen.model_copy(update={"layers": layers})})


def fine_tuning(fit: Fit) -> Fit | None:
    """The settings under which the encoder goes on to learn, if it does."""
    frozen, training = fit.frozen, fit.training
    if frozen is None or frozen.fine_tune == "never":
        return None
    changes = {
        "epochs": frozen.fine_tune_epochs,
        "learning_rate": frozen.fine_tune_rate,
        "head_rate_factor": _HEAD_SLOWING * training.learning_rate * training.head_rate_factor / frozen.fine_tune_rate,
        "keep_last": training.keep_last and 1,
    }
    return fit.model_copy(update={"training": training.model_copy(update=changes)})


def check_fine_tuning(fit: Fit, encoder: Path) -> None:
    """Refuse now what fine-tuning would refuse only after the layers above have been trained."""
    training, frozen = fit.training, with_layers(fit, encoder).frozen
    if frozen and training.frozen_layers:
        load_encoder(encoder, frozen).stack("frozen_layers", training.frozen_layers)
    if frozen and training.layer_rate_decay != 1:
        load_encoder(encoder, frozen).stack("layer_rate_decay")


def load_encoder(folder: Path, frozen: Frozen, *, packed: bool = True) -> TorchEncoder:
    *lower, top = frozen.layers or ()
    return TorchEncoder(folder, packed=packed, layers=top, lower=lower)


def cached_encoder(folder: Path, fit: Fit, frame: Frame, device: torch.device) -> tuple[CachedEncoder, bool]:
    """The frozen encoder's states, and whether they are of its int8 form. One that has none gives float states."""
    frozen, fingerprint = fit.shipped_as(int8=True).frozen, weights_fingerprint(folder)
    assert frozen
    assert frozen.layers
    if frozen.states == "int8":
        with suppress(NotExportableError):
            source = Source(
                folder, locate_encoder(fit.encoder), frame, fit.subwords.normalise, frozen.layers, fingerprint
            )
            key, encoder = open_shared(source)
            return CachedEncoder(key, frozen.layers, lambda: encoder), True
    return CachedEncoder(fingerprint, frozen.layers, lambda: load_encoder(folder, frozen).to(device)), False


class FrozenNetwork(Learner):
    """Context layers and a head. The encoder is loaded only to read new sentences, and to be saved.

    If they read only the input embeddings, a table of those stands in for it.
    """

    def __init__(
        self,
        folder: Path,
        fit: Fit,
        frame: Frame,
        labels: int,
        examples: Mapping[str, Sequence[Example]],
        device: torch.device,
        first_labels: int = 0,
    ) -> None:
        super().__init__()
        assert fit.frozen
        if fit.training.learning_rate * fit.training.head_rate_factor < _LOWEST_HEAD_RATE:
            log.warning(
                "training.learning_rate is %g, which suits fine-tuning, but with `frozen` it is the rate of the layers "
                "above the encoder, which want about 2e-3. Set frozen.fine_tune_rate instead, or set frozen to null",
                fit.training.learning_rate,
            )
        self._load = partial(load_encoder, folder, fit.frozen)
        windows = [window for split in examples.values() for example in split for window in example.windows]
        self.fingerprint = weights_fingerprint(folder) if fit.has_transformer else None
        if self.fingerprint:
            cached, self.reads_int8 = cached_encoder(folder, fit, frame, device)
            cached.fill(windows)
            self.encoder, width = cached, shape_of(folder)[1]
        else:
            embeddings = load_pretrained(folder).get_input_embeddings().weight.detach().numpy()
            used = np.concatenate([window.ids for example in examples["train"] for window in example.windows])
            self.encoder = table = TableEncoder.of(embeddings, used)
            width = table.width
        self.add_heads(fit, width, labels, first_labels, device)
        self.to(device)
        assert self.context
        self.context.standardise(
            (self.read(each), each.context) for each in in_calls(examples["train"]) if each.context
        )

    def save(self, folder: Path, shrinkage: float) -> None:
        """The encoder's files come out the same for every model, so that DVC and the registry store them once."""
        if isinstance(self.encoder, TableEncoder):
            folder.mkdir(parents=True)
            save_file(self.encoder.weights, folder / TABLE)
        else:
            self._load().save(folder)
        super().save(folder, shrinkage)

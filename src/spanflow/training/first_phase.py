"""A first phase that trains the encoder itself, before its states are cached.

It sees no gold label and has a seed of its own. So its result, like a pretrained encoder, serves every later version,
fold and seed, and is kept in the user's cache.
"""

import logging
from dataclasses import replace
from pathlib import Path

from spanflow.cache import encoders_folder, keep_entry, take_entry
from spanflow.files import digest, sha256_of, staged
from spanflow.settings.model import Fit, SoftmaxHead, Training
from spanflow.tagger.encoder.devices import describe_device
from spanflow.tagger.encoder.sources import weights_fingerprint
from spanflow.training.loop import Loop
from spanflow.training.network import Network
from spanflow.training.prepare import Prepared

log = logging.getLogger(__name__)

FORMAT = 1
"""Raise it when training comes to give other weights."""

_PHASE = "first_phase"
_BATCH_SIZE, _RATE, _HEAD_RATE_FACTOR, _SEED = 16, 1e-4, 20, 1
_AS_GIVEN = {"first_phase_epochs", "embeddings", "frozen_layers", "batching", "device", "compile", "precision"}


def trains_encoder_first(data: Prepared, fit: Fit) -> bool:
    return fit.frozen is not None and fit.frozen.first_phase == "encoder" and _PHASE in data.splits


def train_encoder_first(data: Prepared, fit: Fit, start: Path, folder: Path) -> Prepared:
    """Put the trained encoder into `folder`, and give the data that is left to learn. `frozen.layers` must be set."""
    first = _settings(fit)
    if not folder.is_dir():
        entry = encoders_folder() / _key(data, first, start)
        with staged(folder) as draft:
            draft.mkdir()
            if take_entry(entry, draft):
                log.info("The encoder's first phase is taken from the cache")
            else:
                _train(replace(data, splits=[_PHASE]), first, start, draft)
                keep_entry(list(draft.iterdir()), entry)
    return replace(data, splits=[split for split in data.splits if split != _PHASE], first_labels=())


def _settings(fit: Fit) -> Fit:
    layers = fit.frozen.layers if fit.frozen else None
    training = Training(
        layers=layers[-1] if layers else None,
        batch_size=_BATCH_SIZE,
        learning_rate=_RATE,
        head_rate_factor=_HEAD_RATE_FACTOR,
        **fit.training.model_dump(include=_AS_GIVEN),
    )
    return fit.model_copy(update={"frozen": None, "head": SoftmaxHead(), "training": training, "seed": _SEED})


def _key(data: Prepared, fit: Fit, start: Path) -> str:
    sentences = {path.name: sha256_of(path) for path in data.folder.glob(f"{_PHASE}.*")}
    layout = data.grammar.labels, data.first_labels, data.frame.model_dump()
    settings = fit.model_dump(exclude={"encoder"})
    return digest([FORMAT, weights_fingerprint(start), settings, describe_device(fit.training), sentences, layout])[:24]


def _train(data: Prepared, fit: Fit, start: Path, folder: Path) -> None:
    loop = Loop(data, fit, start)
    loop.run_first_phase()
    assert isinstance(loop.network, Network)
    loop.network.save_encoder(folder, loop.state.shrinkage)

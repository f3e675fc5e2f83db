"""Builds a head and its readout from their settings, by the table `HEADS`."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from spanflow.settings.model import HEADS, Head
from spanflow.tagger.encoder.subwords import Floats
from spanflow.tagger.heads.readout import Readout

if TYPE_CHECKING:
    from spanflow.tagger.heads.softmax import Trainable


def _beside(name: str) -> Any:
    """The class `MODULE.CLASS` of this package. It is imported only now, so that tagging needs no torch."""
    module, _, found = name.partition(".")
    return getattr(import_module(__name__.removesuffix("kinds") + module), found)


def build_head(settings: Head, width: int, labels: int) -> "Trainable":
    """An untrained head for states of this width, and so many tags."""
    return _beside(HEADS[settings.kind].learner)(settings, width, labels)


def build_readout(settings: Head, weights: Mapping[str, Floats]) -> Readout:
    """What predicts with a head's trained weights."""
    return _beside(HEADS[settings.kind].readout)(settings, weights)

"""Finds a head by its `kind`, which names its module in this package, and its class with a capital letter."""

from importlib import import_module
from typing import TYPE_CHECKING

from spanflow.settings.model import Head

if TYPE_CHECKING:
    from spanflow.tagger.heads.softmax import Softmax


def head_class(kind: str) -> "type[Softmax]":
    return getattr(import_module(f"{__package__}.{kind}"), kind.title().replace("_", ""))


def build_head(settings: Head, width: int, labels: int) -> "Softmax":
    return head_class(settings.kind)(settings, width, labels)

"""Reads the model card that was stored with a registered version."""

import tempfile
from pathlib import Path

from spanflow.registry.card import CARD
from spanflow.registry.models import look_up
from spanflow.registry.store import open_store
from spanflow.registry.versions import TAGGER


def stored_card(model: str, folder: Path, state: Path | None) -> str | None:
    """`folder` is where `model` was found. None if that is a model folder of its own, which has no card."""
    if folder.name == TAGGER and (folder.parent / CARD).is_file():
        return (folder.parent / CARD).read_text(encoding="utf-8")
    if Path(model).expanduser() in (folder, folder.parent):
        return None
    _, version = look_up(model, state)
    with open_store(state) as store, tempfile.TemporaryDirectory() as scratch:
        return Path(store.artifacts(version.source).download_artifacts(CARD, scratch)).read_text(encoding="utf-8")

"""`spanflow.Tagger`: the tagger, loaded by a model's folder, registered name or `models:/` URI."""

from pathlib import Path
from typing import Self

from spanflow.tagger import tagger
from spanflow.tagger.folder import MANIFEST
from spanflow.workspace.layout import Workspace


def model_folder(model: Path | str) -> Path:
    """A folder that holds no model yields to a registered model of its name: an experiment may be called `data`."""
    folder = Path(model).expanduser()
    if (folder / MANIFEST).is_file():
        return folder
    from spanflow.registry.models import resolve_model

    workspace = Workspace.nearest()
    return resolve_model(str(model), workspace.state if workspace else None)


class Tagger(tagger.Tagger):
    @classmethod
    def load(cls, model: Path | str, *, decoder: str | None = None) -> Self:
        """`model` is a model folder, a `models:/` URI, or a registered name, which means its champion."""
        return cls(model_folder(model), decoder=decoder)

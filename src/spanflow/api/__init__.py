"""`spanflow.Tagger`: the tagger, loaded by a model's folder, registered name or `models:/` URI."""

import re
from pathlib import Path
from typing import Self

from spanflow.corpus.sentence import Sentence
from spanflow.corpus.store import load_sentences
from spanflow.errors import InputError
from spanflow.tagger import tagger
from spanflow.tagger.folder import MANIFEST
from spanflow.workspace.layout import Workspace
from spanflow.workspace.models import find_model


def model_folder(model: Path | str) -> Path:
    return find_model(model, Workspace.nearest())


def dev_split_of(model: str) -> list[Sentence]:
    """The dev split of the experiment in this workspace that `model` is named after, or in whose folder it lies."""
    workspace, folder = Workspace.nearest(), Path(model).expanduser()
    if workspace is not None:
        if (folder / MANIFEST).is_file():
            names = [each.name for each in folder.resolve().parents if each == workspace.run(each.name).path.resolve()]
        else:
            names = re.findall(r"^(?:models:/)?([^/@]+)", model)
        for name in names:
            if (dev := workspace.data(name).corpus("dev")).is_file():
                return load_sentences(dev)
    raise InputError(
        f"no dev split of {model} is here to check the export on. "
        "Give labelled sentences with --dev FILE, or change into the workspace that trained it"
    )


class Tagger(tagger.Tagger):
    @classmethod
    def load(
        cls, model: Path | str, *, decoder: str | None = None, device: str = "auto", cached_states: bool = False
    ) -> Self:
        """`model` is a model folder, a `models:/` URI, or a registered name, which means its champion."""
        return cls(model_folder(model), decoder=decoder, device=device, cached_states=cached_states)

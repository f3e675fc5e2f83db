"""The sentences that a model's workspace already has labels for."""

import re
from collections.abc import Iterator
from pathlib import Path

from spanflow.corpus.sentence import Sentence
from spanflow.corpus.store import load_sentences
from spanflow.settings.loading import Configuration
from spanflow.workspace.layout import SPLITS, Workspace


def experiments_of(model: str, folder: Path, workspace: Workspace) -> list[str]:
    """The experiment that the model is named after, or in whose folder it lies. If there is none, all of them."""
    names = list(Configuration.load(workspace.params).params.experiments)
    named = re.findall(r"^(?:models:/)?([^/@]+)", model) if not Path(model).is_dir() or model in names else []
    own = [name for name in names if name in named or folder.is_relative_to(workspace.run(name).path.resolve())]
    return own or names


def labelled_sentences(workspace: Workspace, experiments: list[str]) -> Iterator[Sentence]:
    """Those of every split that is on this machine."""
    for path in (workspace.data(name).corpus(split) for name in experiments for split in SPLITS):
        if path.is_file():
            yield from load_sentences(path)

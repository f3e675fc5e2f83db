"""The sentences that a model's workspace already has labels for."""

import re
from collections.abc import Iterator
from pathlib import Path

from spanflow.corpus.sentence import Sentence
from spanflow.corpus.store import load_sentences
from spanflow.settings.loading import Configuration
from spanflow.workspace.additions import added_sentences
from spanflow.workspace.layout import SPLITS, Workspace


def labelled_sentences(workspace: Workspace, model: str, folder: Path) -> Iterator[Sentence]:
    """Those in the splits on this machine, and those added since.

    They are of the experiment that the model is named after, or in whose folder it lies, or else of every experiment.
    """
    experiments = Configuration.load(workspace.params).params.experiments
    named = re.findall(r"^(?:models:/)?([^/@]+)", model)
    own = [name for name in experiments if folder.is_relative_to(workspace.run(name).path.resolve())]
    names = own or [name for name in named if name in experiments] or list(experiments)
    for path in (workspace.data(name).corpus(split) for name in names for split in SPLITS):
        if path.is_file():
            yield from load_sentences(path)
    for dataset in {experiments[name].dataset for name in names}:
        yield from added_sentences(workspace, dataset)

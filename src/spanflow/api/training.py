"""`spanflow.train`: a tagger from labelled data, with no workspace, server or git."""

import logging
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

from spanflow.api import Tagger
from spanflow.api.inputs import Labelled, Reading, default_fit, sentences_of
from spanflow.corpus.splitting import complete_splits
from spanflow.settings.data import Split
from spanflow.training.prepare import prepare

log = logging.getLogger(__name__)


def train(train: Labelled, dev: Labelled | None = None, *, read: Reading = None, **settings: Any) -> Tagger:
    """Train the default recipe, changed by `settings`, which are keys of a recipe such as `training={"epochs": 3}`.

    Without `dev`, a tenth of `train` is held out. The model's files are deleted with the tagger, so `save` it.
    """
    fit = default_fit(settings)
    splits = {"train": sentences_of(train, "train", read)}
    if dev is None:
        splits = complete_splits(splits | {"test": []}, Split())
        del splits["test"]
        log.warning("no dev data was given, so %d sentences of train are held out for it", len(splits["dev"]))
    else:
        splits["dev"] = sentences_of(dev, "dev", read)
    from spanflow.training import run

    folder = Path(tempfile.mkdtemp(prefix="spanflow-"))
    try:
        prepare(splits, fit.encoder, fit.subwords, folder / "prepared")
        run.train(folder / "prepared", fit, folder / "trained", folder / "checkpoints")
        tagger = Tagger(folder / "trained" / "model", device=fit.training.device)
    except BaseException:
        shutil.rmtree(folder)
        raise
    weakref.finalize(tagger, shutil.rmtree, folder, ignore_errors=True)
    return tagger

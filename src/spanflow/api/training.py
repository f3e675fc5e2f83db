"""`spanflow.train`: a tagger from labelled data, with no workspace, server or git."""

import logging
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

from spanflow.api import Tagger
from spanflow.api.inputs import Labelled, Reading, default_fit, sentences_of, settings_of
from spanflow.corpus.splitting import complete_splits
from spanflow.libraries import explaining_missing_libraries
from spanflow.settings.base import Settings
from spanflow.settings.data import Split
from spanflow.settings.model import Precision
from spanflow.tagger.calibrating import choose_threshold
from spanflow.tagger.emissions import decode_saved
from spanflow.tagger.folder import read_calibration, write_threshold
from spanflow.training.prepare import prepare

log = logging.getLogger(__name__)


class _Target(Settings):
    target_precision: Precision | None = None


@explaining_missing_libraries("training")
def train(
    train: Labelled,
    dev: Labelled | None = None,
    *,
    read: Reading = None,
    target_precision: float | None = None,
    **settings: Any,
) -> Tagger:
    """Train the default recipe, changed by `settings`, which are keys of a recipe such as `training={"epochs": 3}`.

    Without `dev`, a tenth of `train` is held out. The model's files are deleted with the tagger, so `save` it.
    With `target_precision`, the tagger drops the spans under the lowest threshold that gives it on dev.
    """
    precision = settings_of(_Target, {"target_precision": target_precision}).target_precision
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
        trained, model = folder / "trained", folder / "trained" / "model"
        run.train(folder / "prepared", fit, trained, folder / "checkpoints")
        if precision:
            found = decode_saved(trained, "dev", splits["dev"], fit.training.select_decoder, read_calibration(model))
            write_threshold(model, model, choose_threshold(splits["dev"], found, precision))
        tagger = Tagger(model, device=fit.training.device)
    except BaseException:
        shutil.rmtree(folder)
        raise
    weakref.finalize(tagger, shutil.rmtree, folder, ignore_errors=True)
    return tagger

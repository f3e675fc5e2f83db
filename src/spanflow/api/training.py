"""`spanflow.train`: a tagger from labelled data, with no workspace, server or git."""

import logging
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spanflow.api import Tagger
from spanflow.api.inputs import Labelled, Reading, corpus_of, default_fit, settings_of
from spanflow.corpus.near_copies import apart_from
from spanflow.corpus.provenance import is_weak, refuse_weak
from spanflow.corpus.splitting import complete_splits
from spanflow.libraries import explaining_missing_libraries
from spanflow.quality.findings import raise_on_errors
from spanflow.settings.base import Settings
from spanflow.settings.data import Split
from spanflow.settings.model import Flag, Precision
from spanflow.settings.optional_stages import Export
from spanflow.settings.validation import Validation
from spanflow.tagger.calibrating import choose_flag_threshold, choose_threshold
from spanflow.tagger.emissions import decode_saved
from spanflow.tagger.folder import read_calibration, write_threshold
from spanflow.training.prepare import prepare

log = logging.getLogger(__name__)

_LOWER_A_GRADE = 'pass validation={{"grades": {{"{}": "warning"}}}}'


class _Target(Settings):
    target_precision: Precision | None = None
    flag: Flag = Flag()
    export: Export = Export()


@explaining_missing_libraries("training")
def train(
    train: Labelled,
    dev: Labelled | None = None,
    *,
    read: Reading = None,
    target_precision: float | None = None,
    flag: Mapping[str, float] | None = None,
    export: Mapping[str, Any] | None = None,
    validation: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Tagger:
    """Train the default recipe, changed by `settings`, which are keys of a recipe such as `training={"epochs": 3}`.

    Without `dev`, a tenth of `train` is held out. The model's files are deleted with the tagger, so `save` it.
    With `target_precision`, the tagger drops the spans under the lowest threshold that gives it on dev.
    `flag={"recall": 0.9}`, or the same for `precision`, chooses the threshold of `flagged` on dev.
    The tagger answers in int8, as a registered version does, unless it is given `export={"enabled": False}`.
    Sentences that a model labelled are weak: they are trained on at a weight chosen in folds, and never held out.
    The data gets the checks of `spanflow run`, and `validation` has the keys of that block of params.yaml.
    """
    wanted = settings_of(_Target, {"target_precision": target_precision, "flag": flag or {}, "export": export or {}})
    precision = wanted.target_precision
    fit, checks = default_fit(settings), settings_of(Validation, validation or {}, "validation")
    given = {"train": train} if dev is None else {"train": train, "dev": dev}
    corpora = {name: corpus_of(data, name, read) for name, data in given.items()}
    splits = {name: corpus.sentences for name, corpus in corpora.items()}
    weak = list(filter(is_weak, splits["train"]))
    gold = [each for each in splits["train"] if not is_weak(each)]
    refuse_weak(splits.get("dev", () if any(gold) else weak), "give people's labels as dev")
    splits["train"] = gold
    if dev is None:
        splits = complete_splits(splits | {"test": []}, Split())
        del splits["test"]
        log.warning("no dev data was given, so %d sentences of train are held out for it", len(splits["dev"]))
    weak = apart_from(splits["dev"], weak)
    splits["train"], weak = (splits["train"], weak) if any(gold) else (weak, [])
    from spanflow.quality.validate import validate

    notes = [note for corpus in corpora.values() for note in corpus.notes]
    raise_on_errors(validate(splits, checks, notes, subwords=fit.subwords), _LOWER_A_GRADE)
    from spanflow.training import run

    folder = Path(tempfile.mkdtemp(prefix="spanflow-"))
    try:
        prepare(splits | {"weak": weak}, fit.encoder, fit.subwords, folder / "prepared")
        trained, model = folder / "trained", folder / "trained" / "model"
        run.train(folder / "prepared", fit, trained, folder / "checkpoints", export=wanted.export)
        if precision or flag:
            found = decode_saved(trained, "dev", splits["dev"], fit.training.select_decoder, read_calibration(model))
            threshold = choose_threshold(splits["dev"], found, precision) if precision else 0.0
            write_threshold(model, model, threshold, choose_flag_threshold(splits["dev"], found, wanted.flag))
        tagger = Tagger(model, device=fit.training.device)
    except BaseException:
        shutil.rmtree(folder)
        raise
    weakref.finalize(tagger, shutil.rmtree, folder, ignore_errors=True)
    return tagger

"""Gives a newly trained model the one form in which it is scored, judged and run."""

import logging
import shutil
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from spanflow.corpus.sentence import Sentence
from spanflow.errors import SpanflowError
from spanflow.scoring.statistics import metric_of, sentence_counts
from spanflow.settings.base import Metric
from spanflow.settings.optional_stages import Export
from spanflow.tagger.export.encoder import ENCODER_FILES, NotExportableError
from spanflow.tagger.export.run import METRICS, Check, add_int8, write_export
from spanflow.tagger.folder import LISTS, TEACHER, Manifest, copy_model
from spanflow.tagger.heads.decoders import Scores, decode
from spanflow.tagger.spelling import SPELLINGS
from spanflow.tagger.tagger import Tagger
from spanflow.training.hand_over import hand_overs, least_hand_over

log = logging.getLogger(__name__)

_TEXTS_TIMED = 1000


def ship_as_int8(
    model: Path, splits: Mapping[str, Sequence[Sentence]], scores: dict[str, Scores], export: Export
) -> str:
    """Add the int8 encoder, replace `scores` with those that it gives, and say what came of it.

    The model stays as it is if its encoder has no such form, or if that clearly loses more than `export.max_loss`.
    """
    manifest, dev = Manifest.read(model), splits["dev"]
    try:
        add_int8(model, model, splits["train"])
    except NotExportableError as error:
        return f"float weights, since {error}"
    tagger = Tagger(model, cached_states=True)
    rounded = {split: tagger.scores(splits[split]) for split in scores}
    read = partial(decode, dev, grammar=manifest.grammar, decoder=manifest.decoder, keep_stray=False)
    check = Check.of(dev, read(scores["dev"]), read(rounded["dev"]))
    if not check.exceeds(export.max_loss):
        scores |= rounded
        return f"int8 ({check})"
    for name in ENCODER_FILES:
        (model / name).unlink(missing_ok=True)
    manifest.write(model)
    loss = f"int8 loses {check.loss:.1f} points, and export.max_loss is {export.max_loss:g} ({check})"
    log.warning("the model keeps its float weights, which tag more slowly: %s", loss)
    return f"float weights, since {loss}"


def ship_student(model: Path, teacher: Path, splits: Mapping[str, Sequence[Sentence]], export: Export) -> str:
    """Let the student hand over as little as keeps it within `export.max_loss` of its teacher on dev, and say so."""
    manifest, dev = Manifest.read(model), [each for each in splits["dev"] if each]
    metric: Metric = "span_f1" if manifest.grammar.one_word_spans else "exact_match"
    if (teacher / SPELLINGS).is_file():  # the student's own would take the tricks in its text for ordinary words
        shutil.copyfile(teacher / SPELLINGS, model / SPELLINGS)
    student, original = Tagger(model), Tagger(teacher)
    original.lists = None  # they overrule the student just the same
    taught, teachers_speed = _timed(original, dev)
    ours, theirs = (sentence_counts(dev, each, metric) for each in (list(student.stream(dev)), taught))
    tried = hand_overs(student.doubts(dev), np.array(list(map(len, dev))), ours, theirs, export.max_share)
    if (chosen := least_hand_over(tried, export.max_loss)) is None:
        losses = dict.fromkeys(f"{each.loss:.1f} with {each.share:.0%}" for each in tried)
        raise SpanflowError(
            f"nothing was written: the student's loss of {METRICS[metric]} on dev is over {export.max_loss:g} "
            f"({', '.join(losses)} of the words handed to the teacher). Give it more text like dev, or "
            "raise --max-loss or --max-share (in params.yaml, export.max_loss and export.max_share)"
        )
    full, alone = (100 * float(metric_of(each.sum(0))) for each in (theirs, ours))
    help_ = "it hands no text to the teacher"
    if chosen.share:
        _add_teacher(teacher, model / TEACHER, splits["train"])
        manifest.model_copy(update={"hands_over_above": chosen.threshold}).write(model)
        help_ = f"it hands {chosen.share:.1%} of the words to the teacher, and alone it scores {alone:.1f}%"
    if any(each.share < chosen.share and each.loss <= export.max_loss for each in tried):
        help_ += ". Dev is too small to show that a smaller share would do; a larger dev may give a faster student"
    speed = _timed(Tagger(model), splits["train"][-_TEXTS_TIMED:])[1]
    log.info("On one core the student tags about %s words a second, and the teacher %s", speed, teachers_speed)
    return (
        f"a student with {METRICS[metric]} {full - chosen.loss:.1f}% on {len(dev)} dev sentences, against the "
        f"teacher's {full:.1f}% (a loss of {chosen.loss:.1f} points, or by dev's uncertainty up to "
        f"{chosen.worst:.1f}); {help_}"
    )


def _add_teacher(teacher: Path, folder: Path, sample: Sequence[Sentence]) -> None:
    """In the form that it answers in, without float weights that it doesn't need, and without lists of its own."""
    manifest = Manifest.read(teacher)
    if manifest.runtime == "onnx":
        write_export(teacher, folder, sample)
    else:
        copy_model(teacher, folder, decoder=manifest.decoder)
    (folder / LISTS).unlink(missing_ok=True)


def _timed(tagger: Tagger, sentences: Sequence[Sentence]) -> tuple[list[Sentence], str]:
    start = time.process_time()
    found = list(tagger.stream(sentences, min_score=0))
    speed = sum(map(len, sentences)) / max(time.process_time() - start, 1e-6)
    return found, f"{float(f'{speed:.2g}'):,.0f}"

"""A student from a model and unlabelled text in one call, by the steps that the pipeline's stages take."""

import logging
import random
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from spanflow.corpus.near_copies import apart_from
from spanflow.corpus.sentence import Sentence
from spanflow.files import staged
from spanflow.settings.model import Fit, Subwords
from spanflow.settings.optional_stages import Export
from spanflow.tagger.folder import LISTS, Manifest, read_calibration, read_trained_on, write_choices
from spanflow.training.distil import GOLD_COPIES, label_with_teacher, new_sentences
from spanflow.training.prepare import prepare
from spanflow.training.run import train

log = logging.getLogger(__name__)

_ENOUGH_SENTENCES, _MOST_MADE_UP = 10_000, 3
"""Less text is filled up towards so many sentences, with at most so many made-up ones for each."""
_SWAPPED = 0.15


def recombined(sentences: Sequence[Sentence], count: int) -> list[Sentence]:
    """Made-up sentences, which show a student the same words among other neighbours.

    Each joins the start of one sentence to the end of another, and has a few words swapped for any of the text's.
    """
    draw, texts = random.Random(0), [each.words for each in sentences if each]
    words, found = [word for text in texts for word in text], []
    for _ in range(count):
        (one, other), cut = draw.choices(texts, k=2), draw.uniform(0.2, 0.8)
        joined = *one[: max(1, round(cut * len(one)))], *other[round(cut * len(other)) :]
        found.append(Sentence.from_words([draw.choice(words) if draw.random() < _SWAPPED else w for w in joined]))
    return found


def write_student(
    teacher: Path,
    target: Path,
    text: Sequence[Sentence],
    gold: Mapping[str, Sequence[Sentence]],
    fit: Fit,
    export: Export,
) -> str:
    """Write the student to `target` and describe it. `gold` has dev, and may have train, and a test to keep out.

    The student takes the teacher's tokenizer, embeddings, word lists and thresholds.
    """
    manifest, calibration = Manifest.read(teacher), read_calibration(teacher)
    fit = fit.model_copy(update={"encoder": str(teacher), "subwords": Subwords(normalise=manifest.normalise)})
    chosen = new_sentences(text, gold, None, has_transformer=False)
    if (lacking := min(_ENOUGH_SENTENCES - len(chosen), _MOST_MADE_UP * len(chosen))) > 0:
        made_up = recombined([*chosen, *gold.get("train", ())], lacking)
        chosen += (made_up := apart_from([*gold["dev"], *gold.get("test", ())], made_up))
        log.info("The teacher also labels %d sentences that are made up from those", len(made_up))
    taught = list(label_with_teacher(teacher, chosen, logits=True, device=fit.training.device))
    splits = {"train": apart_from(gold["dev"], gold.get("train", ())) * GOLD_COPIES + taught, "dev": gold["dev"]}
    with tempfile.TemporaryDirectory(prefix="spanflow-") as name, staged(target) as draft:
        prepared, trained = Path(name, "prepared"), Path(name, "trained")
        prepare(splits, fit.encoder, fit.subwords, prepared, teacher_saw=read_trained_on(teacher) or set())
        history = train(prepared, fit, trained, Path(name, "checkpoints"), teacher=teacher, export=export)
        shutil.move(trained / "model", draft)
        write_choices(
            draft,
            draft,
            decoder=fit.training.select_decoder,
            threshold=calibration.threshold if calibration else 0.0,
            flag_threshold=calibration.texts.threshold if calibration and calibration.texts else None,
            lists=teacher / LISTS if (teacher / LISTS).is_file() else None,
        )
    return history.form

"""A student from a model and unlabelled text in one call, by the steps that the pipeline's stages take."""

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

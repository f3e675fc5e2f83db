"""A student of the best word grouper: its score and its speed, as it hands more and more text to its teacher."""

import time
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from benchmarks.bench import ROOT, Bench
from benchmarks.default_recipe import splits_of
from benchmarks.student import ltrc_text
from benchmarks.tables import Table
from spanflow.api.inputs import default_fit
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError
from spanflow.scoring.metrics import score
from spanflow.settings.optional_stages import Export
from spanflow.tagger.tagger import Tagger
from spanflow.workspace.layout import Workspace

_TEACHER = "indicwg-best"
_SHARES = (0.0, 0.1, 0.25, 0.5, 0.75)


def _student(teacher: Path, folder: Path) -> Path:
    """It stands alone, whatever it loses."""
    from spanflow.training.student import write_student

    if not folder.is_dir():
        fit = default_fit({}, "student")
        write_student(teacher, folder, ltrc_text(), splits_of("IndicWG"), fit, Export(max_loss=100))
    return folder


def _timed(tagger: Tagger, sentences: Sequence[Sentence]) -> tuple[list[Sentence], float]:
    start = time.process_time()
    return list(tagger.stream(sentences)), time.process_time() - start


def against_its_teacher(bench: Bench) -> Table:
    model = Workspace(ROOT).run(_TEACHER).trained / "model"
    if not model.is_dir():
        raise InputError(f"this needs the model of `spanflow run {_TEACHER}`")
    teacher, student = Tagger(model), Tagger(_student(model, bench.work / "student-IndicWG"))
    dev, test = ([each for each in splits_of("IndicWG")[split] if each] for split in ("dev", "test"))
    list(teacher.stream(dev))  # brings its weights into memory
    on_dev, words = student.doubts(dev).repeat(list(map(len, dev))), np.array(list(map(len, test)))
    (own, seconds), (taught, whole) = _timed(student, test), _timed(teacher, test)
    found, on_test = [], student.doubts(test)
    for share in _SHARES:
        handed = on_test > (np.quantile(on_dev, 1 - share) if share else np.inf)
        answers = [theirs if is_handed else ours for ours, theirs, is_handed in zip(own, taught, handed, strict=True)]
        spent = seconds + _timed(teacher, list(compress(test, handed)))[1]
        found.append(("Student", words[handed].sum() / words.sum(), score(test, answers)["exact_match"], spent))
    found.append(("Teacher", 1.0, score(test, taught)["exact_match"], whole))
    rows = [
        {"Model": name, "Words that the teacher tags": f"{share:.0%}"}
        | {"Exact match": f"{100 * exact:.1f}", "Speed": f"{whole / spent:.1f}×"}
        for name, share, exact, spent in found
    ]
    method = (
        f"One `{_TEACHER}` and one student, which learnt from LTRC's text. Thresholds are set on dev. Scores and CPU "
        f"seconds are of the {len(test)} test sentences of IndicWG, with the models already loaded."
    )
    return Table("A student of the best word grouper", method, rows, found)

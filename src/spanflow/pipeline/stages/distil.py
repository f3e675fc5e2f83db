"""Unlabelled text with a teacher's labels, none of it in the dataset. Empty unless the experiment has a teacher."""

import tempfile
from pathlib import Path
from typing import Self

from spanflow.corpus.reading import read_corpora
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.store import save_sentences
from spanflow.dataset.sources import SourceFile, fetch_all
from spanflow.pipeline.plan import Plan, Planner, Subject
from spanflow.pipeline.teachers import planned_teacher
from spanflow.settings.base import Settings
from spanflow.settings.reading import ReadOptions
from spanflow.workspace.experiments import load_splits
from spanflow.workspace.layout import Workspace


class TextSource(Settings):
    """The files of a dataset whose text a teacher labels, and how to read them."""

    files: list[SourceFile]
    read: ReadOptions


class DistilPlan(Plan):
    """The teacher, and the text that it labels. It is empty for an experiment with no teacher."""

    stage = "distil"
    makes_data = True
    code_in = ("training/distil.py",)
    teacher: str | None = None
    teacher_files: str | None = None
    sources: tuple[TextSource, ...] = ()
    sentences: int | None = None
    mirror: str = ""
    logits: bool = False
    precision: str = "float32"
    has_transformer: bool = True

    @classmethod
    def of(cls, planner: Planner, subject: Subject) -> Self:
        if (distil := subject.experiment.distil) is None:
            return cls()
        datasets = planner.params.datasets
        return cls(
            teacher=distil.teacher,
            teacher_files=planner.teacher_files(distil.teacher),
            sources=tuple(TextSource(files=planner.files(name), read=datasets[name].read) for name in distil.sources),
            sentences=distil.sentences,
            mirror=planner.params.mirror,
            logits=distil.temperature is not None,
            precision=distil.precision,
            has_transformer=subject.experiment.has_transformer,
        )


def run(workspace: Workspace, name: str) -> None:
    data = workspace.data(name)
    plan = DistilPlan.load(data)
    if plan.teacher is None:
        save_sentences(data.distilled, [])
        return
    from spanflow.tagger.folder import Manifest
    from spanflow.training.distil import label_with_teacher, new_sentences, require_same_task

    teacher = planned_teacher(workspace, plan.teacher, plan.teacher_files)
    rules = Manifest.read(teacher).word_rules
    text: list[Sentence] = []
    for source in plan.sources:
        with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch:
            paths = fetch_all(workspace, source.files, plan.mirror, Path(scratch))
            names = [file.name for file in source.files]
            for corpus in read_corpora(paths, source.read, "text", names=names, word_rules=rules):
                text += corpus.sentences
    gold = load_splits(data)
    require_same_task(teacher, [sentence for split in gold.values() for sentence in split])
    chosen = new_sentences(text, gold, plan.sentences, has_transformer=plan.has_transformer)
    save_sentences(data.distilled, label_with_teacher(teacher, chosen, logits=plan.logits, precision=plan.precision))

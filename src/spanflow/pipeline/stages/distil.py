"""Unlabelled text with a teacher's labels, none of it in the dataset. Empty unless the experiment has a teacher."""

import tempfile
from pathlib import Path

from spanflow.corpus.sentence import Sentence
from spanflow.corpus.store import save_sentences
from spanflow.pipeline.plan import DistilPlan
from spanflow.workspace.layout import Workspace


def run(workspace: Workspace, name: str) -> None:
    data = workspace.data(name)
    plan = DistilPlan.load(data)
    if plan.teacher is None:
        save_sentences(data.distilled, [])
        return
    from spanflow.corpus.reading import read_corpus
    from spanflow.pipeline.teachers import planned_teacher
    from spanflow.training.distil import label_with_teacher
    from spanflow.workspace.experiments import load_splits
    from spanflow.workspace.sources import fetch_all

    teacher = planned_teacher(workspace, plan.teacher, plan.teacher_files)
    text: list[Sentence] = []
    for source in plan.sources:
        with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch:
            paths = fetch_all(workspace, source.files, plan.mirror, Path(scratch))
            for file, path in zip(source.files, paths, strict=True):
                text += read_corpus(path, source.read, "text", name=file.name).sentences
    gold = [sentence for split in load_splits(data).values() for sentence in split]
    taught = label_with_teacher(teacher, text, gold, plan.sentences, logits=plan.logits, precision=plan.precision)
    save_sentences(data.distilled, taught)

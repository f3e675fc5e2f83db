"""Respelt copies of the gold, and sentences of a chunked corpus. Empty unless the experiment uses either."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Self

from spanflow.augment.finder import augment
from spanflow.augment.respelling import respelt_copies
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.sentence import GROUP
from spanflow.corpus.store import load_sentences, save_sentences
from spanflow.dataset.sources import SourceFile, fetch_all
from spanflow.errors import InputError
from spanflow.pipeline.plan import Planner, QuickPlan, Subject
from spanflow.settings.optional_stages import Augment
from spanflow.workspace.experiments import load_splits
from spanflow.workspace.layout import Workspace


class AugmentPlan(QuickPlan):
    """How to make the extra sentences, and from which files."""

    stage = "augment"
    makes_data = True
    code_in = ("augment/**/*.py",)
    augment: Augment
    files: list[SourceFile]
    mirror: str

    @classmethod
    def of(cls, planner: Planner, subject: Subject) -> Self:
        augment, mirror = subject.experiment.augment, planner.params.mirror
        if augment.use == "none":
            return cls(
                augment=Augment(**augment.model_dump(include={"respell", "seed"} if augment.respell else set())),
                files=[],
                mirror=mirror,
            )
        return cls(augment=augment, files=planner.files(augment.source), mirror=mirror)


def run(workspace: Workspace, name: str) -> None:
    data = workspace.data(name)
    plan = AugmentPlan.load(data)
    # Those of dev are for folds. A model learns only the copies of its own training sentences.
    learnt = (each for split in ("train", "dev") for each in load_sentences(data.corpus(split)))
    copies = respelt_copies(learnt, plan.augment.respell, plan.augment.seed) if plan.augment.respell else []
    if plan.augment.use == "none":
        save_sentences(data.augmented, copies)
        return
    gold = [sentence for split in load_splits(data).values() for sentence in split]
    labels = {span.label for sentence in gold for span in sentence.spans} - {GROUP}
    if labels and plan.augment.labels == "groups":
        raise InputError(
            f"augment.use: the rules make word groups, but this dataset's spans are {', '.join(sorted(labels))}; "
            "set it to none, or learn from syntax with augment.labels=syntax and augment.use=first"
        )
    with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch:
        files = fetch_all(workspace, plan.files, plan.mirror, Path(scratch))
        made = augment(files, set(map(sentence_key, gold)), plan.augment)
    # Their origins lie in the scratch folder, and would make the output differ from run to run.
    save_sentences(data.augmented, [*copies, *(replace(each, provenance=None) for each in made)])

"""What the model will learn from, aligned to the encoder's subwords."""

from typing import Self

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.splitting import sample
from spanflow.corpus.store import load_sentences
from spanflow.errors import InputError
from spanflow.files import write_versioned
from spanflow.pipeline.plan import Planner, QuickPlan, Subject, planned_encoder
from spanflow.settings.base import unless_default
from spanflow.settings.data import Fold
from spanflow.settings.model import Subwords
from spanflow.workspace.experiments import load_fold, load_splits
from spanflow.workspace.layout import Workspace

SLOW_IMPORTS = ("spanflow.training.prepare", "spanflow.training.distil")


class PreparePlan(QuickPlan):
    stage = "prepare"
    makes_data = True
    code_in = ("training/prepare.py", "training/distil.py", "tagger/**/*.py", "corpus/*.py")
    encoder: str
    encoder_files: str | None
    subwords: Subwords
    train_sentences: int | None
    augment_use: str
    augment_labels: str = unless_default("groups")
    distil_use: str | None = unless_default(None)
    distil_temperature: float | None = unless_default(None)
    fold: Fold | None = unless_default(None)
    pinned: str | None = unless_default(None)
    """A Hub encoder with its commit."""

    @classmethod
    def of(cls, planner: Planner, subject: Subject) -> Self:
        experiment = subject.experiment
        return cls(
            encoder=experiment.encoder,
            encoder_files=planner.encoder_files(experiment.encoder),
            subwords=experiment.subwords,
            train_sentences=experiment.train_sentences,
            augment_use=experiment.augment.use,
            augment_labels=experiment.augment.labels if experiment.augment.use != "none" else "groups",
            distil_use=experiment.distil.use if experiment.distil else None,
            distil_temperature=experiment.distil.temperature if experiment.distil else None,
            fold=subject.fold,
            pinned=planner.pinned_encoder(subject),
        )


def run(workspace: Workspace, name: str) -> None:
    from spanflow.training.distil import softened
    from spanflow.training.prepare import prepare

    data = workspace.data(name)
    plan = PreparePlan.load(data)
    splits = load_fold(data, plan.fold) if plan.fold else load_splits(data)
    gold, rules = sample(splits["train"], plan.train_sentences), load_sentences(data.augmented)
    taught = {
        "none": {"train": gold},
        "alone": {"train": rules},
        "mixed": {"train": gold + rules},
        "first": {"first_phase": rules, "train": gold},
    }[plan.augment_use]
    if plan.distil_use:
        if not data.distilled.is_file():
            raise InputError("this workspace's dvc.yaml has no distil stage; `spanflow upgrade` adds it")
        phase = "first_phase" if plan.distil_use == "first" else "train"
        labelled = [softened(each, plan.distil_temperature or 1) for each in load_sentences(data.distilled)]
        taught[phase] = taught.get(phase, []) + labelled
    encoder = planned_encoder(workspace, plan.encoder, plan.pinned)
    prepare(splits | taught, encoder, plan.subwords, data.prepared, other_task=plan.augment_labels == "syntax")
    keys = {sentence_key(sentence) for sentences in taught.values() for sentence in sentences}
    write_versioned(data.trained_on, {"keys": sorted(keys)})

"""What the model will learn from, aligned to the encoder's subwords."""

import logging
import shutil
from typing import Self

from spanflow.augment.respelling import original_of
from spanflow.corpus.near_copies import apart_from
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import sample
from spanflow.corpus.store import load_sentences, save_sentences
from spanflow.errors import InputError
from spanflow.files import write_versioned
from spanflow.pipeline.plan import Planner, QuickPlan, Subject, planned_encoder
from spanflow.pipeline.teachers import planned_teacher
from spanflow.settings.data import Fold
from spanflow.settings.model import Subwords
from spanflow.workspace.experiments import load_fold, load_splits, load_weak
from spanflow.workspace.layout import SCORED, WEAK, Workspace

log = logging.getLogger(__name__)

SLOW_IMPORTS = ("spanflow.training.prepare", "spanflow.training.distil")


class PreparePlan(QuickPlan):
    """Which sentences are learnt from, and the encoder whose pieces they are split into."""

    stage = "prepare"
    makes_data = True
    code_in = ("training/prepare.py", "training/distil.py", "tagger/**/*.py", "corpus/*.py")
    encoder: str
    encoder_files: str | None
    subwords: Subwords
    train_sentences: int | None
    augment_use: str
    augment_labels: str = "groups"
    distil_use: str | None = None
    distil_temperature: float | None = None
    has_transformer: bool = True
    fold: Fold | None = None
    pinned: str | None = None
    """A Hub encoder with its commit."""
    teacher: str | None = None
    teacher_files: str | None = None
    has_list: bool = False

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
            has_transformer=experiment.has_transformer,
            fold=subject.fold,
            has_list=subject.has_list,
            pinned=planner.pinned_encoder(subject),
            teacher=experiment.distil.teacher if experiment.distil else None,
            teacher_files=planner.teacher_files(experiment.distil.teacher) if experiment.distil else None,
        )


def _has_spans(sentences: list[Sentence]) -> bool:
    return any(each.spans for each in sentences)


def _teacher_saw(workspace: Workspace, plan: PreparePlan) -> set[str]:
    from spanflow.tagger.folder import read_trained_on

    keys = read_trained_on(planned_teacher(workspace, plan.teacher, plan.teacher_files)) if plan.teacher else set()
    if keys is None:
        log.warning("the teacher has no record of its training sentences; any in dev or test will raise the scores")
    return keys or set()


def run(workspace: Workspace, name: str) -> None:
    from spanflow.tagger.folder import TRAINED_ON

    data = workspace.data(name)
    plan = PreparePlan.load(data)
    splits = load_fold(data, plan.fold) if plan.fold else load_splits(data)
    weak = apart_from(splits["dev"], load_weak(data)) if plan.fold else load_weak(data)
    if plan.has_list and not _has_spans(splits["dev"]):
        splits |= {name: [] for name in SCORED}
    has_gold = _has_spans(splits["train"]) if plan.has_list else any(splits["train"])
    splits |= {WEAK: weak} if has_gold else {"train": weak + splits["train"]}
    if plan.has_list and not _has_spans(splits["train"]):
        splits["train"] = []
        for name, sentences in splits.items():
            save_sentences(data.prepared / f"{name}.jsonl", sentences)
        write_versioned(data.trained_on, {"keys": []})
        return
    from spanflow.training.distil import GOLD_COPIES, softened
    from spanflow.training.prepare import prepare

    gold, made = sample(splits["train"], plan.train_sentences), load_sentences(data.augmented)
    texts, rules = {each.text for each in gold}, [each for each in made if not original_of(each)]
    gold += [each for each in made if original_of(each) in texts]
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
        taught[phase] = taught.get(phase, []) * (1 if plan.has_transformer else GOLD_COPIES) + labelled
    encoder = planned_encoder(workspace, plan.encoder, plan.pinned)
    other_task, seen = plan.augment_labels == "syntax", _teacher_saw(workspace, plan)
    prepare(
        splits | taught,
        encoder,
        plan.subwords,
        data.prepared,
        other_task=other_task,
        teacher_saw=seen,
        needs_dev=not plan.has_list,
    )
    shutil.copyfile(data.prepared / TRAINED_ON, data.trained_on)

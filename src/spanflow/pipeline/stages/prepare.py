"""What the model will learn from, aligned to the encoder's subwords."""

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.splitting import sample
from spanflow.corpus.store import load_sentences
from spanflow.errors import InputError
from spanflow.files import write_versioned
from spanflow.pipeline.plan import PreparePlan
from spanflow.training.distil import softened
from spanflow.training.prepare import prepare
from spanflow.workspace.experiments import load_fold, load_splits
from spanflow.workspace.layout import Workspace


def run(workspace: Workspace, name: str) -> None:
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
            raise InputError(
                "this workspace's dvc.yaml has no distil stage; copy dvc.yaml from a new workspace (spanflow init)"
            )
        phase = "first_phase" if plan.distil_use == "first" else "train"
        labelled = [softened(each, plan.distil_temperature or 1) for each in load_sentences(data.distilled)]
        taught[phase] = taught.get(phase, []) + labelled
    prepare(splits | taught, plan.encoder, plan.subwords, data.prepared, other_task=plan.augment_labels == "syntax")
    keys = {sentence_key(sentence) for sentences in taught.values() for sentence in sentences}
    write_versioned(data.trained_on, {"keys": sorted(keys)})

"""Predictions, metrics and plots. It decodes saved word scores, so another decoder or threshold needs no training."""

from typing import Self

from spanflow.corpus.codec import tags_of
from spanflow.corpus.prediction import raw_tags
from spanflow.corpus.record import without_unsure_spans
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.store import load_sentences, save_sentences
from spanflow.files import read_versioned, write_json
from spanflow.pipeline.plan import Planner, QuickPlan, Subject
from spanflow.settings.base import Metric
from spanflow.settings.model import Decoder
from spanflow.workspace.experiments import dataset_hashes, load_scored
from spanflow.workspace.layout import SCORED, DataFolder, Workspace

UNFILTERED = "unfiltered"
"""The folder of the predictions before a threshold."""


class EvaluatePlan(QuickPlan):
    stage = "evaluate"
    code_in = ("scoring/**/*.py", "tagger/*.py", "pipeline/stages/evaluate.py")
    decoder: Decoder
    metric: Metric = "span_f1"
    target_precision: float | None = None

    @classmethod
    def of(cls, planner: Planner, subject: Subject) -> Self:
        experiment, metric = subject.experiment, planner.dataset(subject).metric
        return cls(decoder=experiment.decoder, metric=metric, target_precision=experiment.target_precision)


def learnt_from(data: DataFolder) -> list[Sentence]:
    """The training sentences after sampling, augmentation and distillation, less a first phase on syntax."""
    from spanflow.training.prepare import Prepared

    prepared = Prepared.read(data.prepared)
    phases = ["train", "first_phase"] if "first_phase" in prepared.splits and not prepared.first_labels else ["train"]
    return [sentence for phase in phases for sentence in load_sentences(data.prepared / f"{phase}.jsonl")]


def run(workspace: Workspace, name: str) -> None:
    from spanflow.scoring.lookup import Lookup
    from spanflow.scoring.metrics import score
    from spanflow.scoring.thresholds import ScoredSpans
    from spanflow.tagger.calibrating import choose_threshold
    from spanflow.tagger.emissions import decode_saved
    from spanflow.tagger.folder import read_calibration
    from spanflow.training.prepare import Prepared

    folder = workspace.run(name)
    plan = EvaluatePlan.load(folder)
    gold = {split: load_scored(workspace.data(name), split) for split in SCORED}
    calibration = read_calibration(folder.trained / "model")
    found = {split: decode_saved(folder.trained, split, gold[split], plan.decoder, calibration) for split in SCORED}
    threshold = choose_threshold(gold["dev"], found["dev"], plan.target_precision) if plan.target_precision else 0.0
    predicted = {split: [without_unsure_spans(each, threshold) for each in found[split]] for split in SCORED}
    for split in SCORED:
        save_sentences(folder.predictions(split), predicted[split])
        if threshold:
            save_sentences(folder.predictions(split, UNFILTERED), found[split])
    lookup = Lookup(learnt_from(workspace.data(name)))
    scores = {each: score(gold[each], predicted[each]) | lookup.compare(gold[each], predicted[each]) for each in SCORED}
    for split in SCORED:
        scores[split]["calibration_error"] = ScoredSpans.of(gold[split], found[split]).calibration_error
        if plan.target_precision:
            scores[split]["threshold"] = threshold
    for split, count in Prepared.read(workspace.data(name).prepared).left_out.items():
        scores[split]["left_out"] = count
    dataset = {"dataset": dataset_hashes(workspace.data(name))["dataset"]}
    write_json(folder.metrics, {split: own | dataset for split, own in scores.items()})
    shown = dict.fromkeys([plan.metric, "span_f1"])
    headline = {split: {key: round(scores[split][key], 4) for key in shown} for split in SCORED}
    write_json(folder.headline, headline | dataset)

    epochs = read_versioned(folder.history)["epochs"]
    write_json(folder.plots / "loss.json", epochs)
    write_json(folder.plots / "score.json", epochs)
    write_json(
        folder.plots / "tags.json",
        [
            {"gold": right, "predicted": said}
            for sentence, prediction in zip(gold["dev"], predicted["dev"], strict=True)
            for right, said in zip(tags_of(sentence), raw_tags(prediction), strict=True)
        ],
    )

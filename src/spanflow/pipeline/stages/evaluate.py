"""Predictions, metrics and plots. It decodes saved word scores, so another decoder or threshold needs no training."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from spanflow.augment.respelling import TRICKS, under
from spanflow.corpus.codec import tags_of
from spanflow.corpus.prediction import flagged_from, raw_tags
from spanflow.corpus.record import without_unsure_spans
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import sample
from spanflow.corpus.store import load_sentences, save_sentences
from spanflow.dataset.sources import SourceFile, word_lists
from spanflow.files import read_json, read_versioned, write_json
from spanflow.pipeline.plan import Planner, QuickPlan, Subject
from spanflow.settings.base import Metric
from spanflow.settings.model import Decoder, Flag
from spanflow.workspace.experiments import dataset_hashes, load_scored
from spanflow.workspace.layout import SCORED, DataFolder, RunFolder, Workspace

if TYPE_CHECKING:
    from spanflow.tagger.lists import WordLists
    from spanflow.tagger.tagger import Tagger

UNDER = "recall_under_"
"""Starts the names of the dev scores under each spelling trick."""
_TRICKED = 40
UNFILTERED = "unfiltered"
"""The folder of the predictions before a threshold."""


class EvaluatePlan(QuickPlan):
    """How the saved scores on dev and test become spans."""

    stage = "evaluate"
    code_in = (
        "scoring/**/*.py",
        "tagger/*.py",
        "tagger/heads/decoders.py",
        "tagger/heads/viterbi.py",
        "tagger/spelling/*.py",
        "augment/respelling.py",
        "pipeline/stages/evaluate.py",
    )
    decoder: Decoder
    metric: Metric = "span_f1"
    target_precision: float | None = None
    flag: Flag = Flag()
    lists: tuple[SourceFile, ...] = ()

    @classmethod
    def of(cls, planner: Planner, subject: Subject) -> Self:
        experiment, metric = subject.experiment, planner.dataset(subject).metric
        return cls(
            decoder=experiment.decoder,
            metric=metric,
            target_precision=experiment.target_precision,
            flag=experiment.flag,
            lists=tuple(planner.list_files(experiment.lists)),
        )


def learnt_from(data: DataFolder) -> list[Sentence]:
    """The training sentences after sampling, augmentation and distillation, less a first phase on syntax."""
    from spanflow.training.prepare import Prepared

    if not Prepared.has_lessons(data.prepared):
        return []
    prepared = Prepared.read(data.prepared)
    phases = ["train", "first_phase"] if "first_phase" in prepared.splits and not prepared.first_labels else ["train"]
    return [sentence for phase in phases for sentence in load_sentences(data.prepared / f"{phase}.jsonl")]


def choices_of(folder: RunFolder) -> dict[str, Any]:
    """What this stage chose for the trained model, as `write_choices` and a `Candidate` take it."""
    dev = read_json(folder.metrics).get("dev", {})
    lists = folder.lists if folder.lists.is_file() else None
    return {"threshold": dev.get("threshold", 0.0), "flag_threshold": dev.get("flag_threshold"), "lists": lists}


class _Model:
    """The trained model with the experiment's lists. It is loaded only for text that has no saved scores."""

    def __init__(self, folder: RunFolder, decoder: str, lists: "WordLists | None") -> None:
        self._trained, self._folder = folder.trained, folder.trained / "model"
        self._decoder, self._lists = decoder, lists

    @cached_property
    def _tagger(self) -> "Tagger":
        from spanflow.tagger.several import OnePass
        from spanflow.tagger.tagger import Tagger

        tagger = Tagger(self._folder, decoder=self._decoder)
        tagger.lists = self._lists
        return tagger.with_encoder(OnePass(tagger.encoder))

    def on_split(self, split: str, gold: list[Sentence]) -> list[Sentence]:
        from spanflow.tagger.emissions import decode_saved
        from spanflow.tagger.folder import Manifest, read_calibration
        from spanflow.tagger.spelling import SPELLINGS
        from spanflow.tagger.spelling.unmasking import Unmasker

        manifest = Manifest.read(self._folder)
        if manifest.runtime == "lists" or manifest.hands_over_above is not None or not gold:
            return list(self._tagger.stream(gold)) if gold else []
        calibration = read_calibration(self._folder)
        found = decode_saved(self._trained, split, gold, self._decoder, calibration, self._lists, flat=manifest.flat)
        unmasker = Unmasker.read(self._folder) if (self._folder / SPELLINGS).is_file() else None
        disguised = [each for each in gold if unmasker and unmasker(each).sentence is not each]
        anew = dict(zip(disguised, self._tagger.stream(disguised), strict=True)) if disguised else {}
        return [anew.get(own, said) for own, said in zip(gold, found, strict=True)]

    def under_tricks(self, gold: list[Sentence], threshold: float) -> dict[str, float]:
        """The recall on a sample of the sentences with spans, as written and under each trick."""
        from spanflow.scoring.metrics import are_word_groups, score

        if are_word_groups(gold) or not (clean := sample([each for each in gold if each.spans], _TRICKED)):
            return {}
        asked = {"none": clean} | {trick: list(under(trick, clean)) for trick in TRICKS}
        return {
            UNDER + trick: score(own, list(self._tagger.stream(own, min_score=threshold)))["span_recall"]
            for trick, own in asked.items()
        }


def run(workspace: Workspace, name: str) -> None:
    from spanflow.scoring.lookup import Lookup
    from spanflow.scoring.metrics import score
    from spanflow.scoring.thresholds import ScoredSpans, post_scores
    from spanflow.tagger.calibrating import choose_flag_threshold, choose_threshold
    from spanflow.training.prepare import Prepared

    data, folder = workspace.data(name), workspace.run(name)
    plan = EvaluatePlan.load(folder)
    gold = {split: load_scored(data, split) for split in SCORED}
    typed = (each for split in ("train", "dev") for each in load_sentences(data.corpus(split)))
    lists = word_lists(workspace, plan.lists, typed) if plan.lists else None
    if lists:
        lists.write(folder.lists.parent)
    model, measured = _Model(folder, plan.decoder, lists), SCORED if any(gold["dev"]) else ()
    found = {split: model.on_split(split, gold[split]) for split in SCORED}
    precision = plan.target_precision if measured else None
    threshold = choose_threshold(gold["dev"], found["dev"], precision) if precision else 0.0
    if (flag_from := choose_flag_threshold(gold["dev"], found["dev"], plan.flag)) is not None:
        found = {split: [flagged_from(each, flag_from) for each in own] for split, own in found.items()}
    predicted = {split: [without_unsure_spans(each, threshold) for each in found[split]] for split in SCORED}
    for split in SCORED:
        save_sentences(folder.predictions(split), predicted[split])
        if threshold:
            save_sentences(folder.predictions(split, UNFILTERED), found[split])
    lookup, scores = Lookup(learnt_from(data)), {}
    for split in measured:
        sides = gold[split], predicted[split]
        scores[split] = score(*sides) | lookup.compare(*sides) | post_scores(*sides)
        scores[split]["calibration_error"] = ScoredSpans.of(gold[split], found[split]).calibration_error
        scores[split] |= {"threshold": threshold} if precision else {}
        scores[split] |= {} if flag_from is None else {"flag_threshold": flag_from}
    if measured:
        scores["dev"] |= model.under_tricks(gold["dev"], threshold)
    for split, count in Prepared.read(data.prepared).left_out.items() if Prepared.has_lessons(data.prepared) else ():
        scores[split]["left_out"] = count
    dataset = {"dataset": dataset_hashes(workspace.data(name))["dataset"]}
    write_json(folder.metrics, {split: own | dataset for split, own in scores.items()})
    shown = dict.fromkeys([plan.metric, "span_f1"])
    headline = {split: {key: round(scores[split][key], 4) for key in shown} for split in scores}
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

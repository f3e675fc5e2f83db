"""A version beside its rival: whether they differ, and which sentences were fixed and broken."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from spanflow.corpus.record import without_unsure_spans
from spanflow.corpus.sentence import Sentence
from spanflow.report.tables import Cell, Table, percent
from spanflow.report.view import ExperimentView, Rival
from spanflow.scoring.evaluation import Changes
from spanflow.scoring.metrics import TITLES
from spanflow.scoring.summary import NO_DIFFERENCE


@dataclass(frozen=True)
class Comparison:
    """A version against its rival, with the `answer` in words and the `changes` on each split."""

    version: int
    rival: int
    answer: str
    table: Table
    changes: dict[str, Changes]
    left_out: int
    """How many sentences of dev and test the rival was trained on. Neither version is scored on those here."""


def _new_to(rival: Rival, split: str, sentences: Sequence[Sentence | None]) -> list[Sentence]:
    pairs = zip(sentences, rival.answers[split], strict=True)
    return [sentence for sentence, answer in pairs if sentence is not None and answer is not None]


def view_of_rival(view: ExperimentView, rival: Rival) -> ExperimentView:
    """The view with the rival's predictions, less the sentences that it was trained on."""
    answers = {split: _new_to(rival, split, rival.answers[split]) for split in view.splits}
    splits = {
        split: (_new_to(rival, split, gold), [without_unsure_spans(each, rival.threshold) for each in answers[split]])
        for split, (gold, _) in view.splits.items()
    }
    return replace(view, splits=splits, threshold=rival.threshold, unfiltered=answers, rival=None)


def compare(view: ExperimentView, version: int, rival: Rival) -> Comparison:
    theirs = view_of_rival(view, rival).splits
    changes = {
        split: Changes.between(gold, _new_to(rival, split, view.splits[split][1]), said, view.metric)
        for split, (gold, said) in theirs.items()
        if gold
    }
    rows: list[list[Cell]] = [
        [
            *(split, _verdict(each), f"{100 * (each.ours - each.theirs):.2f}".replace("-", "−")),
            *(percent(each.ours), percent(each.theirs), f"{each.p_value:.2g}"),
            *(len(each.fixed), len(each.broken), len(theirs[split][0])),
        ]
        for split, each in changes.items()
    ]
    notes = ["The verdict is a paired permutation test at 5%."]
    if left_out := sum(answer is None for answers in rival.answers.values() for answer in answers):
        notes.append(f"Sentences that version {rival.version} was trained on, and that are left out: {left_out:,}.")
    versions = f"Version {version}", f"Version {rival.version}"
    table = Table(
        f"{TITLES[view.metric]} of version {version} against version {rival.version} (%)",
        ["Split", "Verdict", "Difference", *versions, "p", "Fixed", "Broken", "Sentences"],
        rows,
        labels=2,
        notes=notes,
    )
    answer = _answer(changes.get("dev"), version, rival.version)
    return Comparison(version, rival.version, answer, table, changes, left_out)


def _verdict(changes: Changes) -> str:
    return ("better" if changes.ours > changes.theirs else "worse") if changes.differs else NO_DIFFERENCE


def _answer(dev: Changes | None, version: int, rival: int) -> str:
    if dev is None:
        return f"Version {rival} was trained on every dev sentence, so dev can't compare version {version} with it."
    verdict = f"{_verdict(dev)} than" if dev.differs else "not detectably different from"
    counts = f"Sentences fixed: {len(dev.fixed):,}, broken: {len(dev.broken):,}."
    caveat = "" if dev.differs else " This test asks for more certainty than promotion does."
    return f"On dev, version {version} is {verdict} version {rival} (p = {dev.p_value:.2g}). {counts}{caveat}"

"""An experiment's scores and error analysis as tables, and the sentences to show."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from spanflow.corpus.codec import is_flat
from spanflow.corpus.prediction import verdict_of
from spanflow.report.comparison import Comparison, compare, view_of_rival
from spanflow.report.plots import Axis, Curves
from spanflow.report.tables import Cell, Table, percent
from spanflow.report.view import ExperimentView
from spanflow.scoring.breakdown import by_shape, by_type
from spanflow.scoring.errors import Analysis, Judged, Kind, analyse, inconsistent_phrases
from spanflow.scoring.lookup import Lookup, lookup_warning
from spanflow.scoring.metrics import TITLES, Hits, are_word_groups, pairs_of, score
from spanflow.scoring.thresholds import ScoredSpans, missed_target, post_hits, span_hits
from spanflow.settings.base import Metric

CORRECT = "correct"
WRONG = "any error"
SENTENCES_PER_KIND = 150
PHRASES = 20

_SPAN_KINDS = {
    Kind.MISSED: "no wrong span touches the gold span",
    Kind.FRAGMENTED: "two or more predicted spans share the gold span",
    Kind.OVER_EXTENDED: "one predicted span covers it and more",
    Kind.CUT_SHORT: "one predicted span covers only part of it",
    Kind.SHIFTED: "one predicted span crosses one of its edges",
    Kind.WRONG_TYPE: "the right words with another label",
    Kind.SPURIOUS: "a wrong span touches no gold span that was not found",
}
_JOIN_KINDS = {
    Kind.OVER_MERGE: "more joins than gold",
    Kind.OVER_SPLIT: "fewer joins than gold",
    Kind.MOVED: "as many joins, in other places",
}


@dataclass(frozen=True)
class Browser:
    """The sentences of a split that the page shows, with how many there are of each kind."""

    sentences: list[Judged]
    shown: Counter[str]
    totals: dict[str, int]
    left_out: int


@dataclass(frozen=True)
class Thresholds:
    """Precision and recall against the threshold, as a plot and as a table."""

    plot: Curves
    table: Table


@dataclass(frozen=True)
class ExperimentReport:
    """An experiment's part of the report: its scores, its tables and the sentences to browse."""

    view: ExperimentView
    scores: dict[str, dict[str, float]]
    score_table: Table
    tables: dict[str, Table]
    browsers: dict[str, Browser]
    lookup_table: Table | None = None
    warning: str | None = None
    """Set when a lookup of the training spans beats the model."""
    thresholds: Thresholds | None = None
    missed_target: str | None = None
    comparison: Comparison | None = None
    champion: "ExperimentReport | None" = None
    """The same for the champion, if that is another version."""


def report_on(view: ExperimentView) -> ExperimentReport:
    report = _report_on_one(view)
    if target := view.settings.get("target_precision"):
        report = replace(report, missed_target=missed_target(target, view.threshold, span_hits(report.scores["dev"])))
    if view.rival is None or view.standing is None:
        return report
    report = replace(report, comparison=compare(view, view.standing.version, view.rival))
    if view.rival.version != view.standing.champion:
        return report
    champion = _report_on_one(view_of_rival(view, view.rival))
    # These describe today's training data and model, which need not be the champion's.
    tables = {name: table for name, table in champion.tables.items() if name not in ("seen", "inconsistent", "tricks")}
    return replace(report, champion=replace(champion, tables=tables))


def _report_on_one(view: ExperimentView) -> ExperimentReport:
    trained_on = view.train if view.trained_on is None else view.trained_on
    lookup = Lookup(trained_on)
    scores = {split: score(*sides) | lookup.compare(*sides) for split, sides in view.splits.items()}
    analyses = {split: analyse(*sides, trained_on) for split, sides in view.splits.items()}
    gold = [*view.train, *(sentence for sentences, _ in view.splits.values() for sentence in sentences)]
    tables = {"span-errors": _kind_table("Span errors, counted in spans", _SPAN_KINDS, analyses)}
    if are_word_groups(gold):
        tables["joins"] = _kind_table("Mismatched sentences", _JOIN_KINDS, analyses)
    types = {split: by_type(pairs_of(*sides)) for split, sides in view.splits.items()}
    if any(len(own) > 1 for own in types.values()):
        tables["types"] = _hits_table("Spans by type", "Type", types)
    shapes = {split: by_shape(list(pairs_of(*sides))) for split, sides in view.splits.items()}
    if not all(is_flat(each.spans) for sides in view.splits.values() for side in sides for each in side):
        note = "Every span is continuous or gapped. One that shares a word with another is also nested."
        tables["shapes"] = replace(_hits_table("Spans by shape", "Shape", shapes), notes=[note])
    judged = {split: sides for split, sides in view.splits.items() if sides[1] and all(map(verdict_of, sides[1]))}
    if judged and not are_word_groups(gold):
        posts = {split: {"flagged": post_hits(*sides)} for split, sides in judged.items()}
        tables["posts"] = replace(_hits_table("Whole posts", "Posts", posts), notes=["Gold is those with any span."])
    if view.tricks:
        rows: list[list[Cell]] = [[trick, percent(recall)] for trick, recall in view.tricks.items()]
        note = "On a sample of dev whose spans are respelt by rule. Real writers have more tricks than these."
        tables["tricks"] = Table("Recall under spelling tricks (%)", ["Trick", "Recall"], rows, notes=[note])
    tables["span-length"] = _hits_table(
        "Spans by length", "Words", {split: found.by_span_length for split, found in analyses.items()}
    )
    tables["seen"] = _hits_table(
        "Expressions seen and unseen in train", "Spans", {split: found.by_novelty for split, found in analyses.items()}
    )
    tables["sentence-length"] = _sentence_length_table(analyses)
    phrases = inconsistent_phrases(gold)
    tables["inconsistent"] = Table(
        f"Phrases labelled both ways in the gold data ({min(PHRASES, len(phrases))} of {len(phrases)})",
        ["Phrase", "As a span", "Not in a span"],
        [[one.phrase, one.marked, one.unmarked] for one in phrases[:PHRASES]],
        notes=["Counted over all splits. An idiom's words that are meant literally show up here too, and rightly so."],
    )
    browsers = {split: _browser(found) for split, found in analyses.items()}
    beside, warning = _lookup_table(scores, view.metric), lookup_warning(scores, view.metric)
    thresholds = report_on_thresholds(view)
    return ExperimentReport(view, scores, _score_table(scores), tables, browsers, beside, warning, thresholds)


def _lookup_table(scores: Mapping[str, Mapping[str, float]], metric: Metric) -> Table:
    rows: list[list[Cell]] = [
        [
            *(split, percent(found[metric]), percent(found[f"lookup_{metric}"])),
            *(_share(found["seen_recall"], int(found["seen_spans"])), found["seen_spans"]),
            *(_share(found["unseen_recall"], int(found["unseen_spans"])), found["unseen_spans"]),
        ]
        for split, found in scores.items()
        if found["sentences"]
    ]
    return Table(
        f"{TITLES[metric]} beside a lookup of the training spans (%)",
        ["Split", "Model", "Lookup", "Recall on seen", "Seen spans", "Recall on unseen", "Unseen spans"],
        rows,
        notes=["The lookup marks any words that were a span in training. Such a span is seen. Recall is the model's."],
    )


def _score_table(scores: Mapping[str, Mapping[str, float]]) -> Table:
    rows: list[list[Cell]] = [
        [split, found["sentences"], *(percent(found[name]) for name in TITLES), found["invalid_starts"]]
        for split, found in scores.items()
    ]
    return Table("Scores (%)", ["Split", "Sentences", *TITLES.values(), "Sentences starting with I"], rows)


def _kind_table(caption: str, meanings: Mapping[Kind, str], analyses: Mapping[str, Analysis]) -> Table:
    rows: list[list[Cell]] = [
        [kind, meaning, *(found.kinds[kind] for found in analyses.values())] for kind, meaning in meanings.items()
    ]
    return Table(caption, ["Kind", "Meaning", *analyses], rows, labels=2)


def _share(fraction: float, of: int) -> str | None:
    return percent(fraction) if of else None


def _hits_table(caption: str, label: str, splits: Mapping[str, Mapping[str, Hits]]) -> Table:
    rows: list[list[Cell]] = [
        [
            *(split, name, hits.gold, hits.predicted),
            *(_share(hits.precision, hits.predicted), _share(hits.recall, hits.gold)),
            _share(hits.f1, hits.gold + hits.predicted),
        ]
        for split, classes in splits.items()
        for name, hits in classes.items()
    ]
    return Table(caption, ["Split", label, "Gold", "Predicted", "Precision", "Recall", "F1"], rows, labels=2)


def _sentence_length_table(analyses: Mapping[str, Analysis]) -> Table:
    rows: list[list[Cell]] = [
        [split, band, hits.gold, hits.correct, _share(hits.recall, hits.gold)]
        for split, found in analyses.items()
        for band, hits in found.by_sentence_length.items()
    ]
    header = ["Split", "Words", "Sentences", "Matched", "Exact match"]
    return Table("Exact match by sentence length", header, rows, labels=2)


def kinds_of(sentence: Judged) -> list[str]:
    return list(dict.fromkeys(sentence.kinds)) or [CORRECT]


def _browser(analysis: Analysis) -> Browser:
    """Keep a sentence while one of its kinds has room, so that rare kinds are never crowded out."""
    kept, shown, totals = [], Counter[str](), Counter[str]()
    for sentence in analysis.sentences:
        kinds = kinds_of(sentence)
        totals.update(kinds)
        if any(shown[kind] < SENTENCES_PER_KIND for kind in kinds):
            kept.append(sentence)
            shown.update(kinds)
    totals[WRONG], shown[WRONG] = len(analysis.sentences) - totals[CORRECT], len(kept) - shown[CORRECT]
    ordered = {kind: totals[kind] for kind in (WRONG, *Kind, CORRECT) if totals[kind]}
    return Browser(kept, shown, ordered, len(analysis.sentences) - len(kept))


def report_on_thresholds(view: ExperimentView) -> Thresholds | None:
    """None if the model gives no scored span in dev."""
    sides = {split: (gold, view.unfiltered.get(split, said)) for split, (gold, said) in view.splits.items() if gold}
    if any(span.score is None for _, said in sides.values() for sentence in said for span in sentence.spans):
        return None
    spans = {split: ScoredSpans.of(*each) for split, each in sides.items()}
    if "dev" not in spans or not len(spans["dev"].scores):
        return None
    return Thresholds(_threshold_plot(spans["dev"], view.threshold), _threshold_table(spans, view.threshold))


def _threshold_plot(dev: ScoredSpans, own: float) -> Curves:
    hits = {threshold: dev.at(threshold) for threshold in sorted({own, *(step / 20 for step in range(20))})}
    lines = {
        "Precision": [(threshold, 100 * each.precision) for threshold, each in hits.items() if each.predicted],
        "Recall": [(threshold, 100 * each.recall) for threshold, each in hits.items()],
    }
    axes = Axis.over([0, 1]), Axis.over([0, 100])
    return Curves("Precision and recall on dev (%)", lines, own, *axes, "threshold", "the model's")


def _threshold_table(spans: Mapping[str, ScoredSpans], own: float) -> Table:
    rows = []
    for threshold in sorted({own, *(step / 10 for step in range(10))}):
        row: list[Cell] = [f"{threshold:g}" + (" (the model's)" if threshold == own else "")]
        for hits in (each.at(threshold) for each in spans.values()):
            row += [percent(hits.precision) if hits.predicted else None, percent(hits.recall)]
        rows.append(row)
    errors = (f"{each.calibration_error:.3f} on {split} ({len(each.scores):,} spans)" for split, each in spans.items())
    return Table(
        "Precision and recall by threshold (%)",
        ["Threshold", *(f"{name} on {split}" for split in spans for name in ("Precision", "Recall"))],
        rows,
        notes=[
            "To choose one, set target_precision in params.yaml, or give --min-score to spanflow tag.",
            f"Expected calibration error, the mean gap between scores and the share of right spans: "
            f"{', '.join(errors)}. It runs high on few spans.",
        ],
    )

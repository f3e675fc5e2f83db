"""How often the gate promotes better and worse versions on simulated weeks, and the rules that it was chosen from."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from benchmarks.bench import Bench
from benchmarks.tables import Table
from benchmarks.weeks import CHANGES, CORPORA, DEV, HARMS, RESEEDED, comes_by_kind, simulated
from spanflow.registry.promotion.rule import Contest, NewSentences
from spanflow.scoring.statistics import Counts, Lead, metric_of
from spanflow.settings.promotion import Promotion

CHOOSING = [(corpus, seed) for seed in (1, 5, 2) for corpus in CORPORA]
REPORTED = [(corpus, seed) for seed in (31, 35, 32, 36, 41, 45, 42, 46) for corpus in CORPORA]
_DEV_DRAWS, _SETTINGS = 10, Promotion(resamples=500)
_MIDWAY = 0.5
"""The lead, in points, that lies between a version that must be promoted and one that must not."""

Rule = Callable[[Contest], bool]


@dataclass(frozen=True)
class Case:
    """A version against the champion, with a contest for each draw of dev."""

    corpus: str
    seed: int
    kind: str
    truth: float
    """Its lead in points on the week's held-out text."""
    contests: list[Contest]
    ideal: float
    """How often a gate would promote it that could score the version itself, on as many sentences of the truth."""

    def rate(self, rule: Rule) -> float:
        return fmean(map(rule, self.contests))


def cases_of(corpus: str, seed: int, rows: Sequence[dict[str, Any]]) -> Iterator[Case]:
    """A version that differs only in its seed is also tried the other way round."""
    random = np.random.default_rng(seed)
    for row in rows:
        counts: dict[str, Counts] = {key: np.array(row[key], np.int32)[:, None] for key in row if " on " in key}
        new = None
        if "taught on new" in counts:
            new = NewSentences(*(counts[f"{who} on new"] for who in ("taught", "untaught", "champion")), row["picked"])
        for sides in (("challenger", "champion"), ("champion", "challenger"))[: 1 if new else 2]:
            ours, theirs = (counts[f"{who} on dev"] for who in sides)
            change, draws = (
                CHANGES.get(row["kind"], "other"),
                (random.permutation(len(ours))[:DEV] for _ in range(_DEV_DRAWS)),
            )
            contests = [Contest(1, "span_f1", _SETTINGS, change, (ours[each], theirs[each]), new) for each in draws]
            ours, theirs = (counts[f"{who} on truth"] for who in sides)
            truth = 100 * float(metric_of(ours.sum(0)) - metric_of(theirs.sum(0)))
            drawn = np.random.default_rng(seed).integers(len(ours), size=(500, DEV + (len(new.champion) if new else 0)))
            leads = 100 * (metric_of(ours[drawn].sum(1)) - metric_of(theirs[drawn].sum(1)))
            yield Case(corpus, seed, row["kind"], truth, contests, float(np.mean(leads > _MIDWAY)))


def the_gate(contest: Contest) -> bool:
    return contest.verdict().passed


def dev_alone(contest: Contest) -> bool:
    """The rule of earlier releases."""
    return the_gate(replace(contest, change="other", new=None))


def _without_old(contest: Contest) -> Contest:
    if (new := contest.new) is None:
        return contest
    size = len(new.champion)
    return replace(contest, new=replace(new, taught=new.taught[:size], untaught=new.untaught[:size]))


def _no_allowance(contest: Contest) -> bool:
    new = _without_old(contest).new
    return the_gate(replace(contest, new=new and replace(new, untaught=new.champion)))


def _with(**settings: float) -> Rule:
    return lambda contest: the_gate(replace(contest, settings=_SETTINGS.model_copy(update=settings)))


def _not_worse(contest: Contest) -> bool:
    return not Lead.between(*contest.on_dev, _SETTINGS.resamples).is_behind(_SETTINGS.confidence)


def _new_alone(contest: Contest) -> bool:
    if contest.new is None:
        return the_gate(contest)
    tie = contest.on_dev[1][:1]
    return the_gate(replace(_without_old(contest), on_dev=(tie, tie))) and _not_worse(contest)


RULES: dict[str, Rule] = {
    "Dev alone, as before": dev_alone,
    "The gate": the_gate,
    "The gate without the old sentences": lambda contest: the_gate(_without_old(contest)),
    "That, with no allowance for picks": _no_allowance,
    **{f"The gate with `confidence_for_labels: {each}`": _with(confidence_for_labels=each) for each in (0.6, 0.7, 0.9)},
    "The lead on the new sentences alone": _new_alone,
    "Whatever is not detectably worse on dev": _not_worse,
}
_BANDS: dict[str, Callable[[Case], bool]] = {
    "3 or more points better": lambda case: case.kind != RESEEDED and case.truth >= 3,
    "2 or more points worse": lambda case: case.kind != RESEEDED and case.truth <= -2,
    "Only another seed": lambda case: case.kind == RESEEDED,
}
_PARTS: dict[str, Callable[[Case], bool]] = {
    "3 to 6 points better": lambda case: case.kind != RESEEDED and 3 <= case.truth < 6,
    "6 or more points better": lambda case: case.kind != RESEEDED and case.truth >= 6,
    "3 or more better, by honest labels alone": lambda case: case.kind == "honest" and case.truth >= 3,
    "0 to 3 points better": lambda case: case.kind != RESEEDED and 0 <= case.truth < 3,
    "Up to 2 points worse": lambda case: case.kind != RESEEDED and -2 < case.truth < 0,
}
_METHOD = (
    f"Each corpus is dealt out anew for each seed. Dev ({DEV} sentences, drawn {_DEV_DRAWS} times) and the first 180 "
    "or 300 training sentences hold only old spans. In each of two weeks new spans arrive, and 70 or 100 posts are "
    "labelled, two weeks in three by `suggest`. Each week has an honest version, two that are spoiled by "
    f"{', '.join(HARMS)}, and the champion with another seed. The truth is span F1 on held-out text of that week: "
    "600 to 800 sentences of NepSA and HiNER, but only 160 to 300 of the other two. The heads are lighter than the "
    "default: two members of width 64, a CRF, no spelling features and five epochs. Cells give the share that is "
    "promoted, in percent, ± its standard error over the versions."
)


def _cases(work: Path, worlds: Sequence[tuple[str, int]], *, with_test: bool) -> list[Case]:
    return [case for world in worlds for case in cases_of(*world, simulated(work, *world, with_test=with_test))]


def _cell(rates: Sequence[float]) -> str:
    error = f" ± {100 * stdev(rates) / len(rates) ** 0.5:.0f}" if len(rates) > 1 else ""
    return f"{100 * fmean(rates):.0f}{error}" if rates else "-"


def _measurements(cases: Sequence[Case], rates: dict[str, list[float]]) -> list[dict[str, Any]]:
    return [
        {"corpus": case.corpus, "seed": case.seed, "kind": case.kind, "truth": round(case.truth, 2)}
        | {name: own[place] for name, own in rates.items()}
        for place, case in enumerate(cases)
    ]


def of_rules(bench: Bench) -> Table:
    cases = _cases(bench.work, CHOOSING, with_test=False)
    rates = {name: [case.rate(rule) for case in cases] for name, rule in RULES.items()}
    rows = [
        {"Rule": name}
        | {
            f"{band} ({sum(map(holds, cases))})": _cell(
                [rate for rate, case in zip(own, cases, strict=True) if holds(case)]
            )
            for band, holds in _BANDS.items()
        }
        for name, own in rates.items()
    ]
    method = f"{_METHOD} These weeks chose the rule, and hold no sentence of a test split."
    return Table("Screening for the rule of the gate", method, rows, _measurements(cases, rates))


def on_other_weeks(bench: Bench) -> Table:
    cases = _cases(bench.work, REPORTED, with_test=True)
    rates = {name: [case.rate(RULES[name]) for case in cases] for name in list(RULES)[:2]}
    rates["An ideal gate"] = [case.ideal for case in cases]
    better = next(iter(_BANDS.values()))
    bands = (
        _BANDS
        | _PARTS
        | {
            "3 or more better, when whole kinds of span arrive": lambda case: better(case) and comes_by_kind(case.seed),
            **{
                f"3 or more better, on {name}": lambda case, name=name: better(case) and case.corpus == name
                for name in CORPORA
            },
        }
    )
    rows = [
        {"The version is truly": band, "Versions": str(sum(map(holds, cases)))}
        | {
            name: _cell([rate for rate, case in zip(own, cases, strict=True) if holds(case)])
            for name, own in rates.items()
        }
        for band, holds in bands.items()
    ]
    method = (
        f"{_METHOD} The rule was chosen on other weeks. The ideal gate scores both versions on as "
        f"many sentences as the real one has, drawn from the truth itself, and promotes a lead over {_MIDWAY} points."
    )
    return Table("The gate on simulated weeks", method, rows, _measurements(cases, rates))


def cost(bench: Bench) -> Table:
    from benchmarks.default_recipe import splits_of
    from benchmarks.weeks import recipe
    from spanflow.registry.promotion.gate import stand_ins
    from spanflow.training.folds import Heads

    seconds, default = {}, recipe()
    for corpus in ("HiNER", "NepSA", "PARSEME"):
        train = [each for split in ("train", "dev", "test") for each in splits_of(corpus)[split] if each][:1000]
        Heads(default.fit).answers(
            [each for each in train if each.spans][:8], train
        )  # caches the states, as training has
        start = time.process_time()
        stand_ins(default, train[:-100], train[-100:], "labels")
        seconds[corpus] = {"sentences": len(train), "seconds": time.process_time() - start}
    rows = [
        {"Corpus": corpus, "Sentences": f"{each['sentences']:,}", "CPU seconds": f"{each['seconds']:.0f}"}
        for corpus, each in seconds.items()
    ]
    method = "The six heads that stand in for the default recipe, when 100 of the sentences are new. One run each."
    return Table("What the stand-ins cost", method, rows, seconds)

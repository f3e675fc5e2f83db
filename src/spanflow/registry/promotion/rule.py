"""The rule by which a version replaces a champion, and its reasons in words. It sees only counts for each sentence.

`make bench ARGS=gate-rules` compares it with others on simulated weeks of labelling.
"""

import math
from dataclasses import dataclass, field
from statistics import NormalDist, fmean
from typing import Literal

import numpy as np

from spanflow.scoring.metrics import TITLES
from spanflow.scoring.statistics import Counts, Lead, metric_of
from spanflow.settings.base import Metric
from spanflow.settings.promotion import Promotion

Change = Literal["seed", "labels", "other"]
"""What sets the challenger apart: only its seed, only more labelled sentences, or anything else."""

SEED_MARGIN = 0.01
"""The lead that another seed must show. Without it, any large dev split would tell two equal recipes apart."""
_NEW_COUNTS = 2
"""A new sentence counts as so many of dev, since it is the more like the text that the model will meet."""
_MOST_OLD = 3
"""The old training sentences together count as at most so many of dev for each new one, or they would drown those."""
_FAR = 10
"""A lead that would take this many times the sentences to confirm is not worth labelling for."""


@dataclass(frozen=True)
class Verdict:
    """Whether a version has passed the gate, and why."""

    passed: bool
    reason: str
    evidence: dict[str, float] = field(default_factory=dict)
    lasting: bool = True
    """False if it rests on something that may be put right, such as lost files, so that asking again judges anew."""


@dataclass(frozen=True)
class NewSentences:
    """Results on the sentences that the challenger was trained on and the champion was not."""

    taught: Counts
    """Of heads that stand in for the challenger. Each sentence is tagged by one that learnt from the other folds."""
    untaught: Counts
    """Of like heads that learnt from none of them. Both may go on with results on the old training sentences."""
    champion: Counts
    has_picks: bool

    def leads(self, resamples: int) -> tuple[Lead, Lead | None]:
        """Of the taught heads over the untaught: on the new sentences, and on any old ones."""
        ours, theirs, size = self.taught, self.untaught, len(self.champion)
        on_old = Lead.between(ours[size:], theirs[size:], resamples) if len(ours) > size else None
        return Lead.between(ours[:size], theirs[:size], resamples), on_old


@dataclass(frozen=True)
class Contest:
    """A challenger against the champion, which is version `number`."""

    number: int
    metric: Metric
    settings: Promotion
    change: Change
    on_dev: tuple[Counts, Counts]
    """The challenger's and the champion's results on the sentences that neither was trained on."""
    new: NewSentences | None = None
    lacking: str = ""
    """Without `new`: why there are none, and what a user can do about it."""

    def verdict(self) -> Verdict:
        """Passed if the challenger is ahead on dev and any new sentences together, and not detectably behind on dev."""
        sure, rival = self.settings.confidence, f"version {self.number}"
        dev = Lead.between(*self.on_dev, self.settings.resamples)
        ahead = dev.share_above(SEED_MARGIN if self.change == "seed" else 0)
        evidence = {"challenger": dev.ours, "champion": dev.theirs, "share_better": ahead}
        margin = f" by over {100 * SEED_MARGIN:g} point, as another seed must be," if self.change == "seed" else ""
        on_dev = (
            f"On {dev.sentences:,} held-out sentences, its {TITLES[self.metric]} is {dev.ours:.1%} against "
            f"{dev.theirs:.1%}"
        )
        loses = dev.is_behind(sure)
        if self.new is None:
            on_dev += f", and it is ahead{margin} in {ahead:.0%} of resamples ({sure:.0%} is needed)"
            if dev.ours > dev.theirs and ahead >= sure:
                return Verdict(True, f"it beats {rival} on dev. {on_dev}", evidence)
            advice = [self.lacking] if loses or self.change == "seed" else [self.lacking, _to_settle(dev, sure, "dev")]
            how = "is detectably worse on dev" if loses else "is not clearly better on dev"
            return _refusal(f"it does not beat {rival}: it {how}. {on_dev}", advice, evidence)

        taught, old = self.new.leads(self.settings.resamples)
        lead, on_new = self._on_new(self.new, taught)
        both, needed = _pooled(lead, dev, old), self.settings.confidence_for_labels
        evidence |= {"new_sentences": lead.sentences, "new_lead": lead.ours - lead.theirs}
        on_old = (
            f". On the {old.sentences:,} older ones, they have {old.ours:.1%} against {old.theirs:.1%}" if old else ""
        )
        facts = (
            f"{on_dev}. {on_new}{on_old}. Taken together, its lead is {100 * (both.ours - both.theirs):+.1f} points, "
            f"and it is ahead in {both.share_above(0):.0%} of resamples ({needed:.0%} is needed)"
        )
        if loses:
            advice = [
                "If the new labels follow other rules than dev's, correct dev; `spanflow audit` lists doubtful ones"
            ]
            return _refusal(f"it does not beat {rival}: it is detectably worse on dev. {facts}", advice, evidence)
        if both.ours > both.theirs and both.share_above(0) >= needed:
            how = "on the new sentences and dev together, and is not detectably worse on dev"
            return Verdict(True, f"it beats {rival} {how}. {facts}", evidence)
        if taught.is_behind(sure) or (old and old.is_behind(sure)):
            advice = [
                "Check the new labels, since models get worse by learning them; `spanflow audit` lists doubtful ones"
            ]
            return _refusal(f"it does not beat {rival}: the new labels seem to do harm. {facts}", advice, evidence)
        advice = [
            _to_settle(both, needed, "labelled")
            or "Label more of what the champion gets wrong, with `spanflow suggest`"
        ]
        return _refusal(f"it does not beat {rival}: it is not clearly better. {facts}", advice, evidence)

    def _on_new(self, new: NewSentences, over_untaught: Lead) -> tuple[Lead, str]:
        """The stand-ins' lead, and the same in words.

        Picks are chosen where the champion is unsure, so any other model gains on it there. The untaught head is such
        a model, and so its gain is the allowance. If only labels were added, it is the champion's own recipe on the
        champion's own sentences, and the fairer rival on any draw, being as light as the stand-ins.
        """
        champion = float(metric_of(new.champion.sum(axis=0)))
        if self.change == "labels" or (new.has_picks and over_untaught.theirs > champion):
            lead, rival = over_untaught, "a control that learnt none of them"
            rival += " (the allowance for picks, which favour any other model)" * new.has_picks
        else:
            lead = Lead.between(new.taught, new.champion, self.settings.resamples)
            rival = f"version {self.number}"
        return lead, (
            f"It has seen the answers to its {lead.sentences:,} new training sentences, so quick models stand in for "
            f"it there. They have {lead.ours:.1%}, against {lead.theirs:.1%} for {rival}"
        )


def _pooled(new: Lead, dev: Lead, old: Lead | None) -> Lead:
    """One lead over all the evidence. Each part's resamples start at another place, since they had one seed."""
    parts = [(_NEW_COUNTS * new.sentences, new), (dev.sentences, dev)]
    parts += [(min(old.sentences, _MOST_OLD * new.sentences), old)] if old else []
    weights, leads = zip(*parts, strict=True)
    return Lead(
        fmean([each.ours for each in leads], weights),
        fmean([each.theirs for each in leads], weights),
        new.sentences + dev.sentences,
        np.average([np.roll(each.resampled, place) for place, each in enumerate(leads)], 0, weights),
    )


def _to_settle(lead: Lead, needed: float, kind: str) -> str:
    """How many more sentences would confirm the lead if it held, unless there is none or it would take too many."""
    if lead.ours <= lead.theirs:
        return ""
    times = (NormalDist().inv_cdf(needed) * float(lead.resampled.std()) / (lead.ours - lead.theirs)) ** 2
    more = 10 * max(1, math.ceil(lead.sentences * (times - 1) / 10))
    return f"If its lead is real, about {more:,} more {kind} sentences would show it" if times <= _FAR else ""


def _refusal(reason: str, advice: list[str], evidence: dict[str, float]) -> Verdict:
    return Verdict(
        False, ". ".join(filter(None, [reason, *advice, "`spanflow promote --force` overrules this"])), evidence
    )

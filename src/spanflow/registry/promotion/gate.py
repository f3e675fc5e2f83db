"""The tests that a version must pass to become champion."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.record import without_unsure_spans
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError
from spanflow.registry.models import fetch, require_files
from spanflow.registry.predictions import trained_on
from spanflow.registry.store import Store
from spanflow.registry.versions import Version
from spanflow.scoring.metrics import score
from spanflow.scoring.statistics import paired_bootstrap
from spanflow.settings.base import Metric
from spanflow.settings.promotion import Promotion
from spanflow.tagger.fingerprint import DamagedModelError

log = logging.getLogger(__name__)

_PROBE = Sentence.from_words(["यह", "एक", "वाक्य", "है", "।"])


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str
    evidence: dict[str, float] = field(default_factory=dict)


@dataclass
class Gate:
    """One version against the floors and a champion. A model that does not answer raises DamagedModelError."""

    store: Store
    challenger: Version
    dev: Sequence[Sentence]
    metric: Metric
    settings: Promotion
    _answered: dict[int, list[Sentence]] = field(default_factory=dict)
    """Each version's answers before its threshold."""
    _thresholds: dict[int, float] = field(default_factory=dict)

    def forced(self) -> Verdict:
        self._tag(self.challenger, [])
        return Verdict(True, "it was forced, without the floors or a comparison")

    def against(self, champion: Version | None) -> Verdict:
        unseen = self._unseen(self.challenger, range(len(self.dev)))
        floors = self._floors(unseen)
        if not floors.passed:
            return floors
        if champion is None:
            return Verdict(True, f"{floors.reason}, and there was no champion to beat", floors.evidence)
        try:
            compared = self._compare(champion, self._unseen(champion, unseen))
        except DamagedModelError as error:
            raise DamagedModelError(f"{error}; restore the champion's files, or replace it with --force") from error
        return Verdict(compared.passed, compared.reason, floors.evidence | compared.evidence)

    def _floors(self, places: list[int]) -> Verdict:
        gold, floors = [self.dev[place] for place in places], self.settings.floors
        if floors and not any(gold):
            return Verdict(False, "there is no dev sentence that it was not trained on, so the floors can't be checked")
        if not any(sentence.spans for sentence in gold):
            return Verdict(False, self._no_spans("that it was not trained on"))
        scores = score(gold, self._answers(self.challenger, places))
        evidence = {f"dev_{name}": scores[name] for name in (self.metric, *floors)}
        missed = [name for name in floors if scores[name] < floors[name]]
        if not missed and not scores["correct_spans"]:
            reason = f"it finds none of the {scores['gold_spans']} spans in dev; give it more sentences or more epochs"
            return Verdict(False, reason, evidence)
        clauses = [
            f"its dev {name} of {scores[name]:.4f} {'is below' if missed else 'clears'} the floor of {floors[name]:g}"
            for name in missed or floors
        ]
        return Verdict(not missed, " and ".join(clauses) or "no floors are set", evidence)

    def _compare(self, champion: Version, places: list[int]) -> Verdict:
        gold, settings = [self.dev[place] for place in places], self.settings
        usable = sum(map(bool, gold))
        evidence: dict[str, float] = {"compared": len(gold), "left_out": len(self.dev) - len(gold)}
        if usable < settings.min_sentences:
            reason = (
                f"too few sentences to compare it with version {champion.number}: {usable} of the {len(self.dev)} in "
                f"dev are new to both, and min_sentences is {settings.min_sentences}; add dev data or use --force"
            )
            return Verdict(False, reason, evidence)
        if not any(sentence.spans for sentence in gold):
            return Verdict(False, self._no_spans(f"that are new to both it and version {champion.number}"), evidence)
        new, old = self._answers(self.challenger, places), self._answers(champion, places)
        share = paired_bootstrap(gold, new, old, self.metric, resamples=settings.resamples).share_better
        ours, theirs = score(gold, new)[self.metric], score(gold, old)[self.metric]
        passed = ours > theirs and share >= settings.confidence
        reason = (
            f"it {'beats' if passed else 'does not beat'} version {champion.number}: {self.metric} {ours:.4f} against "
            f"{theirs:.4f} on {len(gold)} dev sentences new to both, ahead in {share:.1%} of resamples "
            f"({settings.confidence * 100:g}% needed)"
        )
        evidence |= {"challenger": ours, "champion": theirs, "share_better": share}
        if not passed and (why := self._outdoes_on_a_floor(champion, places)):
            return Verdict(True, why, evidence)
        if not passed and self._thresholds[self.challenger.number] and "span_precision" not in settings.floors:
            reason += "; its threshold gives up recall for precision, which counts only with a floor for span_precision"
        return Verdict(passed, reason, evidence)

    def _outdoes_on_a_floor(self, champion: Version, places: list[int]) -> str | None:
        """A threshold costs F1, so a champion that misses the wanted precision or recall need only be matched."""
        gold, floors = [self.dev[place] for place in places], self.settings.floors
        ours, theirs = (score(gold, self._answers(each, places)) for each in (self.challenger, champion))
        traded = [name for name in floors if name in ("span_precision", "span_recall")]
        missed = next((name for name in traded if theirs[name] < floors[name] <= ours[name]), None)
        if missed is None:
            return None
        new, old = ([self._answered[each.number][place] for place in places] for each in (self.challenger, champion))
        behind = paired_bootstrap(gold, old, new, self.metric, resamples=self.settings.resamples).share_better
        if behind >= self.settings.confidence:
            return None
        return (
            f"its dev {missed} of {ours[missed]:.4f} clears the floor of {floors[missed]:g}, which version "
            f"{champion.number} misses with {theirs[missed]:.4f}, and with no thresholds it is not detectably worse"
        )

    def _no_spans(self, which: str) -> str:
        where = f"the dev sentences {which} have" if any(sentence.spans for sentence in self.dev) else "dev has"
        return f"{where} no spans, so no score can show that it finds any; add dev sentences with spans"

    def _unseen(self, version: Version, places: Sequence[int]) -> list[int]:
        require_files(version)
        seen = trained_on(self.store, version)
        return [place for place in places if not self.dev[place] or sentence_key(self.dev[place]) not in seen]

    def _answers(self, version: Version, places: list[int]) -> list[Sentence]:
        if version.number not in self._answered:
            log.info("Scoring %s on %d dev sentences", version, len(self.dev))
            self._answered[version.number] = self._tag(version, self.dev)
        answers, threshold = self._answered[version.number], self._thresholds[version.number]
        return [without_unsure_spans(answers[place], threshold) for place in places]

    def _tag(self, version: Version, sentences: Sequence[Sentence]) -> list[Sentence]:
        """Tag with the registry's own files, on cached states. The challenger's encoder has to answer as well."""
        from spanflow.tagger.tagger import Tagger

        folder = fetch(self.store, version)
        try:
            if version is self.challenger:
                list(Tagger(folder).stream([_PROBE]))
            tagger = Tagger(folder, cached_states=True)
            self._thresholds[version.number] = tagger.threshold
            return list(tagger.stream(sentences, min_score=0))
        except (InputError, OSError, ValueError, KeyError, IndexError, RuntimeError) as error:
            cause = " ".join(str(error).split())[:500]
            raise DamagedModelError(f"{version} does not answer after loading from the registry ({cause})") from error

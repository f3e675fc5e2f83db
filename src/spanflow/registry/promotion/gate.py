"""The tests that a version must pass to become champion."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.record import without_unsure_spans
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import sample
from spanflow.errors import InputError, SpanflowError
from spanflow.progress import reporting
from spanflow.quality.findings import counted
from spanflow.registry.models import fetch
from spanflow.registry.predictions import trained_on
from spanflow.registry.promotion.rule import Change, Contest, NewSentences, Verdict
from spanflow.registry.runs import recipe_in
from spanflow.registry.store import Store
from spanflow.registry.versions import Version
from spanflow.scoring.metrics import score
from spanflow.scoring.statistics import Lead, sentence_counts
from spanflow.settings.base import Metric
from spanflow.settings.params import Recipe
from spanflow.settings.promotion import Promotion
from spanflow.tagger.fingerprint import DamagedModelError
from spanflow.tagger.folder import LISTS, Manifest
from spanflow.tagger.lists import WordLists

log = logging.getLogger(__name__)

_PROBE = Sentence.from_words(["यह", "एक", "वाक्य", "है", "।"])
_FOLDS = 3
_MOST_UNUSED = 1000
"""Of the sentences of train that neither version learnt from, so many join dev."""
_MAY_BE_LOST = 0.02
"""A version still only adds labels if it lacks this share of the champion's sentences, as after an erasure."""


def stand_ins(
    recipe: Recipe, old: Sequence[Sentence], new: Sequence[Sentence], change: Change, weak: Sequence[Sentence] = ()
) -> tuple[list[Sentence], list[Sentence]]:
    """`new` as tagged out of fold by light heads that also learnt from `old`, and by the control, which lacks `new`.

    If only labels were added, the two are held against each other alone. Then `old` is dealt into the folds too, and
    its answers follow. Otherwise they must be a match for the champion, and learn all of `old`.
    """
    from spanflow.training.folds import Heads, lightened
    from spanflow.training.head_choice import with_head

    read = len(old) + len(new) + round(len(weak) * (recipe.training.weak_weight or 0))
    heads = Heads(lightened(with_head(recipe.fit, [*old, *new]), read), recipe.decoder, weak)
    if change == "labels":
        return heads.out_of_fold([*new, *old], _FOLDS), heads.out_of_fold([*new, *old], _FOLDS, never=set(new))
    return heads.out_of_fold(new, _FOLDS, beside=old), heads.answers(old, new)


@dataclass
class Gate:
    """One version against the floors and a champion. A model that does not answer raises DamagedModelError."""

    store: Store
    challenger: Version
    dev: Sequence[Sentence]
    metric: Metric
    settings: Promotion
    train: Sequence[Sentence] = ()
    """The gold of the train split. The test split is never given."""
    weak: Sequence[Sentence] = ()
    """Stand-ins learn from these as the challenger did, but nothing is scored on them."""
    _answered: dict[int, dict[Sentence, Sentence]] = field(default_factory=dict)
    """Each version's answers before its threshold."""
    _thresholds: dict[int, float] = field(default_factory=dict)
    _keys: dict[int, set[str]] = field(default_factory=dict)

    def forced(self) -> Verdict:
        self._tag(self.challenger, [])
        return Verdict(True, "it was forced, without the floors or a comparison")

    def against(self, champion: Version | None) -> Verdict:
        unseen = self._unseen(self.challenger, self.dev)
        if ordered := self._by_order(champion, unseen):
            return ordered
        floors = self._floors(unseen)
        if not floors.passed:
            return floors
        if champion is None:
            return Verdict(True, f"{floors.reason}, and there was no champion to beat", floors.evidence)
        try:
            compared = self._compare(champion, self._unseen(champion, unseen))
        except DamagedModelError as error:
            raise DamagedModelError(f"{error}; restore the champion's files, or replace it with --force") from error
        return replace(compared, evidence=floors.evidence | compared.evidence)

    def _by_order(self, champion: Version | None, gold: Sequence[Sentence]) -> Verdict | None:
        """A word list is a person's order, so it needs no score to be the first champion, and no lead to be edited."""
        from spanflow.registry.promotion.list_edits import is_list_edit, judge_edit  # else a cycle, through register

        ours, has_spans = fetch(self.store, self.challenger), any(each.spans for each in self.dev)
        if not has_spans and (ours / LISTS).is_file() and champion is None:
            self._tag(self.challenger, [])
            return Verdict(True, "it is the first version. Dev had no labelled span to score it on")
        with suppress(DamagedModelError):  # comparing says what to do about a champion that is damaged
            if champion and is_list_edit(ours, fetch(self.store, champion)):
                self._tag(self.challenger, [])
                new, old = (self._answers(each, gold) if gold else [] for each in (self.challenger, champion))
                return judge_edit(gold, new, old, self.metric, self.settings, self.challenger)
        if not has_spans and (ours / LISTS).is_file():
            return Verdict(False, "it can't be compared with the champion until dev has labelled spans")
        return None

    def _floors(self, gold: Sequence[Sentence]) -> Verdict:
        floors = self.settings.floors
        if floors and not any(gold):
            return Verdict(False, "there is no dev sentence that it was not trained on, so the floors can't be checked")
        if not any(sentence.spans for sentence in gold):
            return Verdict(False, self._no_spans("that it was not trained on"))
        scores = score(gold, self._answers(self.challenger, gold))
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

    def _compare(self, champion: Version, dev: list[Sentence]) -> Verdict:
        """`dev` has the dev sentences that are new to both."""
        settings, usable = self.settings, sum(map(bool, dev))
        evidence: dict[str, float] = {"compared": len(dev), "left_out": len(self.dev) - len(dev)}
        if usable < settings.min_sentences:
            reason = (
                f"too few sentences to compare it with version {champion.number}: {usable} of the {len(self.dev)} in "
                f"dev are new to both, and min_sentences is {settings.min_sentences}; add dev data or use --force"
            )
            return Verdict(False, reason, evidence)
        if not any(sentence.spans for sentence in dev):
            return Verdict(False, self._no_spans(f"that are new to both it and version {champion.number}"), evidence)
        unused = self._unseen(self.challenger, self._unseen(champion, self.train))
        gold = [*dev, *sample([each for each in unused if each and not each.picked], _MOST_UNUSED)]
        ours, theirs = (
            sentence_counts(gold, self._answers(each, gold), self.metric) for each in (self.challenger, champion)
        )
        contest, lasting = Contest(champion.number, self.metric, settings, self._change(champion), (ours, theirs)), True
        try:
            new = self._on_new(champion, contest.change)
        except DamagedModelError:
            raise
        except SpanflowError as error:
            new, lasting = f"No quick model could be trained to stand in for it on its new sentences ({error})", False
        verdict = (replace(contest, lacking=new) if isinstance(new, str) else replace(contest, new=new)).verdict()
        reason, evidence = verdict.reason, evidence | verdict.evidence
        if not verdict.passed and (why := self._outdoes_on_a_floor(champion, dev)):
            return Verdict(True, why, evidence)
        if not verdict.passed and self._thresholds[self.challenger.number] and "span_precision" not in settings.floors:
            reason += ". Its threshold gives up recall for precision, which counts only with a floor for span_precision"
        return Verdict(verdict.passed, reason, evidence, lasting)

    def _change(self, champion: Version) -> Change:
        """Unless both runs show the same settings but for the seed, anything may have changed."""
        ours, theirs = self._recipe(self.challenger), self._recipe(champion)
        if ours is None or theirs is None or ours.model_copy(update={"seed": theirs.seed}) != theirs:
            return "other"
        data, earlier = (each.tags.get("spanflow.data.dataset") for each in (self.challenger, champion))
        if ours.seed != theirs.seed and data is not None and data == earlier:
            return "seed"
        keys, known = self._trained_on(self.challenger), self._trained_on(champion)
        return "labels" if known and keys - known and len(known - keys) <= _MAY_BE_LOST * len(known) else "other"

    def _recipe(self, version: Version) -> Recipe | None:
        """The version's own settings, whatever params.yaml says now, with its encoder as training loaded it."""
        run = self.store.run(version.run_id) if version.run_id else None
        if run is None or (recipe := recipe_in(run.params)) is None:
            return None
        pin, folder = run.params.get("encoder_pin", ""), Path(recipe.encoder).expanduser()
        folder = self.store.state.parent / folder if self.store.state else folder
        encoder = pin if "@" in pin else str(folder) if folder.is_dir() else recipe.encoder
        return recipe.model_copy(update={"encoder": encoder})

    def _on_new(self, champion: Version, change: Change) -> NewSentences | str:
        """The results on the gold that only the challenger learnt from, or else why there are none."""
        ours, theirs, rival = (
            self._trained_on(self.challenger),
            self._trained_on(champion),
            f"version {champion.number}",
        )
        learnt = [(each, key in theirs) for each in self.train if each and (key := sentence_key(each)) in ours]
        old, new = [each for each, known in learnt if known], [each for each, known in learnt if not known]
        if len(new) < (fewest := max(self.settings.min_sentences, _FOLDS)):
            return (
                f"Only dev decides, since it learnt {counted(len(new), 'sentence')} that {rival} never saw, not "
                f"counting corrected ones. With {fewest} or more, it would be judged on those too"
            )
        if (recipe := self._recipe(self.challenger)) is None or recipe.frozen is None:
            why = "its encoder is fine-tuned whole" if recipe else "its run's settings can't be read"
            return (
                f"Only dev decides, since {why}, so no quick model can stand in for it on its {len(new):,} new "
                "sentences. Label and add posts drawn at random, some of which join dev, or use a recipe with `frozen`"
            )
        if not recipe.has_transformer:
            return "Only dev decides, since it is a student, and no quick model can stand in for what it was taught"
        log.info("%s has learnt %d sentences that are new to %s", self.challenger, len(new), rival)
        run = self.store.run(self.challenger.run_id)
        training = recipe.training.model_copy(update={"weak_weight": run.metrics.get("weak_weight", 0) if run else 0})
        with reporting(lambda: "Training the quick models that stand in for the new version"):
            answers = [*stand_ins(recipe.model_copy(update={"training": training}), old, new, change, self.weak)]
        if ((folder := fetch(self.store, self.challenger)) / LISTS).is_file():  # the champion answers with its own
            lists, flat = WordLists.read(folder), Manifest.read(folder).flat
            answers = [[each.with_spans(lists.overrule(each, flat=flat)[0]) for each in own] for own in answers]
        taught, untaught = (sentence_counts([*new, *old][: len(each)], each, self.metric) for each in answers)
        own = sentence_counts(new, self._answers(champion, new, thresholded=False), self.metric)
        return NewSentences(taught, untaught, own, any(each.picked for each in new))

    def _outdoes_on_a_floor(self, champion: Version, gold: list[Sentence]) -> str | None:
        """A threshold costs F1, so a champion that misses the wanted precision or recall need only be matched."""
        floors = self.settings.floors
        ours, theirs = (score(gold, self._answers(each, gold)) for each in (self.challenger, champion))
        traded = [name for name in floors if name in ("span_precision", "span_recall")]
        missed = next((name for name in traded if theirs[name] < floors[name] <= ours[name]), None)
        if missed is None:
            return None
        answers = (self._answers(each, gold, thresholded=False) for each in (self.challenger, champion))
        new, old = (sentence_counts(gold, each, self.metric) for each in answers)
        if Lead.between(new, old, self.settings.resamples).is_behind(self.settings.confidence):
            return None
        return (
            f"its dev {missed} of {ours[missed]:.4f} clears the floor of {floors[missed]:g}, which version "
            f"{champion.number} misses with {theirs[missed]:.4f}, and with no thresholds it is not detectably worse"
        )

    def _no_spans(self, which: str) -> str:
        where = f"the dev sentences {which} have" if any(sentence.spans for sentence in self.dev) else "dev has"
        return f"{where} no spans, so no score can show that it finds any; add dev sentences with spans"

    def _trained_on(self, version: Version) -> set[str]:
        if version.number not in self._keys:
            fetch(self.store, version)  # so that lost files are named as such
            self._keys[version.number] = trained_on(self.store, version)
        return self._keys[version.number]

    def _unseen(self, version: Version, sentences: Sequence[Sentence]) -> list[Sentence]:
        seen = self._trained_on(version)
        return [each for each in sentences if not each or sentence_key(each) not in seen]

    def _answers(self, version: Version, sentences: Sequence[Sentence], *, thresholded: bool = True) -> list[Sentence]:
        known = self._answered.setdefault(version.number, {})
        if asked := [each for each in sentences if each not in known]:
            log.info("Scoring %s on %d sentences", version, len(asked))
            known.update(zip(asked, self._tag(version, asked), strict=True))
        threshold = self._thresholds[version.number] if thresholded else 0
        return [without_unsure_spans(known[each], threshold) for each in sentences]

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

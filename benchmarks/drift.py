"""How often `drift` raises an alarm on held-out text, with and without a quarter from elsewhere.

A model reads each text once, and batches are drawn from the stored measures. These stay in the work folder.
"""

import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from anyascii import anyascii

from benchmarks.bench import MIRROR, ROOT, Bench, Splits
from benchmarks.default_recipe import splits_of
from benchmarks.tables import Table
from spanflow.corpus.reading import stream_corpus
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import complete_splits, sample
from spanflow.corpus.words import sentence_from_text
from spanflow.curation.drift.check import Sample, observe, stored_profile
from spanflow.curation.drift.signals import judge
from spanflow.settings.base import merge
from spanflow.settings.data import Split
from spanflow.settings.loading import load_params
from spanflow.settings.model import Fit
from spanflow.tagger.profile.summary import Measures, Profile
from spanflow.tagger.tagger import Tagger
from spanflow.training.prepare import prepare

_SEEDS, _BATCHES, _BATCH, _FOREIGN = (1, 2, 3, 4, 5), 100, 200, 50
_HELD_OUT, _POOL, _DEV = 500, 80, 400
_CORPORA = ("IndicWG", "PARSEME", "HiNER")
_DOMAINS = ("agriculture", "entertainment", "tourism", "news")
_SAME, _ROMANISED = "Nothing (false alarms)", "Its own text, romanised"


def splits_for(corpus: str, seed: int) -> Splits:
    """PARSEME's usual test split is smaller than a batch, so each seed holds out another 35% of it."""
    splits = splits_of(corpus)
    if corpus != "PARSEME":
        return splits | {"dev": sample(splits["dev"], _DEV)}
    return complete_splits({"train": [each for part in splits.values() for each in part]}, Split(seed=seed, test=0.35))


def _raw(sentences: Sequence[Sentence], count: int) -> list[Sentence]:
    """As users give it: text that spanflow splits into words itself."""
    return [sentence_from_text(each.text) for each in sample(Sample(sentences).sentences(), count)]


@cache
def _foreign() -> dict[str, list[Sentence]]:
    pools = {"Slang sample": splits_of("Slang sample")["test"]}
    for domain in _DOMAINS:
        pools[f"LTRC {domain}"] = list(stream_corpus(MIRROR / "ltrc-hindi" / f"hindi-{domain}-test.txt", role="text"))
    return {
        name: _raw(pool, _POOL) for name, pool in (pools | {each: splits_of(each)["test"] for each in _CORPORA}).items()
    }


def _pools(corpus: str, seed: int) -> dict[str, list[Sentence]]:
    romanised = [sentence_from_text(anyascii(each.text)) for each in _foreign()[corpus]]
    others = {name: pool for name, pool in _foreign().items() if name != corpus}
    return {_SAME: _raw(splits_for(corpus, seed)["test"], _HELD_OUT), _ROMANISED: romanised, **others}


def measured(work: Path, corpus: str, seed: int) -> tuple[Profile, dict[str, Measures]]:
    folder = work / "drift" / f"{corpus}-{seed}"
    model, stored = folder / "trained" / "model", folder / "measures.npz"
    if not stored.is_file():
        if not model.is_dir():
            from spanflow.training.run import train

            default = load_params(ROOT / "params.yaml").recipes["default"].fit.model_dump()
            fit = Fit.model_validate(merge(default, {"seed": seed, "frozen": {"fine_tune": "never"}}))
            splits = splits_for(corpus, seed)
            prepare({name: splits[name] for name in ("train", "dev")}, fit.encoder, fit.subwords, folder / "prepared")
            train(folder / "prepared", fit, model.parent, folder / "checkpoints")
        tagger = Tagger(model, cached_states=True)
        profile = stored_profile(tagger)
        profile.write(folder)
        found = {name: profile.measure(observe(tagger, pool)) for name, pool in _pools(corpus, seed).items()}
        np.savez(stored, **{f"{name}:{signal}": rows for name, each in found.items() for signal, rows in each.items()})
        shutil.rmtree(model.parent)
    pools: dict[str, Measures] = {}
    for key, rows in np.load(stored).items():
        name, _, signal = key.partition(":")
        pools.setdefault(name, {})[signal] = rows
    return Profile.read(folder), pools


def alarms(profile: Profile, parts: Sequence[tuple[Measures, int]], seed: int) -> dict[str, float]:
    """The share of batches with an alarm, from any signal and from each. A batch has so many texts of each pool."""
    random, verdicts = np.random.default_rng(seed), []
    for _ in range(_BATCHES):
        drawn = [(pool, random.choice(len(pool["length"]), count, replace=False)) for pool, count in parts]
        batch = {signal: np.concatenate([pool[signal][rows] for pool, rows in drawn]) for signal in parts[0][0]}
        verdicts.append(judge(profile, batch))
    by_signal = {name: fmean(each.signals[name].drifted for each in verdicts) for name in verdicts[0].signals}
    return {"any": fmean(each.drifted for each in verdicts), **by_signal}


def _run(work: Path, corpus: str, seed: int) -> dict[str, Any]:
    profile, pools = measured(work, corpus, seed)
    own = pools.pop(_SAME)
    found = {_SAME: alarms(profile, [(own, _BATCH)], seed)}
    found |= {name: alarms(profile, [(own, _BATCH - _FOREIGN), (pool, _FOREIGN)], seed) for name, pool in pools.items()}
    small = {
        "false_alarms": alarms(profile, [(own, 20)], seed)["any"],
        "romanised": alarms(profile, [(pools[_ROMANISED], 20)], seed)["any"],
        "slang": alarms(profile, [(pools["Slang sample"], 20)], seed)["any"],
    }
    whole = {"texts": len(own["length"]), "score": judge(profile, own).score}
    return {"alarms": found, "batches_of_20": small, "all_held_out": whole}


def alarm_rates(bench: Bench) -> Table:
    found = {corpus: [_run(bench.work, corpus, seed) for seed in _SEEDS] for corpus in _CORPORA}

    def cell(corpus: str, name: str) -> str:
        rates = [100 * run["alarms"][name]["any"] for run in found[corpus] if name in run["alarms"]]
        return f"{fmean(rates):.1f} ({min(rates):.1f}–{max(rates):.1f})" if rates else ""

    rows = [
        {"A quarter of the batch is": name} | {corpus: cell(corpus, name) for corpus in found}
        for name in (_SAME, _ROMANISED, *_foreign())
    ]
    sizes = {corpus: fmean(run["all_held_out"]["texts"] for run in runs) for corpus, runs in found.items()}
    overlaps = "; ".join(f"{corpus}: {size:.0f}, {_BATCH / size:.0%}" for corpus, size in sizes.items())
    method = (
        f"Alarms in percent of {_BATCHES} batches of {_BATCH} raw texts: the mean and range of {len(_SEEDS)} seeds of "
        f"the default recipe. The quarter is drawn from {_POOL} texts. Batches overlap; the held-out texts, and the "
        f"share that two batches have in common, are {overlaps}. For IndicWG and HiNER every seed has the usual "
        "splits, so only span rate, confidence and the batches differ between seeds. PARSEME is split anew. "
        "The limits were set on other text, except that the allowance for a corpus whose splits differ in topic was "
        "added after IndicWG's test split, which is travel writing, had raised an alarm in every batch."
    )
    return Table("Drift alarms", method, rows, found)

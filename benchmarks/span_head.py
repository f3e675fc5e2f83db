"""The span head on corpora that tags can't say, and beside the CRF on flat ones and in what each costs."""

import os
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.bench import Bench
from benchmarks.default_recipe import SEEDS, default_fit, measure, rows_of_variants, splits_of
from benchmarks.tables import Table, spread
from benchmarks.workers import once
from spanflow.tagger.tagger import Tagger
from spanflow.training.prepare import prepare

_KINDS = ("crf", "spans")
_TANGLED = ("PARSEME", "PARSEME English", "DaN+")
_THIRDS = ("1/3", "2/3", "3/3")
_FLAT = {"IndicWG": _THIRDS, "Slang sample": _THIRDS, "HiNER": ("dev",), "NepSA": ("dev",)}
_MEASURES = {"Span F1": "span_f1", "Words only": "mwe_based_f1", "Gapped": "gapped_f1", "Nested": "nested_f1"}
_COSTED = "PARSEME"


def on_whole_gold(bench: Bench) -> Table:
    """The default recipe, which takes the span head on these corpora."""
    found = {corpus: [measure(bench.work, corpus, "test", default_fit(seed)) for seed in SEEDS] for corpus in _TANGLED}
    rows = [
        {"Corpus": corpus}
        | {title: spread(100 * each[key] for each in runs if key in each) for title, key in _MEASURES.items()}
        for corpus, runs in found.items()
    ]
    method = f"F1 in percent on the whole gold of test: mean ± standard deviation over {len(SEEDS)} seeds."
    return Table("The span head on spans that tags can't say", method, rows, found)


def on_flat_corpora(bench: Bench) -> Table:
    found = {
        corpus: {
            kind: [measure(bench.work, corpus, part, default_fit(seed, kind)) for seed, part in enumerate(parts, 1)]
            for kind in _KINDS
        }
        for corpus, parts in _FLAT.items()
    }
    method = "In percent, on each of three folds of train and dev with a seed of its own, or on dev with one seed."
    return Table("The span head on flat corpora", method, rows_of_variants(found), found)


def _first_training(kind: str, folder: Path) -> float:
    from spanflow.training.run import train

    fit, splits = default_fit(1, kind), splits_of(_COSTED)
    with tempfile.TemporaryDirectory() as empty:
        os.environ["SPANFLOW_CACHE"], start = empty, time.process_time()
        prepare(splits, fit.encoder, fit.subwords, folder / "prepared")
        train(folder / "prepared", fit, folder / "trained", folder / "checkpoints")
        return time.process_time() - start


def _tagging(models: dict[str, Path], runs: int) -> dict[str, list[float]]:
    taggers, sentences = {kind: Tagger(model) for kind, model in models.items()}, splits_of(_COSTED)["dev"]
    seconds: dict[str, list[float]] = {kind: [] for kind in taggers}
    for _ in range(runs + 1):
        for kind, tagger in taggers.items():
            start = time.process_time()
            list(tagger.stream(sentences))
            seconds[kind].append(time.process_time() - start)
    return {kind: each[1:] for kind, each in seconds.items()}


def cost(bench: Bench) -> Table:
    with tempfile.TemporaryDirectory(dir=bench.work) as scratch:
        folders = {kind: Path(scratch) / kind for kind in _KINDS}
        found = {"First training": {kind: [once(_first_training, kind, folder)] for kind, folder in folders.items()}}
        models = {kind: folder / "trained" / "model" for kind, folder in folders.items()}
        found["Tagging"] = once(_tagging, models, bench.runs)
        exported = {kind: bench.exported(model, splits_of(_COSTED)["dev"]) for kind, model in models.items()}
        found["Tagging, exported"] = once(_tagging, exported, bench.runs)
    rows = [
        {"Job": job}
        | {kind: f"{median(each):.2f}" for kind, each in seconds.items()}
        | {"Ratio": f"{median(seconds['spans']) / median(seconds['crf']):.2f}"}
        for job, seconds in found.items()
    ]
    method = (
        "CPU seconds, not wall-clock time, on PARSEME Hindi. One training starts from an empty cache, so it includes "
        f"encoding. Tagging dev is the median of {bench.runs} runs, in which the heads take turns."
    )
    return Table("What the span head costs", method, rows, found)

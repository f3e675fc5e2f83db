"""The default recipe on IndicWG, beside spaCy's CPU tagger and fine-tuned encoders.

spaCy is not a dependency. `SPACY_PYTHON` names a Python that has it; by default this one.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.bench import ROOT, Bench, Splits
from benchmarks.tables import Table
from benchmarks.workers import once, timed
from spanflow.corpus.codec import flatten
from spanflow.corpus.prediction import Prediction
from spanflow.corpus.sentence import Sentence
from spanflow.scoring.metrics import score
from spanflow.settings.loading import load_params
from spanflow.settings.model import Fit
from spanflow.tagger.emissions import decode_saved
from spanflow.tagger.tagger import Tagger
from spanflow.training.prepare import prepare

SPACY = (os.environ.get("SPACY_PYTHON", sys.executable), "-P", Path(__file__).with_name("spacy_tagger.py"))


def spacy_on(splits: Splits, *folder: Path) -> tuple[dict[str, float], dict[str, float]]:
    """Its scores on the whole gold of test after learning what tags can say, and its times. `folder` gets the model."""
    given = {
        name: [
            {"words": each.words, "spans": [(span.start, span.end, span.label) for span in flatten(each.spans)[0]]}
            for each in splits[name]
        ]
        for name in ("train", "dev", "test")
    }
    found = json.loads(subprocess.check_output([*SPACY, *folder], input=json.dumps(given), text=True))
    return score(splits["test"], list(map(Prediction.from_tags, splits["test"], found.pop("tags")))), found


def _spacy(bench: Bench) -> dict[str, float]:
    test, (scores, found) = bench.splits["test"], spacy_on(bench.splits)
    speed = len(test) / found["tagging_seconds"]
    return {"exact_match": scores["exact_match"], "seconds": found["training_seconds"], "sentences_per_second": speed}


def _speed(model: Path, samples: list[list[Sentence]]) -> float:
    tagger = Tagger.load(model, device="cpu")
    tagger.tag(samples[0][0].text)
    return median(
        len(each) / timed(lambda each=each: tagger.tag([one.text for one in each]), "cpu") for each in samples
    )


def _trained(folder: Path, splits: Splits, fit: Fit) -> dict[str, float]:
    """From the sentences to the saved model, with an empty cache of states."""
    os.environ["SPANFLOW_CACHE"] = str(folder / "cache")
    from spanflow.training.run import train

    start, out = time.perf_counter(), folder / "trained"
    prepare(splits, fit.encoder, fit.subwords, folder / "prepared")
    train(folder / "prepared", fit, out, folder / "checkpoints")
    seconds, test = time.perf_counter() - start, splits["test"]
    return {"exact_match": score(test, decode_saved(out, "test", test, "viterbi"))["exact_match"], "seconds": seconds}


def side_by_side(bench: Bench) -> Table:
    recipes, few = load_params(ROOT / "params.yaml").recipes, bench.splits["train"][:4]
    found, models = {"spaCy": _spacy(bench)}, {}
    for name in ("default", "quick"):
        found[name] = once(_trained, bench.work / f"peer-{name}", bench.splits, recipes[name].fit)
        models[name] = bench.work / f"peer-{name}" / "trained" / "model"
    models["default, exported"] = bench.exported(models["default"], bench.splits["dev"])
    models["XLM-R"] = bench.trained("step-xlm-r", bench.fit("xlm-r", epochs=1), {"train": few, "dev": few}) / "model"
    samples = [bench.sample(bench.splits["train"], seed) for seed in range(bench.runs)]
    for name, model in models.items():
        found.setdefault(name, {})["sentences_per_second"] = once(_speed, model, samples)
    rows = [
        {
            "Model": name,
            "Test exact match": f"{100 * each['exact_match']:.1f}" if "exact_match" in each else "",
            "Minutes to train": f"{each['seconds'] / 60:.1f}" if "seconds" in each else "",
            "Sentences/s": f"{each['sentences_per_second']:.0f}",
        }
        for name, each in found.items()
    ]
    method = (
        f"One seed on {bench.corpus_name}. spaCy is its default `ner`, the best of 15 epochs on dev, timed on test. "
        f"The others' speeds are medians of {bench.runs} samples of {bench.sentences} sentences. XLM-R has had one "
        "step, since its speed does not depend on the weights' values."
    )
    return Table("Beside spaCy", method, rows, found)

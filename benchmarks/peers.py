"""spaCy's CPU tagger on IndicWG, and the tagging speed of each kind of spanflow model beside it.

spaCy is not a dependency. `SPACY_PYTHON` names a Python that has it; by default this one.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks.bench import ROOT, Bench
from benchmarks.tables import Table
from benchmarks.workers import once, timed
from spanflow.corpus.sentence import Sentence
from spanflow.scoring.metrics import score
from spanflow.settings.loading import load_params
from spanflow.tagger.tagger import Tagger


def _spacy(bench: Bench) -> dict[str, float]:
    splits = {
        name: [{"words": each.words, "spans": [(span.start, span.end) for span in each.spans]} for each in sentences]
        for name, sentences in bench.splits.items()
    }
    command = [os.environ.get("SPACY_PYTHON", sys.executable), "-P", Path(__file__).with_name("spacy_tagger.py")]
    found = json.loads(subprocess.check_output(command, input=json.dumps(splits), text=True))
    test = bench.splits["test"]
    scores = score(test, [gold.with_tags(tags) for gold, tags in zip(test, found["tags"], strict=True)])
    speed = len(test) / found["tagging_seconds"]
    return {"exact_match": scores["exact_match"], "seconds": found["training_seconds"], "sentences_per_second": speed}


def _speed(model: Path, samples: list[list[Sentence]]) -> float:
    tagger = Tagger.load(model, device="cpu")
    tagger.tag(samples[0][0].text)
    return median(
        len(each) / timed(lambda each=each: tagger.tag([one.text for one in each]), "cpu") for each in samples
    )


def side_by_side(bench: Bench) -> Table:
    few, default = bench.splits["train"][:4], load_params(ROOT / "params.yaml").recipes["default"].fit
    frozen = bench.fit("xlm-r", epochs=1, learning_rate=2e-3).model_copy(update={"frozen": default.frozen})
    models = {"The default": bench.trained("step-default", frozen, {"train": few, "dev": few}) / "model"}
    models["The default, exported"] = bench.exported(models["The default"], few)
    for name, encoder in (("Fine-tuned MiniLM", "minilm"), ("Fine-tuned XLM-R", "xlm-r")):
        models[name] = (
            bench.trained(f"step-{encoder}", bench.fit(encoder, epochs=1), {"train": few, "dev": few}) / "model"
        )
    samples = [bench.sample(bench.splits["train"], seed) for seed in range(bench.runs)]
    spacy = _spacy(bench)
    speeds = {name: once(_speed, model, samples) for name, model in models.items()}
    speeds["spaCy"] = spacy["sentences_per_second"]
    method = (
        f"Sentences of {bench.corpus_name} tagged in a second; medians of {bench.runs} samples of {bench.sentences}. "
        "spanflow's models have had one step, since speed does not depend on the weights' values. spaCy's default "
        f"`ner`, the best of 15 epochs on dev, takes {spacy['seconds']:.0f} s and scores {spacy['exact_match']:.1%} "
        "exact match on test, on which it is timed."
    )
    rows = [{"Model": name, "Sentences/s": f"{speed:.1f}"} for name, speed in speeds.items()]
    return Table("Beside spaCy", method, rows, {"speeds": speeds, "spacy": spacy})

"""How training on cached states grows with the corpus, in time and memory."""

import os
import tempfile
from pathlib import Path

from benchmarks.bench import ROOT, Bench
from benchmarks.tables import Table
from benchmarks.workers import once, peak_memory, timed
from spanflow.corpus.codec import IOB2, OUTSIDE, tags_of
from spanflow.corpus.sentence import Sentence
from spanflow.settings.base import merge
from spanflow.settings.loading import load_params
from spanflow.settings.model import Fit
from spanflow.training.prepare import prepare

_TIMES = (1, 10)


def _train(folder: Path, fit: Fit) -> dict[str, float]:
    os.environ["SPANFLOW_CACHE"] = str(folder / "cache")
    from spanflow.tagger.encoder.pretrained import import_transformers
    from spanflow.training.run import train

    import_transformers()
    seconds = timed(lambda: train(folder / "prepared", fit, folder / "out", folder / "checkpoints"), "cpu")
    return {"seconds": seconds, "memory": peak_memory("cpu")}


def of_the_default(bench: Bench) -> Table:
    changes = {"encoder": str(bench.encoder("thin")), "training": {"epochs": 1, "layers": 3, "device": "cpu"}}
    fit = Fit.model_validate(merge(load_params(ROOT / "params.yaml").recipes["default"].fit.model_dump(), changes))
    found = {}
    for times in _TIMES:
        splits = {
            name: [
                Sentence.from_words([str(n), *each.words], IOB2.decode([OUTSIDE, *tags_of(each)]))
                for n in range(times)
                for each in split
            ]
            for name, split in bench.splits.items()
        }
        with tempfile.TemporaryDirectory() as folder:
            prepare(splits, fit.encoder, fit.subwords, Path(folder) / "prepared")
            found[sum(map(len, splits.values()))] = once(_train, Path(folder), fit)
    rows = [
        {"Sentences": f"{count:,}", "Time": f"{each['seconds']:.0f} s", "Peak memory": f"{each['memory']:.2f} GB"}
        for count, each in found.items()
    ]
    method = (
        f"Encoding, one epoch of the default recipe and saving, on numbered copies of {bench.corpus_name}. The encoder "
        "is untrained. It has XLM-R's vocabulary and width, and so states of the same size, but only three thin layers."
    )
    return Table("Ten times the sentences", method, rows, found)

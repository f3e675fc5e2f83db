"""How each stage's time grows with the corpus."""

import importlib
import itertools
import logging
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.bench import Bench
from benchmarks.tables import Table
from benchmarks.workers import once
from spanflow.corpus.codec import IOB2, OUTSIDE, tags_of
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.writing import write_corpus
from spanflow.dataset.sources import SAMPLES
from spanflow.pipeline.graph import read_stages
from spanflow.workspace.create import create_workspace

SIZES = (1_000, 10_000)
_WARM_UP = 100
_PARAMS = """\
default_experiments: [grown]
datasets:
  grown: {{train: corpus.jsonl, metric: exact_match}}
  chunks: {{train: chunks.conll}}
experiments:
  grown:
    dataset: grown
    encoder: {encoder}
    training: {{epochs: 1, learning_rate: 5e-3}}
    augment: {{use: mixed, source: chunks, sentences: {augmented}}}
    distil: {{teacher: {teacher}, sources: chunks, use: mixed}}
"""


def _numbered(count: int, first: int = 0) -> list[Sentence]:
    """Copies of the word-grouping sample, told apart by a number, so that every size has the same lengths."""
    sample = itertools.cycle(read_corpus(SAMPLES / "grouping" / "train.csv").sentences)
    return [
        Sentence.from_words([str(number), *each.words], IOB2.decode([OUTSIDE, *tags_of(each)]))
        for number, each in zip(range(first, first + count), sample, strict=False)
    ]


def _as_chunks(sentence: Sentence) -> str:
    pairs = zip(sentence.words, tags_of(sentence), strict=True)
    return "".join(f"{word}\tPSP\tI-NP\n" if tag == "I" else f"{word}\tN_NN\tB-NP\n" for word, tag in pairs)


def _time_stages(encoder: Path, teacher: Path, size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        workspace = create_workspace(Path(folder), {})
        write_corpus(_numbered(size), workspace.root / "corpus.jsonl")
        chunks = "\n".join(map(_as_chunks, _numbered(size // 2, first=size)))
        (workspace.root / "chunks.conll").write_text(chunks, encoding="utf-8")
        params = _PARAMS.format(encoder=encoder, teacher=teacher, augmented=size // 4)
        workspace.params.write_text(params, encoding="utf-8")
        seconds = {}
        for stage in read_stages(workspace, ["grown", None]):
            work = importlib.import_module(f"spanflow.pipeline.stages.{stage.kind}").run
            started = time.perf_counter()
            work(workspace, *filter(None, [stage.item]))
            seconds[stage.kind] = time.perf_counter() - started
        return seconds


def _measure(encoder: Path, teacher: Path, runs: int) -> list[list[dict[str, float]]]:
    logging.getLogger("spanflow").setLevel(logging.ERROR)
    _time_stages(encoder, teacher, _WARM_UP)
    return [[_time_stages(encoder, teacher, size) for size in SIZES] for _ in range(runs)]


def of_stages(bench: Bench) -> Table:
    runs = once(_measure, bench.encoder("tiny"), bench.any_model("tiny")[0], bench.runs)
    rows = []
    for stage in runs[0][0]:
        small, large = (median(run[index][stage] for run in runs) for index in range(len(SIZES)))
        times = {f"{size:,} sentences": f"{each:.2f} s" for size, each in zip(SIZES, (small, large), strict=True)}
        rows.append({"Stage": stage, **times, "Ratio": f"{large / small:.1f}"})
    method = (
        f"Each stage's own work, without start-up or imports; medians of {bench.runs} alternating runs. The corpus is "
        "numbered copies of the model-written word-grouping sample, and the encoder is tiny, so that it hides nothing."
    )
    return Table("Ten times the corpus", method, rows, runs)

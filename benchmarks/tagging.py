"""Tagging: speed beside the stock pipeline, the wait for the first result, and memory on long input."""

import random
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from itertools import cycle, islice
from operator import truediv
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.bench import ROOT, Bench
from benchmarks.encoders import operations_per_piece
from benchmarks.tables import Table, speed
from benchmarks.workers import matrix_peak, once, peak_memory, timed, with_torchs_own_waiting, worker
from spanflow.cli.app import build_app
from spanflow.corpus.sentence import Sentence
from spanflow.errors import SpanflowError
from spanflow.files import write_text
from spanflow.settings.loading import load_params
from spanflow.tagger.encoder.sources import load_tokenizer
from spanflow.tagger.tagger import Tagger

_BATCH_SIZES = {"cpu": (1, 2, 4, 8), "cuda": (1, 8, 16, 32, 64)}
_LENGTHS = (100_000, 1_000_000)


@cache
def _loaded(kind: str, folder: Path, device: str) -> Callable[..., object]:
    if kind != "pipeline":
        return Tagger.load(folder).tag
    with_torchs_own_waiting()
    from benchmarks.stock import pipeline

    return pipeline(folder, device)


def _tag(kind: str, folder: Path, device: str, texts: list[str], options: dict[str, int]) -> dict[str, float]:
    tag = _loaded(kind, folder, device)
    tag(texts[:2], **options)
    device = "cpu" if kind in ("exported", "student") else device
    return {"seconds": timed(lambda: tag(texts, **options), device), "memory": peak_memory(device)}


def _student(bench: Bench) -> tuple[Path, Path]:
    """A model of the last encoder, cut to the depth of `indicwg-fast`, and its export."""
    student = load_params(ROOT / "params.yaml").experiments["indicwg-fast"]
    return bench.any_model(bench.encoders[-1], student.training.layers)


def _race(bench: Bench, encoder: str, samples: list[list[str]]) -> dict[str, Any]:
    """The first sample picks the pipeline's batch size. Each run has a new one, so that no cache has seen it."""
    model, exported = bench.any_model(encoder)
    folders = {"pipeline": bench.encoder(encoder), "trained": model, "exported": exported}
    if encoder == bench.encoders[-1]:
        folders["student"] = _student(bench)[1]
    with ExitStack() as stack:
        workers = {kind: stack.enter_context(worker()) for kind in folders}

        def run(kind: str, texts: list[str], size: int) -> dict[str, float]:
            options = {"batch_size": size} if kind == "pipeline" else {}
            return workers[kind].submit(_tag, kind, folders[kind], bench.device, texts, options).result()

        trials = {size: run("pipeline", samples[0], size)["seconds"] for size in _BATCH_SIZES[bench.device]}
        best = min(trials, key=trials.__getitem__)
        workers["pipeline"].shutdown()  # its memory would be that of the largest batches tried
        workers["pipeline"] = stack.enter_context(worker())
        rounds = [{kind: run(kind, texts, best) for kind in folders} for texts in samples[1:]]
    return {"batch_size": best, "trials": trials, "rounds": rounds}


def against_pipeline(bench: Bench) -> Table:
    samples = [[each.text for each in bench.sample(bench.splits["train"], seed)] for seed in range(bench.runs + 1)]
    races = {encoder: _race(bench, encoder, samples) for encoder in bench.encoders}
    peak, rows = once(matrix_peak, bench.device), []
    for encoder, race in races.items():
        tokenizer = load_tokenizer(bench.encoder(encoder))
        pieces = [sum(len(tokenizer.encode(text)) for text in texts) for texts in samples[1:]]
        names = {
            "pipeline": f"pipeline, batch {race['batch_size']}",
            "trained": "spanflow",
            "exported": "spanflow, int8",
            "student": "student, int8",
        }
        for kind in race["rounds"][0]:
            work = operations_per_piece(_student(bench)[0] if kind == "student" else bench.encoder(encoder)) / 1e9
            times = [each[kind]["seconds"] for each in race["rounds"]]
            ratios = [each["pipeline"]["seconds"] / each[kind]["seconds"] for each in race["rounds"]]
            rows.append(
                {
                    "Encoder": encoder,
                    "Tagger": names[kind],
                    "Sentences/s": f"{bench.sentences / median(times):.1f}",
                    "Speed (range)": speed(ratios),
                    "Peak memory": f"{race['rounds'][-1][kind]['memory']:.2f} GB",
                    "Share of matrix peak": f"{work * median(map(truediv, pieces, times)) / peak:.0%}",
                }
            )
    method = (
        f"{bench.sentences} sentences of {bench.corpus_name}, from raw text to spans. Medians of {bench.runs} "
        f"alternating runs; the pipeline has the best of the batch sizes {_BATCH_SIZES[bench.device]}. "
        f"The matrix peak is {peak:.0f} GFLOP/s in floating point, which int8 can pass."
    )
    return Table("Tagging", method, rows, {"peak": peak, "races": races})


def _write_lines(path: Path, sentences: Sequence[Sentence], count: int) -> Path:
    """Lines that each join the first half of one sentence to the second half of another, so that few repeat."""
    chance, words = random.Random(0), [sentence.words for sentence in sentences]
    with path.open("w", encoding="utf-8") as file:
        for _ in range(count):
            one, other = chance.choices(words, k=2)
            print(*one[: len(one) // 2], *other[len(other) // 2 :], file=file)
    return path


def _first_line(*arguments: object) -> float:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "spanflow", *map(str, arguments)], stdout=subprocess.PIPE) as process:
        answered = process.stdout and process.stdout.readline()
        seconds = time.perf_counter() - start
        process.terminate()
    if not answered:
        raise SpanflowError(f"spanflow {arguments[0]} printed nothing")
    return seconds


def first_result(bench: Bench) -> Table:
    text = _write_lines(bench.work / "lines.txt", bench.splits["train"], 1000)
    commands: dict[str, tuple[object, ...]] = {"--help": ("--help",)}
    for encoder in bench.encoders:
        commands[f"tag, exported {encoder}"] = ("tag", "--model", bench.any_model(encoder)[1], text)
    times = {name: [_first_line(*command) for _ in range(bench.runs)] for name, command in commands.items()}
    rows = [
        {"Command": name, "First line": f"{median(found):.2f} s", "Slowest": f"{max(found):.2f} s"}
        for name, found in times.items()
    ]
    method = f"From starting the command to its first line of output, with files in the page cache; {bench.runs} runs."
    return Table("Start-up", method, rows, times)


def _memory_of_tag(model: Path, text: Path) -> float:
    out = text.with_suffix(".jsonl")
    build_app()(["tag", "--model", str(model), str(text), "--out", str(out), "--force"], standalone_mode=False)
    out.unlink()
    return peak_memory("cpu")


def memory(bench: Bench) -> Table:
    model, peaks = bench.any_model("tiny")[1], {}
    for count in _LENGTHS:
        starts = islice(cycle(" ".join(each.words[:3]) for each in bench.splits["train"]), count)
        write_text(text := bench.work / "posts.txt", "".join(f"{start} {n}\n" for n, start in enumerate(starts)))
        peaks[count] = once(_memory_of_tag, model, text)
    rows = [
        {"Sentences": f"{count:,}", "Peak memory": f"{1000 * peak:.1f} MB ({peak / peaks[_LENGTHS[0]]:.1%})"}
        for count, peak in peaks.items()
    ]
    method = (
        f"`spanflow tag --out` on lines of three words from {bench.corpus_name} and a number that never repeats, with "
        "an exported encoder of 2 layers and width 32, whose small size hides no growth."
    )
    return Table("Memory while tagging", method, rows, peaks)

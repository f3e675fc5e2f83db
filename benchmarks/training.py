"""Training speed: spanflow beside the stock Trainer, and what each head adds to a step."""

import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.bench import Bench
from benchmarks.encoders import operations_per_piece
from benchmarks.tables import Table, speed
from benchmarks.workers import matrix_peak, once, peak_memory, timed, with_torchs_own_waiting
from spanflow.corpus.sentence import Sentence
from spanflow.settings.model import CrfHead, Fit, FlowHead, Head, SoftmaxHead, Subwords
from spanflow.tagger.encoder.inspection import inspect_tokenizer
from spanflow.training.prepare import Prepared

_HEADS: dict[str, Head] = {
    "softmax": SoftmaxHead(),
    "flow": FlowHead(),
    "flow, bidirectional and exact": FlowHead(bidirectional=True, exponential="exact"),
    "crf": CrfHead(),
}
_HEAD_STEPS, _HEAD_REPEATS = 3, 40


def _stock_epoch(sentences: list[Sentence], fit: Fit, by_length: bool) -> dict[str, float]:
    with_torchs_own_waiting()
    from benchmarks.stock import train_epoch

    return train_epoch(sentences, fit, by_length)


def _warm_loop(prepared: Path, fit: Fit) -> tuple[Any, list[Any]]:
    from spanflow.training.loop import Loop

    loop = Loop(Prepared.read(prepared), fit)
    batches = loop.start_epoch("train", 0)
    loop.learn([batches[0][:2]], "train", 0)
    return loop, batches


def _own_epoch(prepared: Path, fit: Fit) -> dict[str, float]:
    """The memory includes saving a checkpoint and the model, which the baselines are spared."""
    from spanflow.training.checkpoints import Checkpoints

    loop, batches = _warm_loop(prepared, fit)
    seconds = timed(lambda: loop.learn(batches, "train", 0), fit.training.device)
    with tempfile.TemporaryDirectory() as folder:
        Checkpoints(Path(folder), "key").save(loop.state, loop.network.state_dict(), loop.optimiser.moments())
        loop.optimiser.forget()
        loop.network.save(Path(folder) / "model", loop.state.shrinkage)
    pieces = sum(example.size for batch in batches for example in batch)
    return {"seconds": seconds, "pieces": pieces, "padding": 0, "memory": peak_memory(fit.training.device)}


def _pace(bench: Bench, own: list[dict[str, float]], baseline: list[dict[str, float]]) -> dict[str, str]:
    ratios = [base["seconds"] / run["seconds"] for base, run in zip(baseline, own, strict=True)]
    return {
        "Sentences/s": f"{median(bench.sentences / run['seconds'] for run in own):.2f}",
        "Speed (range)": speed(ratios),
    }


def against_trainer(bench: Bench) -> Table:
    encoder, dev = bench.encoders[-1], bench.splits["dev"][:1]
    runs: dict[str, list[dict[str, float]]] = {"Trainer": [], "Trainer, grouped by length": [], "spanflow": []}
    peak = once(matrix_peak, bench.device)
    # The stock recipe truncates a longer sentence and spanflow doesn't, so their work would differ.
    too_long = set(inspect_tokenizer(str(bench.encoder(encoder)), bench.splits["train"], Subwords()).over_window)
    pool = [sentence for sentence in bench.splits["train"] if sentence not in too_long]
    for seed in range(1, bench.runs + 1):
        sentences, fit = bench.sample(pool, seed), bench.fit(encoder, seed)
        prepared = bench.prepared("speed", fit, {"train": sentences, "dev": dev})
        runs["Trainer"].append(once(_stock_epoch, sentences, fit, False))
        runs["spanflow"].append(once(_own_epoch, prepared, fit))
        runs["Trainer, grouped by length"].append(once(_stock_epoch, sentences, fit, True))
    work = 3 * operations_per_piece(bench.encoder(encoder)) / 1e9
    rows = []
    for name, own in runs.items():
        memory, stock_memory = (median(run["memory"] for run in each) for each in (own, runs["Trainer"]))
        rows.append(
            {
                "Loop": name,
                **_pace(bench, own, runs["Trainer"]),
                "Padding": f"{median(run['padding'] for run in own):.0%}",
                "Peak memory": f"{memory:.2f} GB ({memory / stock_memory:.0%})",
                "Share of matrix peak": f"{median(work * run['pieces'] / run['seconds'] for run in own) / peak:.0%}",
            }
        )
    method = (
        f"{encoder}, one epoch over {bench.sentences} sentences of {bench.corpus_name} in batches of 8. Medians of "
        f"{bench.runs} alternating runs, each on a new sample. The matrix peak is {peak:.0f} GFLOP/s."
    )
    return Table("Training", method, rows, {"peak": peak, "runs": runs})


def gain_of_bfloat16(bench: Bench) -> Table:
    encoder, dev = bench.encoders[-1], bench.splits["dev"][:1]
    runs: dict[str, list[dict[str, float]]] = {"float32": [], "bfloat16": []}
    for seed in range(1, bench.runs + 1):
        splits = {"train": bench.sample(bench.splits["train"], seed), "dev": dev}
        prepared = bench.prepared("speed", bench.fit(encoder, seed), splits)
        for precision, own in runs.items():
            own.append(once(_own_epoch, prepared, bench.fit(encoder, seed, precision=precision)))
    rows = [
        {
            "Precision": precision,
            **_pace(bench, own, runs["float32"]),
            "Peak memory": f"{median(run['memory'] for run in own):.2f} GB",
        }
        for precision, own in runs.items()
    ]
    method = (
        f"{encoder}, one epoch over {bench.sentences} sentences of {bench.corpus_name}. Medians of {bench.runs} "
        "alternating runs. On hardware without bfloat16, both rows are float32."
    )
    return Table("Precision", method, rows, runs)


def _head_times(prepared: Path, fit: Fit) -> dict[str, float]:
    """Seconds for a whole step, and for each head's own forward pass, backward pass and update on the same batches."""
    import torch

    from spanflow.tagger.heads.softmax import build_head
    from spanflow.training.batches import Batch

    loop, batches = _warm_loop(prepared, fit)
    device, width, chosen = fit.training.device, loop.network.encoder.width, batches[:_HEAD_STEPS]
    found = {"step": timed(lambda: loop.learn(chosen, "train", 0), device) / len(chosen)}
    inputs = [
        (torch.randn(len(batch.gold), width, device=device, requires_grad=True), batch.lengths, batch.gold)
        for batch in map(Batch.of, chosen)
    ]

    def steps(head: Any, optimiser: Any) -> None:
        for states, lengths, gold in inputs:
            total, penalty = head.loss(states, lengths, torch.as_tensor(gold, device=device), None)
            (total + penalty).backward()
            optimiser.step()
            optimiser.zero_grad()

    for name, settings in _HEADS.items():
        head = build_head(settings, width, len(loop.grammar.labels)).to(device)
        action = partial(steps, head, torch.optim.AdamW(head.parameters(), fit.training.learning_rate, fused=True))
        found[name] = median(timed(action, device) for _ in range(_HEAD_REPEATS)) / len(chosen)
    return found


def cost_of_heads(bench: Bench) -> Table:
    times = {}
    for encoder in bench.encoders:
        fit = bench.fit(encoder)
        times[encoder] = once(_head_times, bench.prepared("heads", fit, bench.splits), fit)
    rows = [
        {"Encoder": encoder, "Step with softmax": f"{1000 * found['step']:.0f} ms"}
        | {name: f"{(found[name] - found['softmax']) / found['step']:+.2%}" for name in list(_HEADS)[1:]}
        for encoder, found in times.items()
    ]
    method = (
        f"What a head adds to a training step on {bench.corpus_name}, in batches of 8. Whole steps vary by more than "
        f"that, so each head is timed alone (median of {_HEAD_REPEATS}) and its excess over softmax is "
        "divided by a step."
    )
    return Table("Heads", method, rows, times)

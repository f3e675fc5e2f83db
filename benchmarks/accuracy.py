"""What speed costs in accuracy. These parts time nothing, so they need no idle machine."""

from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from benchmarks.bench import Bench
from benchmarks.tables import Table
from benchmarks.workers import once
from spanflow.corpus.sentence import Sentence
from spanflow.files import read_versioned
from spanflow.scoring.metrics import score
from spanflow.tagger.tagger import Tagger

_PATHS = {"packed, used rows": {}, "padded, dense": {"batching": "padded", "embeddings": "dense"}}
_SEEDS, _EPOCHS = (1, 2, 3), 2
_RECIPES: dict[str, dict[str, Any]] = {"xlm-r": {"epochs": 3, "learning_rate": 5e-5}}


def against_plain_training(bench: Bench) -> Table:
    encoder, splits = bench.encoders[0], {name: bench.splits[name] for name in ("train", "dev")}
    kept: dict[str, list[dict[str, float]]] = {name: [] for name in _PATHS}
    for seed in _SEEDS:
        for place, (name, settings) in enumerate(_PATHS.items()):
            fit = bench.fit(encoder, seed, epochs=_EPOCHS, **settings)
            out = bench.trained(f"seeds-{encoder}-{place}-{seed}", fit, splits, keep_weights=False)
            history = read_versioned(out / "history.json")
            kept[name].append(history["epochs"][history["kept_epoch"] - 1])

    def spread(epochs: list[dict[str, float]], key: str) -> str:
        values = [100 * epoch[key] for epoch in epochs]
        return f"{fmean(values):.1f} ± {stdev(values):.1f} ({', '.join(f'{value:.1f}' for value in values)})"

    columns = {"Exact match": "dev_exact_match", "Span F1": "dev_span_f1", "Macro F1": "dev_macro_f1"}
    rows = [
        {"Training": name} | {title: spread(epochs, key) for title, key in columns.items()}
        for name, epochs in kept.items()
    ]
    method = (
        f"{encoder}, {_EPOCHS} epochs on {bench.corpus_name}, in random batches. Dev scores in percent: mean ± "
        f"standard deviation, and seeds {', '.join(map(str, _SEEDS))}."
    )
    return Table("The fast path against plain training", method, rows, kept)


def _tagged(model: Path, sentences: list[Sentence]) -> list[Sentence]:
    return list(Tagger.load(model).stream(sentences))


def after_export(bench: Bench) -> Table:
    rows, scores = [], {}
    for encoder in bench.encoders:
        fit = bench.fit(encoder, **_RECIPES.get(encoder, {}))
        model = bench.trained(f"full-{encoder}", fit, bench.splits) / "model"
        exported = bench.exported(model, bench.splits["dev"])
        for split in ("dev", "test"):
            gold = bench.splits[split]
            before, after = (once(_tagged, folder, gold) for folder in (model, exported))
            scores[f"{encoder} {split}"] = old, new = score(gold, before), score(gold, after)
            changed = sum(one != other for one, other in zip(before, after, strict=True))
            rows.append(
                {
                    "Encoder": encoder,
                    "Split": split,
                    "Exact match": f"{100 * old['exact_match']:.1f} → {100 * new['exact_match']:.1f}",
                    "Span F1": f"{100 * old['span_f1']:.2f} → {100 * new['span_f1']:.2f}",
                    "Sentences tagged differently": f"{changed} of {len(gold)}",
                }
            )
    method = (
        f"Scores in percent on {bench.corpus_name}, before and after export. One model for each encoder, trained with "
        "the default settings, except that xlm-r has 3 epochs at a learning rate of 5e-5."
    )
    return Table("Accuracy of the exported model", method, rows, scores)

"""spanflow's int8 export beside ONNX Runtime's own dynamic quantiser, on the default recipe's encoder.

Every time is CPU time on one thread, so this needs no idle machine. Each export is kept in the work folder.
"""

import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from benchmarks.bench import Bench
from benchmarks.tables import Table
from benchmarks.workers import once
from spanflow.corpus.sentence import Sentence
from spanflow.files import read_json, staged, write_json
from spanflow.tagger.encoder.unigram import load_splitter
from spanflow.tagger.export.encoder import Source, sample_sentences, write_encoder
from spanflow.tagger.export.run import Check, write_export
from spanflow.tagger.folder import ONNX_ENCODER, ONNX_WEIGHTS, Manifest
from spanflow.tagger.tagger import Tagger

_OURS, _FLOAT = "spanflow", "None (torch)"
_THEIRS = {"ONNX Runtime, by channel in 7 bits": {"per_channel": True, "reduce_range": True}}
"""In 8 bits, its sums can overflow on a CPU without VNNI."""


def _cpu_seconds(action: Callable[..., object], *arguments: Any) -> float:
    start = time.process_time()
    action(*arguments)
    return time.process_time() - start


def _write_float(model: Path, path: Path) -> None:
    """torch's ONNX export, with ONNX Runtime's fusions."""
    import torch
    from onnxruntime.transformers.optimizer import optimize_model

    from spanflow.tagger.encoder.pretrained import load_pretrained

    class Rows(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = load_pretrained(model)
            self.model.set_attn_implementation("eager")

        def forward(self, ids: Any, rows: Any) -> Any:
            states = self.model(input_ids=ids[None], output_hidden_states=True).hidden_states
            return torch.cat([states[layer][0, rows] for layer in Manifest.read(model).context.layers], 1)

    axes, example = {"ids": {0: "pieces"}, "rows": {0: "wanted"}}, (torch.arange(5, 25), torch.arange(3))
    torch.onnx.export(Rows().eval(), example, path, input_names=list(axes), dynamic_axes=axes, dynamo=False)
    optimize_model(str(path), opt_level=0).save_model_to_file(str(path))


def _write_theirs(plain: Path, folder: Path, options: Mapping[str, Any]) -> None:
    """Stored as the runtime optimises it, since spanflow runs a graph as it finds it."""
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    extra = {"DefaultTensorType": 1}  # float, which the fused operators' outputs don't declare
    quantize_dynamic(plain, folder / "draft.onnx", extra_options=extra, **options)
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    settings.optimized_model_filepath, settings.intra_op_num_threads = str(folder / ONNX_ENCODER), 1
    onnxruntime.InferenceSession(folder / "draft.onnx", settings)
    (folder / "draft.onnx").unlink()


def _write_encoders(model: Path, work: Path) -> dict[str, Path]:
    """Each quantiser's folder, with the seconds that making it took once the libraries were imported."""
    import onnxruntime.quantization  # noqa: F401

    from spanflow.tagger.encoder.pretrained import load_pretrained

    load_pretrained(model)
    folders, plain = {name: work / name for name in (_OURS, *_THEIRS)}, work / "float"
    for name, folder in folders.items():
        if folder.is_dir():
            continue
        if name in _THEIRS and not plain.is_dir():
            with staged(plain) as draft:
                draft.mkdir()
                write_json(draft / "seconds.json", _cpu_seconds(_write_float, model, draft / ONNX_ENCODER))
        with staged(folder) as draft:
            draft.mkdir()
            if name == _OURS:
                seconds = _cpu_seconds(write_encoder, Source.of(model), draft, sample_sentences())
            else:
                seconds = _cpu_seconds(_write_theirs, plain / ONNX_ENCODER, draft, _THEIRS[name])
                seconds += read_json(plain / "seconds.json")
            write_json(draft / "seconds.json", seconds)
    return folders


def _costs(model: Path, folders: Mapping[str, Path], sentences: Sequence[Sentence]) -> dict[str, dict[str, float]]:
    """The encoders take turns on each sentence, so that other work on the machine slows all alike."""
    from spanflow.tagger.encoder.exported import OnnxEncoder
    from spanflow.tagger.encoder.pretrained import TorchEncoder

    manifest = Manifest.read(model)
    splitter = load_splitter(model, normalise=manifest.normalise)
    encoders: dict[str, Any] = {_FLOAT: TorchEncoder(model, lower=manifest.lower_layers)}
    encoders |= {name: OnnxEncoder(folder / ONNX_ENCODER) for name, folder in folders.items()}
    states, seconds = {name: [] for name in encoders}, dict.fromkeys(encoders, 0.0)
    for sentence in sentences:
        windows = manifest.frame.cut(splitter.split(sentence.words), every_piece=True)
        for name, encoder in encoders.items():
            start = time.process_time()
            states[name] += encoder.states(windows)
            seconds[name] += time.process_time() - start
    exact, found = np.concatenate(states[_FLOAT]), {}
    for name, folder in {_FLOAT: model, **folders}.items():
        weights = [folder / each for each in ("model.safetensors", ONNX_ENCODER, ONNX_WEIGHTS)]
        found[name] = {
            "megabytes": sum(path.stat().st_size for path in weights if path.exists()) / 1e6,
            "seconds_to_make": 0 if name == _FLOAT else read_json(folder / "seconds.json"),
            "milliseconds": 1000 * seconds[name] / len(sentences),
            "error": float(np.sqrt(np.mean(((np.concatenate(states[name]) - exact) / exact.std(0)) ** 2))),
        }
    return found


def _checks(model: Path, folders: Mapping[str, Path], gold: Sequence[Sentence], scratch: Path) -> dict[str, Check]:
    def tagged(folder: Path) -> list[Sentence]:
        return list(Tagger.load(folder, decoder="viterbi", cached_states=True).stream(gold))

    before = tagged(model)
    found = {_FLOAT: Check.of(gold, before, before)}
    shutil.rmtree(scratch, ignore_errors=True)
    write_export(model, scratch, gold)
    for name, folder in folders.items():
        for file in (ONNX_ENCODER, ONNX_WEIGHTS):
            (scratch / file).unlink(missing_ok=True)
            if (folder / file).exists():
                shutil.copyfile(folder / file, scratch / file)
        found[name] = Check.of(gold, before, tagged(scratch))
    shutil.rmtree(scratch)
    return found


def _measure(models: Sequence[Path], work: Path, timed: Sequence[Sentence], gold: Sequence[Sentence]) -> dict[str, Any]:
    os.environ["OMP_NUM_THREADS"] = "1"
    import torch

    torch.set_num_threads(1)
    folders = _write_encoders(models[0], work)
    found: dict[str, Any] = _costs(models[0], folders, timed)
    checks = [_checks(model, folders, gold, work / "model") for model in models]
    for name, figures in found.items():
        figures["changed"] = [each[name].changed for each in checks]
        figures |= {key: [100 * each[name].after[key] for each in checks] for key in ("exact_match", "span_f1")}
    return found


def against_onnx_runtime(bench: Bench) -> Table:
    encoder, splits, seeds = bench.encoders[-1], bench.splits, range(1, bench.runs + 1)
    models = [
        bench.trained(f"default-{encoder}-{seed}", bench.default_fit(encoder, seed).shipped_as(int8=False), splits)
        / "model"
        for seed in seeds
    ]
    gold = splits["dev"]
    found = once(_measure, models, bench.work / f"quantisers-{encoder}", bench.sample(splits["dev"], 1), gold)

    def spread(values: Sequence[float]) -> str:
        return f"{fmean(values):.1f}" + (f" ± {stdev(values):.1f}" if len(values) > 1 else "")

    rows = [
        {
            "Quantiser": name,
            "MB": f"{each['megabytes']:.0f}",
            "CPU seconds to make": f"{each['seconds_to_make']:.0f}",
            "CPU ms a sentence": f"{each['milliseconds']:.0f}",
            "Error": f"{each['error']:.1%}",
            "Tagged differently": spread(each["changed"]),
            "Exact match": spread(each["exact_match"]),
            "Span F1": spread(each["span_f1"]),
        }
        for name, each in found.items()
    ]
    method = (
        f"The default recipe on {encoder} and {bench.corpus_name}. Scores, and the sentences tagged differently, are "
        f"of the {len(gold)} in dev: mean ± standard deviation of seeds {', '.join(map(str, seeds))}. Times "
        f"and errors are of {bench.sentences} dev sentences, one a call on one thread. The error is the root mean "
        "square of the states' difference from float32, over each dimension's deviation."
    )
    return Table("Quantisers", method, rows, found)

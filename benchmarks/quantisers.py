"""spanflow's int8 export beside ONNX Runtime's own dynamic quantiser, on the same encoder."""

import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.bench import Bench
from benchmarks.tables import Table
from benchmarks.workers import once, timed
from spanflow.corpus.sentence import Sentence
from spanflow.settings.model import Subwords
from spanflow.tagger.encoder.inspection import open_encoder
from spanflow.tagger.folder import ONNX_ENCODER

_LAYERS, _CALIBRATION = 8, 48


def _library_export(encoder: Any, folder: Path) -> dict[str, Path]:
    """torch's ONNX export with ONNX Runtime's fusions, quantised in each of its two usual ways."""
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    class Rows(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = encoder.model

        def forward(self, ids: Any, rows: Any) -> Any:
            return self.model(input_ids=ids[None]).last_hidden_state[0, rows]

    plain, axes = folder / "float.onnx", {"ids": {0: "pieces"}, "rows": {0: "wanted"}}
    example = torch.arange(5, 25), torch.arange(3)
    torch.onnx.export(Rows().eval(), example, plain, input_names=list(axes), dynamic_axes=axes, dynamo=False)
    optimize_model(str(plain), opt_level=0).save_model_to_file(str(plain))
    ways = {"ONNX Runtime": {}, "ONNX Runtime, by channel in 7 bits": {"per_channel": True, "reduce_range": True}}
    for name, options in ways.items():
        extra = {"DefaultTensorType": 1}  # float, which the fused operators' outputs don't declare
        quantize_dynamic(plain, folder / f"{name}.onnx", extra_options=extra, **options)
    return {name: folder / f"{name}.onnx" for name in ways}


def _compare(source: Path, calibration: list[Sentence], sentences: list[Sentence], runs: int) -> dict[str, Any]:
    import onnxruntime

    from spanflow.tagger.encoder.exported import OnnxEncoder
    from spanflow.tagger.encoder.pretrained import TorchEncoder
    from spanflow.tagger.export.graph import write_graph
    from spanflow.tagger.export.quantise import observe

    encoder, (splitter, frame) = TorchEncoder(source, layers=_LAYERS), open_encoder(str(source), Subwords())
    seen, windows = (
        [window for each in some for window in frame.cut(splitter.split(each.words))]
        for some in (calibration, sentences)
    )
    exact, found = np.concatenate(encoder.states(windows)), {}
    with tempfile.TemporaryDirectory() as scratch:
        write_graph(encoder.parts, observe(encoder, seen), Path(scratch))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        sessions = {"spanflow": OnnxEncoder(Path(scratch) / ONNX_ENCODER)._session}
        sessions |= {
            name: onnxruntime.InferenceSession(path, options)
            for name, path in _library_export(encoder, Path(scratch)).items()
        }
        for name, session in sessions.items():

            def states(session: Any = session) -> Any:
                return np.concatenate([session.run(None, {"ids": each.ids, "rows": each.rows})[0] for each in windows])

            error = float(np.sqrt(np.mean(((states() - exact) / exact.std(0)) ** 2)))
            found[name] = {"error": error, "seconds": median(timed(states, "cpu") for _ in range(runs))}
    return found


def against_onnx_runtime(bench: Bench) -> Table:
    encoder, sentences = bench.encoders[-1], bench.sample(bench.splits["train"], 1)
    found = once(_compare, bench.encoder(encoder), bench.splits["dev"][:_CALIBRATION], sentences, bench.runs)
    rows = [
        {"Quantiser": name, "Error": f"{each['error']:.1%}", "Sentences/s": f"{bench.sentences / each['seconds']:.1f}"}
        for name, each in found.items()
    ]
    method = (
        f"The lowest {_LAYERS} layers of {encoder} on {bench.sentences} sentences of {bench.corpus_name}, on one "
        "thread. The error is the root mean square of the states' difference from float32, over each dimension's "
        "deviation."
    )
    return Table("Quantisers", method, rows, found)

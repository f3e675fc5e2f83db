"""An exported encoder in ONNX Runtime, without torch."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnxruntime

from spanflow.errors import InputError, Origin
from spanflow.libraries import thread_count
from spanflow.tagger.encoder.subwords import Floats
from spanflow.tagger.encoder.windows import Window

_MOST_THREADS_A_WINDOW = 4


def _session(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # it would keep a plan for every length of window
    # The graph is fused already; the optimiser would only swap in a slower kernel for the normalisations.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise InputError(f"this model is missing or damaged; export it again ({error})", Origin(str(path))) from error


def _run(session: onnxruntime.InferenceSession, window: Window) -> Floats:
    return session.run(None, {"ids": window.ids, "rows": window.rows})[0]


class OnnxEncoder:
    """Runs one window in each call and one call on each core. A lone window is spread over several cores.

    Activations are quantised by their range within a call, so windows that shared one would change each other's tags.
    """

    def __init__(self, path: Path) -> None:
        self._threads, self._process = thread_count(), os.getpid()
        self._session = _session(path, 1)
        self._spread = _session(path, min(self._threads, _MOST_THREADS_A_WINDOW)) if self._threads > 1 else None

    def states(self, windows: Sequence[Window]) -> list[Floats]:
        threads = min(self._threads, thread_count())  # other jobs may have taken cores since
        has_all = threads == self._threads and self._process == os.getpid()  # a fork lacks that session's threads
        if len(windows) == 1 and self._spread and has_all:
            return [_run(self._spread, windows[0])]
        if min(threads, len(windows)) <= 1:
            return [_run(self._session, window) for window in windows]
        # The longest go first, so that no core is left alone with one at the end.
        order = sorted(range(len(windows)), key=lambda index: -len(windows[index].ids))
        with ThreadPoolExecutor(threads) as pool:
            running = {index: pool.submit(_run, self._session, windows[index]) for index in order}
        return [running[index].result() for index in range(len(windows))]

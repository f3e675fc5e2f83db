"""`spanflow serve` beside `mlflow models serve`: `python -m benchmarks.serving --model M [--export DIR]`."""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from importlib.resources import files
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any

import numpy as np

from spanflow.corpus.reading import read_corpus
from spanflow.errors import SpanflowError
from spanflow.files import write_text
from spanflow.registry.models import resolve_model
from spanflow.workspace.layout import Workspace

HOST = "127.0.0.1"
_START_SECONDS = 600
_HEAD = (
    "| Server | Clients | Texts each | Requests | Requests/s | Texts/s | p50 ms | p95 ms | p99 ms | Errors | Wrong |"
)
_CLIENTS = (1, 16)


@dataclass(frozen=True)
class Answer:
    status: int
    body: Any
    seconds: float

    def matches(self, texts: Sequence[str]) -> bool:
        return self.status == 200 and [record["text"] for record in self.body["predictions"]] == list(texts)


def serve(
    uri: str, log: Path, environment: Mapping[str, str] | None = None, python: str = sys.executable
) -> AbstractContextManager[int]:
    """Serve a model through MLflow, with the packages that `python` has, and yield the port."""
    command = [python, "-m", "mlflow", "models", "serve", "-m", uri, "--env-manager=local", "-h", HOST]
    path = f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"
    return _running(command, log, {"PATH": path, **(environment or {})})


def serve_with_spanflow(folder: Path, log: Path) -> AbstractContextManager[int]:
    command = [sys.executable, "-m", "spanflow", "serve", "--model", str(folder.resolve())]
    return _running(command, log, {"SPANFLOW_TOKEN": ""})


@contextmanager
def _running(command: list[str], log: Path, environment: Mapping[str, str]) -> Iterator[int]:
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    command, variables = [*command, "--port", str(port)], {**os.environ, **environment}
    with log.open("wb") as file:
        server = subprocess.Popen(command, env=variables, cwd=log.parent, stdout=file, stderr=file, process_group=0)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _listens(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise SpanflowError(f"the server did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.5)
        yield port
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def post(port: int, body: bytes, content_type: str | None = "application/json") -> Answer:
    started = time.perf_counter()
    with closing(HTTPConnection(HOST, port, timeout=300)) as connection:
        connection.request("POST", "/invocations", body, {"Content-Type": content_type} if content_type else {})
        response = connection.getresponse()
        content = response.read()
    seconds = time.perf_counter() - started
    is_json = content.startswith(b"{")
    return Answer(response.status, json.loads(content) if is_json else content.decode(), seconds)


def load(port: int, requests: Sequence[Sequence[str]], clients: int) -> list[Answer]:
    """Each client sends its next request as soon as it has an answer to its last."""
    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(lambda texts: post(port, json.dumps({"inputs": texts}).encode()), requests))


def measure(port: int, texts: Sequence[str], clients: int, size: int, count: int) -> tuple[str, int]:
    """A row of the table, and how many answers were errors or belonged to another request."""
    supply = cycle(texts)
    requests = [list(islice(supply, size)) for _ in range(count)]
    started = time.perf_counter()
    answers = load(port, requests, clients)
    rate = count / (time.perf_counter() - started)
    errors = sum(answer.status != 200 for answer in answers)
    wrong = sum(not answer.matches(sent) for answer, sent in zip(answers, requests, strict=True)) - errors
    latencies = [f"{value * 1000:.0f}" for value in np.percentile([answer.seconds for answer in answers], (50, 95, 99))]
    cells = [clients, size, count, f"{rate:.1f}", f"{rate * size:.0f}", *latencies, errors, wrong]
    return f"| {' | '.join(map(str, cells))} |", errors + wrong


def _package(model: str, scratch: Path) -> Path:
    """The model's weights with this release's serving code, as registration would store them."""
    from spanflow.registry.package import save_package

    workspace = Workspace.nearest()
    plain = Path(model).is_dir() and not (Path(model) / "MLmodel").exists()
    folder = Path(model) if plain else resolve_model(model, workspace.state if workspace else None)
    return save_package(scratch / "model", shutil.copytree(folder, scratch / "weights"), (), "")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="a model folder, a models:/ URI or a registered name")
    parser.add_argument("--export", type=Path, help="the model's export, to be measured under spanflow serve too")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 32], help="texts in each request")
    parser.add_argument("--texts", type=Path, help="a corpus file; the default is the bundled slang sample")
    parser.add_argument("--requests", type=int, default=200, help="requests for each row")
    parser.add_argument("--out", type=Path, help="also write the table to this file")
    options = parser.parse_args(arguments)
    source = options.texts or Path(str(files("spanflow") / "samples" / "slang" / "train.conll"))
    texts = [sentence.text for sentence in read_corpus(source, role="text").sentences if sentence]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        package, log = _package(options.model, scratch), scratch / "server.log"
        servers = {"mlflow models serve": serve(str(package), log), "spanflow serve": serve_with_spanflow(package, log)}
        if options.export:
            servers["spanflow serve, exported"] = serve_with_spanflow(options.export, log)
        rows, faults = [], 0
        for name, server in servers.items():
            with server as port:
                measure(port, texts, 1, 4, 5)
                for size, clients in product(options.sizes, _CLIENTS):
                    row, failed = measure(port, texts, clients, size, options.requests)
                    rows.append(f"| {name} {row}")
                    faults += failed
    method = (
        f"`{options.model}`, one server worker, texts of {np.mean([len(text.split()) for text in texts]):.0f} words "
        f"on average. Cores shared by server and clients: {len(os.sched_getaffinity(0))}."
    )
    table = "\n".join([method, "", _HEAD, "|" + "---:|" * _HEAD.count("| "), *rows, ""])
    print(table, end="")
    if options.out:
        write_text(options.out, table)
    return int(faults > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SpanflowError as error:
        print(error, file=sys.stderr)
        sys.exit(error.status)

"""`spanflow serve` beside `mlflow models serve` of the same version, and then under overload, moves and faults."""

import asyncio
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle, islice, takewhile
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from benchmarks import traffic
from benchmarks.bench import ROOT, Bench
from benchmarks.servers import Server, mlflow_registry, mlflow_serve, spanflow_serve
from benchmarks.student import CORPORA, student_of, task_of, teacher_of
from benchmarks.tables import Table, speed
from benchmarks.traffic import Answer, at_rate, in_turn, milliseconds
from benchmarks.workers import once, worker
from spanflow.corpus.reading import read_corpus
from spanflow.errors import SpanflowError
from spanflow.registry.embedded_store import REGISTRY_URI, TRACKING_URI, EmbeddedStore
from spanflow.registry.models import look_up, resolve_model
from spanflow.registry.promotion import promote, rollback
from spanflow.registry.register import Candidate, register
from spanflow.registry.store import open_store
from spanflow.registry.versions import CHAMPION, MAX_CHARACTERS, MAX_TEXT_CHARACTERS, MAX_TEXTS, TAGGER
from spanflow.settings.promotion import Promotion
from spanflow.tagger.folder import HEAD_WEIGHTS, copy_model
from spanflow.tagger.tagger import Tagger
from spanflow.workspace.layout import Workspace

Expected = Mapping[str, Mapping[str, Any]]
"""Each version's record for each text."""

_NAME, _CLIENTS, _REPEATS, _FEW, _MANY = "served", 16, 3, 200, 2000
_WHOLE, _CORRUPT = (1, 2, 3), 4
_MOVES = (2, 3, 2, 1, 2, 3, 2, 1, 2, 1)
"""The champion after each move. A step up is a promotion, and one down a rollback."""
_OVERLOAD, _OVERLOAD_SECONDS, _HOLD_SECONDS, _PATIENCE_SECONDS = 10, 8, 5, 120
_STATED_MEGABYTES = 700
_EMBEDDED = {TRACKING_URI: "", REGISTRY_URI: ""}


def _with_head_scaled(model: Path, folder: Path, factor: float) -> Path:
    copy_model(model, folder, decoder="viterbi")
    weights = load_file(folder / HEAD_WEIGHTS)
    (folder / HEAD_WEIGHTS).unlink()
    save_file({name: value * np.float32(factor) for name, value in weights.items()}, folder / HEAD_WEIGHTS)
    return folder


def _stock(workspace: Workspace, model: Path) -> None:
    """Register versions whose scores differ, so that an answer shows which one gave it. The last is then damaged."""
    for number in (*_WHOLE, _CORRUPT):
        scaled = _with_head_scaled(model, workspace.root / "drafts" / str(number), 1 - number / 10)
        candidate = Candidate(name=_NAME, model=scaled, decoder="viterbi", metric="span_f1", trained_on=())
        register(workspace.state, candidate)
    shutil.rmtree(workspace.root / "drafts")
    _move(workspace, 0, 1)
    folder = look_up(f"{_NAME}/{_CORRUPT}", workspace.state)[1].local
    (folder / TAGGER / HEAD_WEIGHTS).unlink()
    (folder / TAGGER / HEAD_WEIGHTS).write_bytes(b"damaged")


def _move(workspace: Workspace, champion: int, to: int) -> None:
    if to > champion:
        promote(workspace.state, _NAME, to, dev=[], metric="span_f1", settings=Promotion(), force=True)
    else:
        rollback(workspace.state, _NAME)


def _set_champion(workspace: Workspace, number: int) -> None:
    """As in MLflow's own pages, which check nothing."""
    with open_store(workspace.state) as store:
        store.client.set_registered_model_alias(_NAME, CHAMPION, str(number))


def _empty(workspace: Workspace) -> None:
    shutil.rmtree(workspace.root, ignore_errors=True)
    workspace.root.mkdir()
    for name in ("params.yaml", "dvc.yaml"):
        (workspace.root / name).touch()


def _workspace(bench: Bench) -> Workspace:
    """One that the work folder has is reused, with its registry as it was before the moves."""
    encoder = bench.encoders[-1]
    workspace = Workspace((bench.work / f"serving-{encoder}" / "workspace").absolute())
    database, fresh = EmbeddedStore(workspace.state / "mlflow").database, workspace.root / "fresh.db"
    if not fresh.is_file():
        few = {"train": bench.splits["train"][:32], "dev": bench.splits["dev"][:8]}
        model = bench.trained(f"serving-{encoder}", bench.default_fit(encoder), few) / "model"
        _empty(workspace)
        once(_stock, workspace, model)
        shutil.copyfile(database, fresh)
    shutil.copyfile(fresh, database)
    return workspace


def _expected(workspace: Workspace, texts: Sequence[str]) -> Expected:
    found = {}
    for number in _WHOLE:
        folder = resolve_model(f"{_NAME}/{number}", workspace.state)
        found[str(number)] = dict(zip(texts, Tagger.load(folder, cached_states=True).tag(texts), strict=True))
    return found


def faults_in(answers: Sequence[Answer], expected: Expected | None = None) -> dict[str, int]:
    """An answer is crossed if it is of another text or, with `expected`, not what the version that it names gives."""

    def is_right(answer: Answer) -> bool:
        if expected is None or answer.record["text"] != answer.text:
            return answer.record["text"] == answer.text
        if answer.version not in expected:
            return False
        records = answer.record, expected[answer.version][answer.text]
        scores = [[span["score"] for span in record["spans"]] for record in records]
        return records[0]["tags"] == records[1]["tags"] and np.allclose(*scores, rtol=0, atol=1e-4)

    answered = [each for each in answers if each.status == 200]
    crossed = sum(not is_right(each) for each in answered)
    return {"requests": len(answers), "failed": len(answers) - len(answered), "crossed": crossed}


def _timed(server: Server, texts: Sequence[str], clients: int) -> dict[str, float]:
    start = time.perf_counter()
    answers = asyncio.run(in_turn(server.url, texts, clients))
    rate = len(answers) / (time.perf_counter() - start)
    return {"rate": rate, "median": milliseconds(answers, 50), "p95": milliseconds(answers, 95), **faults_in(answers)}


def _speeds(theirs: Server, ours: Server, texts: Sequence[str], runs: int) -> list[dict[str, dict[str, float]]]:
    """The servers take turns. The faster gets the texts several times, and neither keeps an answer."""
    few = texts[: max(1, len(texts) // 4)]
    for server in (theirs, ours):
        _timed(server, few, _CLIENTS)
    return [
        {
            "mlflow": _timed(theirs, texts, _CLIENTS),
            "spanflow": _timed(ours, list(texts) * _REPEATS, _CLIENTS),
            "mlflow alone": _timed(theirs, few, 1),
            "spanflow alone": _timed(ours, few, 1),
        }
        for _ in range(runs)
    ]


def _beside_large(server: Server, texts: Sequence[str]) -> dict[str, float]:
    """Two requests of the largest size: one of many texts, and one of the longest."""
    whole = " ".join(islice(cycle(texts), MAX_CHARACTERS))[:MAX_CHARACTERS]
    sizes = MAX_CHARACTERS // MAX_TEXTS, MAX_TEXT_CHARACTERS
    large = [[whole[start : start + size] for start in range(0, len(whole), size)] for size in sizes]
    answers = asyncio.run(traffic.beside(server.url, large, texts))
    return {"median": milliseconds(answers, 50), "slowest": milliseconds(answers, 100), **faults_in(answers)}


async def _overloaded(server: Server, texts: Sequence[str], rate: float, expected: Expected) -> dict[str, Any]:
    sending, peak = asyncio.create_task(at_rate(server.url, cycle(texts), rate, _OVERLOAD_SECONDS)), 0.0
    while not sending.done():
        peak = max(peak, server.megabytes())
        await asyncio.sleep(0.1)
    answers, reached = sending.result()
    refused, rest = [each for each in answers if each.status == 503], [each for each in answers if each.status != 503]
    return {
        "offered": rate,
        "sent": reached,
        "refused": len(refused),
        "refusal_p95": milliseconds(refused, 95),
        "answer_p95": milliseconds(rest, 95),
        "megabytes": peak,
        **faults_in(rest, expected),
    }


async def _disturbed(
    server: Server, registry: Server, workspace: Workspace, texts: Sequence[str], expected: Expected
) -> dict[str, Any]:
    async def until(holds: Callable[[dict[str, Any]], object], what: str) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not holds(await (await client.get("/health")).json()):
            if time.monotonic() > deadline:
                raise SpanflowError(f"the server did not {what}:\n{server.log.read_text()[-3000:]}")
            await asyncio.sleep(0.1)

    async def settled_memory() -> float:
        await asyncio.sleep(_HOLD_SECONDS)
        return server.megabytes()

    going, memory = True, []
    load = asyncio.create_task(in_turn(server.url, takewhile(lambda _: going, cycle(texts)), _CLIENTS))
    with worker() as admin:
        async with traffic.session(server.url) as client:
            for champion, to in zip((1, *_MOVES), _MOVES, strict=False):
                await asyncio.wrap_future(admin.submit(_move, workspace, champion, to))
                await until(lambda health, to=to: health["version"] == to and health["exported"], f"switch to {to}")
                memory = memory or [await settled_memory()]
            await asyncio.wrap_future(admin.submit(_set_champion, workspace, _CORRUPT))
            await until(lambda health: "can't be loaded" in (health["problem"] or ""), "report the corrupt version")
            await asyncio.wrap_future(admin.submit(_set_champion, workspace, _MOVES[-1]))
            await until(lambda health: not health["problem"], "recover from the corrupt version")
            registry.kill()
            await until(lambda health: health["problem"], "report the stopped registry")
            memory.append(await settled_memory())
    going = False
    answers = await load
    versions = sorted({each.version for each in answers if each.version})
    return {
        "megabytes": memory,
        "versions": versions,
        "slowest": milliseconds(answers, 100),
        **faults_in(answers, expected),
    }


def _row(measure: str, ours: str, target: str = "", met: bool | None = None, theirs: str = "") -> dict[str, str]:
    verdict = "" if met is None else "yes" if met else "no"
    return {"Measure": measure, "mlflow models serve": theirs, "spanflow serve": ours, "Target": target, "Met": verdict}


def _speed_rows(title: str, runs: Sequence[Mapping[str, Mapping[str, float]]]) -> list[dict[str, str]]:
    def compared(measure: str, unit: str, theirs: tuple[str, str], ours: tuple[str, str], target: str, met: Any) -> Any:
        old, new = ([run[side][key] for run in runs] for side, key in (theirs, ours))
        ratios = [one / other for one, other in zip(new, old, strict=True)]
        shown = f"{median(new):.1f}{unit}, {speed(ratios)}"
        return _row(f"{title}, {measure}", shown, target, met(median(ratios)), f"{median(old):.1f}{unit}")

    return [
        compared("16 clients", "/s", ("mlflow", "rate"), ("spanflow", "rate"), "at least 6×", lambda ratio: ratio >= 6),
        compared(
            "16 clients, its median and our 95th percentile",
            " ms",
            ("mlflow", "median"),
            ("spanflow", "p95"),
            "under 0.33×",
            lambda ratio: ratio < 1 / 3,
        ),
        compared(
            "one client's median",
            " ms",
            ("mlflow alone", "median"),
            ("spanflow alone", "median"),
            "at most 1×",
            lambda ratio: ratio <= 1,
        ),
    ]


def _fault_row(title: str, counts: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    failed, crossed, requests = (sum(each[key] for each in counts) for key in ("failed", "crossed", "requests"))
    return _row(title, f"{failed} failed and {crossed} crossed of {requests:,}", "none", not (failed or crossed))


def _rows(found: Mapping[str, Any]) -> list[dict[str, str]]:
    over, moved = found["overload"], found["disturbed"]
    first, last = moved["megabytes"]
    refusals = f"{over['refused']:,} at {over['sent']:.0f} requests/s, 95% within {over['refusal_p95']:.0f} ms"
    regained = found["recovered"]["rate"] / (over["offered"] / _OVERLOAD)
    return [
        *(row for title, runs in found["speeds"].items() for row in _speed_rows(title, runs)),
        _fault_row(
            "Answers in those runs",
            [each for runs in found["speeds"].values() for run in runs for each in run.values()],
        ),
        _row(
            "One client beside two of the largest requests: its median and longest wait",
            "{median:.0f} ms, {slowest:.0f} ms".format(**found["beside"]),
        ),
        _fault_row("Its answers", [found["beside"]]),
        _fault_row("Through ten moves, a corrupt version and a stopped registry", [moved]),
        _row(
            "Memory after the first move, and at the end",
            f"{first:.0f} MB, {last:.0f} MB",
            "within 10%",
            abs(last / first - 1) <= 0.1,
        ),
        _row("Overload: refusals", refusals, "under 100 ms", over["refused"] > 0 and over["refusal_p95"] < 100),
        _fault_row("Overload: other answers, and those after it", [over, found["recovered"]]),
        _row(
            "Overload: peak memory",
            f"{over['megabytes']:.0f} MB",
            f"under {_STATED_MEGABYTES} MB",
            over["megabytes"] < _STATED_MEGABYTES,
        ),
        _row("Overload: throughput right after it", f"{regained:.2f}× that before", "at least 0.8×", regained >= 0.8),
    ]


def _student_beside_mlflow(bench: Bench, corpus: str) -> list[dict[str, Any]]:
    workspace, work = Workspace((bench.work / f"serving-{corpus}").absolute()), bench.work.absolute()
    if not workspace.root.is_dir():
        _empty(workspace)
        teacher = teacher_of(work, corpus)
        register(
            workspace.state, Candidate(name=_NAME, model=teacher, decoder="viterbi", metric="span_f1", trained_on=())
        )
    texts = [each.text for each in islice(cycle(task_of(corpus)["test"]), _MANY)]
    store = EmbeddedStore(workspace.state / "mlflow")
    with (
        mlflow_serve(f"models:/{_NAME}/1", workspace.root / "mlflow.log", {TRACKING_URI: store.uri}) as theirs,
        spanflow_serve(str(student_of(work, corpus, 1)), workspace.root / "spanflow.log", _EMBEDDED) as ours,
    ):
        servers = {"`mlflow models serve`, teacher": (theirs, texts[:_FEW]), "`spanflow serve`, student": (ours, texts)}
        for server, own in servers.values():
            server.wait()
            _timed(server, own[:_FEW], _CLIENTS)
        return [{name: _timed(*each, _CLIENTS) for name, each in servers.items()} for _ in range(bench.runs)]


def of_a_student(bench: Bench) -> Table:
    found = {corpus: _student_beside_mlflow(bench, corpus) for corpus in CORPORA}
    rows = [
        {
            "Corpus": corpus,
            "Server": name,
            "Texts/s": f"{median(run[name]['rate'] for run in runs):.0f}",
            "Speed (range)": speed([run[name]["rate"] / run[next(iter(run))]["rate"] for run in runs]),
            "Failed or crossed": str(sum(run[name]["failed"] + run[name]["crossed"] for run in runs)),
        }
        for corpus, runs in found.items()
        for name in runs[0]
    ]
    method = (
        f"{_CLIENTS} clients on the same cores send one test sentence in each request: {_MANY:,} to the student, "
        f"whose time includes its hand-overs, and {_FEW} to the teacher. Medians of {bench.runs} runs."
    )
    return Table("Serving a student", method, rows, found)


def against_mlflow(bench: Bench) -> Table:
    workspace = _workspace(bench)
    logs, store = workspace.root, EmbeddedStore(workspace.state / "mlflow")
    pools = {"Short texts": read_corpus(ROOT / "src/spanflow/samples/slang/train.conll").sentences}
    pools["Longer texts"] = bench.splits["train"]
    samples = {title: bench.sample([each for each in pool if each], 1) for title, pool in pools.items()}
    texts = {title: [each.text for each in sample] for title, sample in samples.items()}
    short, found = texts["Short texts"], {}
    with mlflow_registry(store.uri, store.artifacts, logs / "registry.log") as registry:
        with (
            mlflow_serve(f"models:/{_NAME}@{CHAMPION}", logs / "mlflow.log", {TRACKING_URI: store.uri}) as theirs,
            spanflow_serve(_NAME, logs / "spanflow.log", _EMBEDDED) as ours,
        ):
            expected = _expected(workspace, short)
            for server in (registry, theirs, ours):
                server.wait()
            found["speeds"] = {title: _speeds(theirs, ours, each, bench.runs) for title, each in texts.items()}
            held = median(run["spanflow"]["rate"] for run in found["speeds"]["Short texts"])
            found["overload"] = asyncio.run(_overloaded(ours, short, _OVERLOAD * held, expected))
            found["recovered"] = _timed(ours, short * _REPEATS, _CLIENTS)
            found["beside"] = _beside_large(ours, short)
        with spanflow_serve(_NAME, logs / "disturbed.log", _EMBEDDED | {TRACKING_URI: registry.url}) as ours:
            ours.wait()
            found["disturbed"] = asyncio.run(_disturbed(ours, registry, workspace, short, expected))
    lengths = [fmean(map(len, sample)) for sample in samples.values()]
    method = (
        f"One version of the default recipe on {bench.encoders[-1]}, briefly trained, which both serve in int8. "
        f"Each request has one of {bench.sentences} texts, from the slang sample "
        f"({lengths[0]:.0f} words on average) or {bench.corpus_name} ({lengths[1]:.0f}). Speeds are medians of "
        f"{bench.runs} runs, with the ratio's range; the clients share the cores. The overload is {_OVERLOAD} times "
        f"the throughput on short texts, for {_OVERLOAD_SECONDS} seconds. The moves are five promotions and five "
        f"rollbacks under {_CLIENTS} clients, with the registry on an MLflow server."
    )
    return Table("Serving", method, _rows(found), found)

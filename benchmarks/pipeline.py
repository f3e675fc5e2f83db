"""What a user waits for: whole runs of the pipeline in a fresh clone, beside the same runs of the first release."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks.bench import MIRROR, ROOT, Bench
from benchmarks.tables import Table
from spanflow.files import read_json, write_json

FIRST_RELEASE = "ba90c66"
_VERSIONS = 10
_STEPS = {
    "first": "`make run` in a fresh clone",
    "again": "The same again, with nothing to do",
    "grown": "IndicWG with 100 more sentences, to the promotion decision",
}


def clone_at(commit: str, folder: Path) -> Path:
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, folder], check=True)
    subprocess.run(["git", "checkout", "--quiet", commit], cwd=folder, check=True)
    return folder


def _run(clone: Path, *arguments: str) -> float:
    """The seconds that the clone's own code takes, with its own default threads and an empty cache of states."""
    unset = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "PYTHONDONTWRITEBYTECODE")
    variables = {name: value for name, value in os.environ.items() if name not in unset} | {
        "PYTHONPATH": str(clone / "src"),
        "SPANFLOW_MIRROR": str(MIRROR),
        "SPANFLOW_CACHE": str(clone / ".spanflow" / "cache"),
    }
    start = time.perf_counter()
    command = [sys.executable, "-m", "spanflow", "run", *arguments]
    subprocess.run(command, cwd=clone, env=variables, stdout=sys.stderr, check=True)
    return time.perf_counter() - start


def _add_sentences(clone: Path) -> None:
    """The 100 training sentences of the bundled word-grouping sample become a second source of IndicWG."""
    yaml = YAML()
    params = yaml.load(clone / "params.yaml")
    dataset = params["datasets"]["indicwg"]
    dataset["train"] = [dataset["train"], "sample:grouping/train.csv"]
    yaml.dump(params, clone / "params.yaml")


@contextmanager
def _busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def _times(work: Path, commit: str) -> dict[str, float]:
    """Times that the work folder already has for this commit are reused."""
    stored = work / f"pipeline-{commit}.json"
    if not stored.is_file():
        clone = clone_at(commit, work / f"pipeline-{commit}")
        times = {"first": _run(clone, "--skip-unavailable"), "again": _run(clone, "--skip-unavailable")}
        _add_sentences(clone)
        if commit == FIRST_RELEASE:  # which would take hours beside a busy process
            times["grown"] = _run(clone, "indicwg")
        else:
            before = shutil.copytree(clone, clone.with_suffix(".before"), symlinks=True)
            os.sync()
            times["grown"] = _run(clone, "indicwg")
            shutil.rmtree(clone)
            with _busy_process():
                times["busy"] = _run(before.rename(clone), "indicwg")
        write_json(stored, times)
    return read_json(stored)


def against_first_release(bench: Bench) -> Table:
    for encoder in ("minilm", "xlm-r"):
        bench.encoder(encoder)  # downloading is not timed
    head = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, text=True).strip()
    before, now = _times(bench.work, FIRST_RELEASE), _times(bench.work, head)
    compared = [(title, before.get(step), now[step]) for step, title in _STEPS.items()]
    compared.append(("The last of these beside one busy process, against idle", now["grown"], now["busy"]))
    rows = [
        {
            "Run": title,
            "Baseline": f"{old:.0f} s" if old else "not measured",
            "Measured": f"{new:.0f} s",
            "Ratio": f"{new / old:.2f}" if old else "",
        }
        for title, old, new in compared
    ]
    method = f"One run each of the last commit and of commit {FIRST_RELEASE}, with the encoders already downloaded."
    return Table("Whole runs", method, rows, {FIRST_RELEASE: before, "now": now})


def disk_of_versions(bench: Bench) -> Table:
    """Each version has another seed. One epoch on a few sentences gives files as large as a whole training's."""
    clone, sizes = clone_at("HEAD", bench.work / "versions"), []
    for seed in range(1, _VERSIONS + 1):
        _run(clone, "grouping-sample", "--set", f"seed={seed}", "--set", "training.epochs=1")
        sizes.append(int(subprocess.check_output(["du", "-sk", clone], text=True).split()[0]) * 1024 / 1e9)
    rows = [{"Versions": str(count), "Disk": f"{sizes[count - 1]:.2f} GB"} for count in (1, _VERSIONS)]
    return Table("Disk", "A workspace with the default recipe, its DVC cache and its registry.", rows, sizes)

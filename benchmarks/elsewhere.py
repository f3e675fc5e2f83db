"""The small install, the Hugging Face folder and the spaCy component, each in a new environment.

It times nothing, but needs a package index. The part fails if any of them gives other spans than `spanflow tag`.
"""

import json
import os
import subprocess
import sys
import tempfile
import venv
from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from benchmarks.bench import ROOT, Bench
from benchmarks.tables import Table
from spanflow.errors import SpanflowError
from spanflow.files import write_text
from spanflow.settings.loading import load_params

Spans = list[list[Any]]
"""For each text, its spans as start, end, label and score."""

_CLIENT = Path(__file__).with_name("elsewhere_client.py")
_LARGE = {"torch", "transformers", "dvc", "mlflow", "prefect"}
_SMALL_LIMIT_MB = 300
_SCORE_TOLERANCE = 1e-3
_JOINED = 12
_UNTIDY = (
    "राम ने,सीता को(घर में)देखा!वह जा रहा है।फिर आ गया",
    "  @dost यार   #मस्त फ़िल्म देख रहे हैं😀 https://example.com/a?b=1 पर :)",
    "क्\u200dया वह स्कूल\u00a0में पढ़ रही थी? 日本 <s> kal ghar ja raha hai",
)


def _run(*command: Path | str, folder: Path) -> str:
    """Without the variables through which a new environment could see this checkout."""
    variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    variables["HF_MODULES_CACHE"] = str(folder / "modules")
    return subprocess.check_output(command, cwd=folder, env=variables, encoding="utf-8")


def _environment(folder: Path, *requirements: Path | str) -> Path:
    venv.create(folder, symlinks=True, with_pip=True)
    _run(folder / "bin" / "pip", "install", "--quiet", *requirements, folder=folder)
    return folder


def _installed(environment: Path) -> dict[str, str]:
    places = list(map(str, environment.glob("lib/python*/site-packages")))
    return dict(sorted((each.name.lower(), each.version) for each in distributions(path=places)))


def _megabytes(environment: Path) -> float:
    """On disk, with pip and with every module compiled, whether or not pip was set to do that."""
    _run(environment / "bin" / "python", "-m", "compileall", "-qq", "lib", folder=environment)
    paths = (Path(place, name) for place, folders, files in os.walk(environment) for name in folders + files)
    return sum(path.lstat().st_blocks for path in paths) * 512 / 1e6


def _from_records(lines: str) -> Spans:
    records = map(json.loads, lines.splitlines())
    return [[[each[key] for key in ("start", "end", "label", "score")] for each in one["spans"]] for one in records]


def _from_client(environment: Path, library: str, model: Path, file: Path) -> Spans:
    return json.loads(_run(environment / "bin" / "python", "-P", _CLIENT, library, model, file, folder=environment))


def agreement(found: Spans, wanted: Spans) -> dict[str, float]:
    pairs = list(zip(found, wanted, strict=True))
    same = [(one, other) for one, other in pairs if [span[:3] for span in one] == [span[:3] for span in other]]
    gaps = [abs(one[3] - other[3]) for spans in same for one, other in zip(*spans, strict=True)]
    return {
        "texts": len(wanted),
        "same": len(same),
        "spans": sum(map(len, wanted)),
        "score_gap": round(max(gaps, default=0), 6),
    }


def _spanflow(*arguments: Path | str) -> str:
    return subprocess.check_output([sys.executable, "-m", "spanflow", *arguments], encoding="utf-8")


def _measure(model: Path, exported: Path, texts: Sequence[str], work: Path) -> dict[str, dict[str, Any]]:
    write_text(file := work / "texts.txt", "".join(f"{text}\n" for text in texts))
    _spanflow("export", "--model", model, work / "hf", "--to", "hf")
    wanted = {
        each: _from_records(_spanflow("tag", "--model", each, file, "--device", "cpu")) for each in (model, exported)
    }
    small = _environment(work / "small", ROOT / "small")
    spacy = _environment(work / "spacy", f"{ROOT / 'small'}[spacy]")
    hub = _environment(work / "transformers", "-c", ROOT / "constraints.txt", "-r", work / "hf" / "requirements.txt")
    command = _run(small / "bin" / "spanflow", "tag", "--model", exported, file, folder=small)
    ways = {
        "Small install, command": (small, exported, _from_records(command)),
        "Small install, Python": (small, exported, _from_client(small, "spanflow", exported, file)),
        "Hugging Face folder": (hub, model, _from_client(hub, "transformers", work / "hf", file)),
        "spaCy component": (spacy, exported, _from_client(spacy, "spacy", exported, file)),
    }
    size = round(_megabytes(small), 1)
    return {
        name: agreement(spans, wanted[source])
        | {"installed": _installed(environment), "megabytes": size if environment == small else None}
        for name, (environment, source, spans) in ways.items()
    }


def _check(name: str, found: dict[str, Any]) -> None:
    unwanted = {"spanflow"} if name == "Hugging Face folder" else _LARGE
    if extra := unwanted & found["installed"].keys():
        raise SpanflowError(f"{name}: the environment has {', '.join(sorted(extra))}")
    if found["same"] < found["texts"] or found["score_gap"] > _SCORE_TOLERANCE or not found["spans"]:
        raise SpanflowError(f"{name}: this does not give the spans of `spanflow tag`: {found}")
    if (found["megabytes"] or 0) >= _SMALL_LIMIT_MB:
        raise SpanflowError(f"{name}: this takes {found['megabytes']} MB, against a limit of {_SMALL_LIMIT_MB}")


def in_clean_environments(bench: Bench) -> Table:
    fit = load_params(ROOT / "params.yaml").recipes["default"].fit.shipped_as(int8=False)  # as transformers runs it
    model = (bench.trained("float-default", fit, bench.splits) / "model").absolute()
    texts = [each.text for each in bench.sample([each for each in bench.splits["test"] if each], seed=1)]
    texts += [" ".join(texts[:_JOINED]), *_UNTIDY]
    with tempfile.TemporaryDirectory(dir=bench.work) as work:
        found = _measure(model, bench.exported(model, bench.splits["dev"]), texts, Path(work).absolute())
    for name, each in found.items():
        _check(name, each)
    rows = [
        {
            "Way": name,
            "Texts with the same spans": f"{each['same']} of {each['texts']}",
            "Spans": str(each["spans"]),
            "Largest difference in score": f"{each['score_gap']:.4f}",
            "MB": f"{each['megabytes']:.0f}" if each["megabytes"] else "",
        }
        for name, each in found.items()
    ]
    method = (
        f"The default model on {bench.corpus_name}, against `spanflow tag` in the full install: the trained model for "
        f"the Hugging Face folder, and its export for the others. The texts are {bench.sentences} test sentences, "
        f"{_JOINED} of them joined into one that takes several windows, and {len(_UNTIDY)} with untidy spacing and "
        "signs. The spaCy pipeline is saved and loaded first. The size is the whole environment's on disk, with pip "
        "and compiled modules, without the model."
    )
    return Table("In clean environments", method, rows, found)

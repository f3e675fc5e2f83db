"""Checks that this machine can train and tag, and that the servers named in its variables answer."""

import os
import platform
import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

from spanflow.cache import cache_folder
from spanflow.errors import SpanflowError
from spanflow.redaction import without_secrets
from spanflow.settings.model import Fit, Training
from spanflow.version import __version__

_LIBRARIES = ("torch", "transformers", "onnxruntime", "dvc", "mlflow", "prefect", "great-expectations")
_SERVERS = {"MLFLOW_TRACKING_URI": "/health", "MLFLOW_REGISTRY_URI": "/health", "PREFECT_API_URL": "/health"}
_S3 = "AWS_ENDPOINT_URL"
_DATABASE_PORTS = {"postgresql": 5432, "mysql": 3306, "mssql": 1433}
_SECONDS = 5
_NEEDED_GB = 6
"""For the default encoder, and a model's copies in the workspace, in DVC's cache and in the registry."""
_SAMPLE = Path(__file__).parent.parent / "samples" / "grouping" / "train.csv"
_LEAST_SPAN_F1 = 0.5


@dataclass(frozen=True)
class Check:
    """One line of what `spanflow doctor` prints."""

    subject: str
    finding: str
    passed: bool


class _Interruption(Exception):
    pass


def _versions() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return f"spanflow {__version__}, Python {platform.python_version()} on {platform.system()}; {libraries}"


def _disk(folder: Path) -> str:
    free = shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free / 1e9
    if free < _NEEDED_GB:
        raise SpanflowError(f"only {free:.1f} GB are free for {folder}; a first model needs about {_NEEDED_GB}")
    return f"{free:.0f} GB free for {folder}"


def _server(variable: str) -> str:
    import httpx

    address = urlsplit(os.environ[variable])
    shown = without_secrets(os.environ[variable])
    if not address.hostname:
        return "names no server"
    try:
        if port := _DATABASE_PORTS.get(address.scheme.partition("+")[0]):
            socket.create_connection((address.hostname, address.port or port), _SECONDS).close()
            return f"{shown} takes connections"
        status = httpx.get(address.geturl().rstrip("/") + _SERVERS.get(variable, ""), timeout=_SECONDS).status_code
    except (OSError, httpx.HTTPError, httpx.InvalidURL) as error:
        raise SpanflowError(f"{shown} does not answer ({error}); start it, or unset the variable") from error
    if status >= 500 or (status == 404 and variable != _S3):
        raise SpanflowError(f"{shown} answers with status {status}; check the address and the server's log")
    return f"{shown} answers"


def _device(device: str) -> str:
    from spanflow.tagger.encoder.devices import describe_device

    return describe_device(Training.model_validate({"device": device}))


def _trial(device: str) -> str:
    """Train on cached states, stop as if killed, resume, fine-tune, and tag the training sentences."""
    from spanflow.corpus.reading import read_corpus
    from spanflow.scoring.metrics import score
    from spanflow.tagger.encoder.untrained import TINY, write_untrained
    from spanflow.tagger.tagger import Tagger
    from spanflow.training.prepare import prepare
    from spanflow.training.run import train

    def interrupt(*_: object) -> None:
        raise _Interruption

    sentences, epochs = read_corpus(_SAMPLE).sentences, 4
    with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch:
        encoder, prepared, out, saved = (Path(scratch) / name for name in ("encoder", "prepared", "out", "saved"))
        write_untrained(TINY, encoder, (word for sentence in sentences for word in sentence.words))
        frozen = {"width": 64, "members": 1, "dropout": 0.1, "fine_tune": "always", "fine_tune_epochs": 1}
        training = {"epochs": epochs, "learning_rate": 1e-2, "keep_last": 1, "device": device}
        fit = Fit.model_validate({"encoder": str(encoder), "frozen": frozen, "training": training})
        prepare({"train": sentences, "dev": sentences[:10]}, fit.encoder, fit.subwords, prepared)
        with suppress(_Interruption):
            train(prepared, fit, out, saved, on_epoch=interrupt)
        resumed: list[str] = []
        train(prepared, fit, out, saved, on_epoch=lambda _, phase: resumed.append(phase))
        if resumed.count("frozen") != epochs - 1:
            raise SpanflowError("a training that was stopped did not go on from its checkpoint")
        found = score(sentences, list(Tagger.load(out / "model", device=device).stream(sentences)))["span_f1"]
    if not found >= _LEAST_SPAN_F1:
        raise SpanflowError(f"a tiny model learned its own training sentences to a span F1 of only {found:.0%}")
    return f"a tiny model trained, resumed, was fine-tuned, and tagged its training text with {found:.0%} span F1"


def examine_machine(device: str = "auto") -> Iterator[Check]:
    """Each check as it ends. One that fails does not stop the others."""
    checks: list[tuple[str, Callable[[], str]]] = [
        ("Versions", _versions),
        ("Device", partial(_device, device)),
        *(("Disk", partial(_disk, folder)) for folder in (Path.cwd(), cache_folder())),
        *((name, partial(_server, name)) for name in (*_SERVERS, _S3) if os.environ.get(name)),
        ("Training", partial(_trial, device)),
    ]
    for subject, check in checks:
        try:
            yield Check(subject, check(), passed=True)
        except Exception as error:  # a broken driver or library may raise anything, and that is the finding
            finding = without_secrets(str(error) if isinstance(error, SpanflowError) else repr(error))
            yield Check(subject, finding, passed=False)

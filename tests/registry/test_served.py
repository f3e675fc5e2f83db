import json
import os
import site
import subprocess
import sys
import venv
from contextlib import contextmanager
from importlib.metadata import distribution
from pathlib import Path

import mlflow
import pytest
from mlflow.exceptions import MlflowException
from packaging.requirements import Requirement

import spanflow
from benchmarks.servers import mlflow_serve
from spanflow.registry.embedded_store import EmbeddedStore
from spanflow.registry.models import resolve_model
from spanflow.registry.register import register
from spanflow.tagger.tagger import Tagger
from tests.support.clients import load, post
from tests.support.registry import DEV, ask, candidate

pytestmark = pytest.mark.slow

TEXTS = ["😀  राम ने आज पढ़ रहा है।", "", " ", "12"]


def _closure(lines):
    """The installed distributions that pip would bring for these requirements."""
    found, seen, waiting = {}, set(), [Requirement(line) for line in lines]
    while waiting:
        wanted = waiting.pop()
        installed = distribution(wanted.name)
        assert installed.version in wanted.specifier
        found[installed.name] = installed
        for extra in {"", *wanted.extras}:
            if (installed.name, extra) not in seen:
                seen.add((installed.name, extra))
                needs = map(Requirement, installed.requires or ())
                waiting += [need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})]
    return found.values()


def _only_the_requirements(folder, requirements):
    """An environment that links to the listed packages and what they need, and so has no spanflow."""
    venv.create(folder, symlinks=True)
    python, packages = folder / "bin" / "python", Path(site.getsitepackages([str(folder)])[0])
    for installed in _closure(requirements.read_text().split()):
        for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(installed.locate_file(top))
    launcher = folder / "bin" / "uvicorn"
    launcher.write_text(f'#!/bin/sh\nexec "{python}" -m uvicorn "$@"\n')
    launcher.chmod(0o755)
    return python


@pytest.fixture(scope="module")
def home(tmp_path_factory, migrated, models):
    state = tmp_path_factory.mktemp("served")
    (state / "mlflow").mkdir()
    (state / "mlflow" / "mlflow.db").write_bytes((migrated / "mlflow" / "mlflow.db").read_bytes())
    register(state, candidate(models.good))
    assert ask(state).promoted
    return state


@contextmanager
def _serve_champion(home, python):
    assert subprocess.run([python, "-I", "-c", "import spanflow"], capture_output=True).returncode
    variables = {"MLFLOW_TRACKING_URI": EmbeddedStore.chosen(home).uri, "PYTHONPATH": ""}
    with mlflow_serve("models:/toy@champion", python.parent / "server.log", variables, str(python)) as server:
        yield server.wait()


@pytest.fixture(scope="module")
def port(home):
    python = _only_the_requirements(home / "venv", resolve_model("toy", home).parent / "requirements.txt")
    with _serve_champion(home, python) as port:
        yield port


@pytest.fixture(scope="module")
def tagger(models):
    return Tagger.load(models.good, decoder="viterbi")


def test_requirements_are_pinned_to_what_pypi_has(home):
    lines = (resolve_model("toy", home).parent / "requirements.txt").read_text().split()
    assert all("==" in line and "+" not in line and "spanflow" not in line for line in lines)
    assert any(line.startswith("torch==") for line in lines)


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (json.dumps({"inputs": TEXTS}), "application/json"),
        (json.dumps({"dataframe_records": [{"text": text} for text in TEXTS]}), "application/json; charset=utf-8"),
        ("text\n" + "".join(f'"{text}"\n' for text in TEXTS), "text/csv"),
    ],
)
def test_it_answers_as_the_tagger_does(port, tagger, body, content_type):
    answer = post(port, body.encode(), content_type)
    assert (answer.status, answer.body) == (200, {"predictions": tagger.tag(TEXTS)})
    span = answer.body["predictions"][0]["spans"][0]
    assert (span["start"], span["end"], span["text"]) == (3, 9, "राम ने")
    assert 0 < span["score"] <= 1


def test_one_text_and_none(port):
    assert post(port, b'{"inputs": "a b"}').matches(["a b"])
    assert post(port, b'{"inputs": []}').matches([])


REFUSED = {
    "empty": (b"", 400),
    "not JSON": (b"{", 400),
    "not UTF-8": (b'{"inputs": ["\xff"]}', 400),
    "a bare list": (b'["a"]', 400),
    "two shapes": (b'{"inputs": ["a"], "instances": ["b"]}', 400),
    "a number": (b'{"inputs": ["a", 1]}', 400),
    "null": (b'{"inputs": null}', 400),
    "another column": (b'{"dataframe_records": [{"sentence": "a"}]}', 400),
    "half a pair": (b'{"inputs": ["\\ud800"]}', 400),
    "params": (b'{"inputs": ["a"], "params": {"decoder": "argmax"}}', 400),
    "deep": (b'{"inputs": ' + b"[" * 100_000, 400),
    "many": (json.dumps({"inputs": ["a"] * 1001}).encode(), 413),
    "long": (json.dumps({"inputs": ["a" * 10_001]}).encode(), 413),
    "large": (b" " * 2_000_001, 413),
}


@pytest.mark.parametrize("case", REFUSED)
def test_bad_requests_get_a_short_4xx(port, case):
    body, status = REFUSED[case]
    answer = post(port, body)
    assert answer.status == status
    assert len(answer.body["message"]) < 300


@pytest.mark.parametrize("content_type", [None, "text/plain"])
def test_other_content_types_get_415(port, content_type):
    assert post(port, b'{"inputs": ["a"]}', content_type).status == 415


def test_sixteen_clients_each_get_their_own_answers(port, tagger):
    requests = [
        [f"{sentence.text} {number}" for sentence in DEV[number % 37 :][: 1 + number % 3]] for number in range(160)
    ]
    for texts, answer in zip(requests, load(port, requests, 16), strict=True):
        assert (answer.status, answer.body) == (200, {"predictions": tagger.tag(texts)})


@pytest.mark.parametrize("characters", [10_001, 200_000])
def test_an_oversize_csv_cell_gets_413(port, characters):
    assert post(port, b"text\n" + b"a" * characters, "text/csv").status == 413


def test_from_python(home, tagger, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    model = mlflow.pyfunc.load_model(str(resolve_model("toy", home).parent))
    assert model.predict(TEXTS) == tagger.tag(TEXTS)
    for bad in ([1], ["a"] * 1001):
        with pytest.raises(MlflowException):
            model.predict(bad)


def test_loading_through_mlflow_leaves_the_installed_spanflow_in_sight(home):
    script = (
        "import sys, mlflow.pyfunc; mlflow.pyfunc.load_model(sys.argv[1]).predict(['a']);"
        "import spanflow.api; print(spanflow.__file__)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, resolve_model("toy", home).parent], text=True)
    assert printed.strip() == spanflow.__file__


@pytest.mark.skipif(
    not os.environ.get("SPANFLOW_TEST_CLEAN_INSTALL"), reason="set SPANFLOW_TEST_CLEAN_INSTALL to run pip"
)
def test_in_an_environment_that_pip_built(home, tagger, tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    python, requirements = tmp_path / "venv" / "bin" / "python", resolve_model("toy", home).parent / "requirements.txt"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", "-r", requirements], check=True)
    with _serve_champion(home, python) as port:
        assert post(port, json.dumps({"inputs": TEXTS}).encode()).body == {"predictions": tagger.tag(TEXTS)}

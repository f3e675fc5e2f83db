"""The small install's wheel, run by a Python that sees only the libraries that the wheel requires."""

import json
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import Distribution, distribution

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

import spanflow
from spanflow.libraries import explaining_missing_libraries
from tests.conftest import ROOT

MODELS = ROOT / "tests" / "fixtures" / "models-format-2"
TEXT = "आज वह नौ दो ग्यारह और राम ने चूना लगाया।"
SCRIPT = """
import contextlib, io, json, sys
sys.path.insert(0, sys.argv[1])
import spanflow
from spanflow.cli.app import main

def command(*arguments):
    with contextlib.redirect_stderr(io.StringIO()) as said:
        try:
            main(list(arguments))
        except SystemExit as stop:
            return stop.code or 0, said.getvalue()

def refusal(action):
    try:
        action()
    except ImportError as error:
        return str(error)

trained, exported = sys.argv[2], sys.argv[2] + "-exported"
labelled = [{"words": ["a", str(number)], "tags": ["B-X", "O"]} for number in range(50)]
print(json.dumps({
    "records": spanflow.Tagger.load(exported).tag(sys.argv[3]),
    "tagged": [command("tag", "--model", exported, "in.txt", "--out", f"out.{to}") for to in ("jsonl", "xlsx", "html")],
    "commands": [command("tag", "--model", trained, "in.txt"), command("init", "new"),
                 command("serve", "--model", exported), command("doctor")],
    "calls": [refusal(lambda: spanflow.Tagger.load(trained)), refusal(lambda: spanflow.train("in.txt")),
              refusal(lambda: spanflow.export(trained, "hf", to="hf")), refusal(lambda: spanflow.audit(labelled))],
}))
"""


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def link_required(requirements, folder, done):
    for requirement in map(Requirement, requirements or []):
        if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
            continue
        found = distribution(requirement.name)
        assert found.version in requirement.specifier
        if found.name not in done:
            done.add(found.name)
            for name in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                if not (folder / name).exists():
                    (folder / name).symlink_to(found.locate_file(name))
            link_required(found.requires, folder, done)


def test_it_tags_with_an_export_and_names_the_full_install_for_the_rest(tmp_path):
    packages, linked = tmp_path / "packages", set()
    (wheel,) = WheelBuilder(str(ROOT / "small")).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(packages)
    link_required(Distribution.at(next(packages.glob("spanflow-*"))).requires, packages, linked)
    assert not linked & {"torch", "transformers", "dvc", "mlflow", "prefect", "scipy"}
    (tmp_path / "in.txt").write_text(TEXT, encoding="utf-8")
    command = [sys.executable, "-I", "-S", "-c", SCRIPT, packages, MODELS / "frozen", TEXT]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert found["records"] == spanflow.Tagger.load(MODELS / "frozen-exported").tag(TEXT)
    assert found["records"] == [json.loads((tmp_path / "out.jsonl").read_text(encoding="utf-8"))]
    assert [status for status, _ in found["tagged"] + found["commands"]] == [0, 0, 0, 1, 1, 1, 1]
    assert found["calls"][0].startswith("a model that is not exported needs torch")
    for message in [said for _, said in found["commands"]] + found["calls"]:
        assert "For the full install, run `pip install" in message
        assert len(message.splitlines()) == 1
    assert not {"new", "hf"} & {path.name for path in tmp_path.iterdir()}


def test_it_is_the_full_package_with_fewer_requirements():
    small, full = project(ROOT / "small"), project(ROOT)
    for key in ("name", "requires-python", "scripts", "entry-points"):
        assert small[key] == full[key]
    names = [{Requirement(each).name for each in which["dependencies"]} for which in (small, full)]
    assert names[0] < names[1]
    files = [
        {file.distribution_path for file in WheelBuilder(str(folder)).recurse_included_files()}
        for folder in (ROOT / "small", ROOT)
    ]
    assert files[0] == files[1]


def test_the_full_install_leaves_a_missing_librarys_error_as_it_is():
    with pytest.raises(ModuleNotFoundError), explaining_missing_libraries("this"):
        __import__("no_such_library")

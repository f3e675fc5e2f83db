"""The commands of docs/tutorial.md, as they stand there, lead from a word list to a trained champion."""

import io
import json
import re
import shlex
import subprocess
from pathlib import Path

import openpyxl
import pytest

from spanflow.operations.run_summary import as_text
from spanflow.pipeline.run import PipelineRun
from spanflow.workspace.experiments import Outcome
from spanflow.workspace.layout import Workspace
from tests.conftest import ROOT
from tests.support.models import toy_splits
from tests.support.workspaces import FROZEN, TOY_SETTINGS, commit_all, edit_params, run_in_process

PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8").partition("Serve it")[0]
LINES = [line for block in re.findall(r"```sh\n(.*?)```", PAGE, re.S) for line in block.splitlines()]


def write_sheet(path):
    book = openpyxl.Workbook()
    book.active.append(["sentence", "phrase"])
    for each in toy_splits("slang", train=260)["train"]:
        if len(each.spans) < 2 and not re.search(r"\b(\S+ \S+) .*\1", each.text):
            book.active.append([each.text, *map(each.phrase, each.spans)])
    book.save(path)


@pytest.mark.slow
def test_a_reader_with_no_labels_gets_a_champion_and_then_a_trained_one(tmp_path, tiny_encoder, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_sheet(tmp_path / "labelled.xlsx")
    (tmp_path / "new-posts.txt").write_text("नमस्ते\nक्या फंडा है\n")
    runs, printed = [], {}
    for line in (each.replace("~/", f"{tmp_path}/") for each in LINES):
        if line.startswith("cd "):
            monkeypatch.chdir(line[3:])
        elif line.startswith("git "):
            commit_all(Path.cwd())
        elif line == "spanflow run":
            workspace = Workspace.find()
            # Until there are labels, a run that wanted an encoder would fail.
            encoder = {"recipes.default.encoder": str(tiny_encoder) if len(runs) == 2 else "nobody/nothing"}
            edit_params(workspace, TOY_SETTINGS | FROZEN | encoder)
            run_in_process(workspace, (run := PipelineRun.plan(workspace)).stages)
            runs.append((Outcome.load(workspace, "slang").champion, as_text(workspace, run.summary())))
        elif "spanflow " in line:
            piped, _, own = line.rpartition("spanflow ")
            text = shlex.split(piped)[1] if piped else ""
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
            done = cli(*shlex.split(own.partition(">")[0]))
            assert done.status == 0, done.err
            printed.setdefault(own.split()[0], []).append(done.out)
        else:
            subprocess.run(["bash", "-c", line], check=True)
    assert [span["text"] for span in json.loads(printed["tag"][0])["spans"]] == ["aag baboola", "फं.डा"]
    assert "नमस्ते" not in printed["tag"][1]
    assert ["unmeasured" in text for _, text in runs] == [True, True, False]
    assert [champion for champion, _ in runs] == [1, 2, Outcome.load(workspace, "slang").version]
    assert f"slang: the champion is version {runs[-1][0]}" in printed["status"][0]

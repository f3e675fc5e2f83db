"""The commands of docs/improving.md, as they stand there, lead to a second champion."""

import csv
import re
import shlex

import openpyxl
import pytest

from spanflow.pipeline.run import PipelineRun
from spanflow.workspace.experiments import Outcome, load_splits
from tests.conftest import ROOT
from tests.support.corpora import edit_sheet
from tests.support.models import toy_splits
from tests.support.workspaces import make_workspace, run_in_process

PAGE = (ROOT / "docs" / "improving.md").read_text(encoding="utf-8")
COMMANDS = [shlex.split(line) for block in re.findall(r"```sh\n(.*?)```", PAGE, re.S) for line in block.splitlines()]


def check_rows(path, gold):
    """As a person would: accept the rows that are right, and correct the others."""
    edits = {}
    for row, (_, text, phrases, *_) in enumerate(list(openpyxl.load_workbook(path).active.values)[1:], 2):
        right = " | ".join(map(gold[text].phrase, gold[text].spans))
        edits[row] = {"accept": "yes"} if right == (phrases or "") else {"accept": "yes", "phrases: INF": right}
    edit_sheet(path, edits)


@pytest.mark.slow
def test_new_posts_lead_to_a_second_champion(tmp_path, tiny_encoder, cli, monkeypatch):
    splits = toy_splits("slang", train=400, dev=60)
    older = [each for each in splits["train"][:250] if not {"चूना", "टाँग"} & set(each.words)]
    posts = {each.text: each for each in splits["train"][250:]}
    workspace = make_workspace(tmp_path, tiny_encoder, "slang", splits | {"train": older})
    monkeypatch.chdir(workspace.root)
    run_in_process(workspace, PipelineRun.plan(workspace, (), ()).stages)
    assert Outcome.load(workspace, "slang").champion == 1
    with (tmp_path / "posts.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(posts)])

    assert len(COMMANDS) <= 6
    for program, *arguments in COMMANDS:
        if arguments[0] == "add":
            check_rows(tmp_path / "picks.xlsx", posts)
        if arguments == ["run"]:  # other tests start Prefect for it
            run_in_process(workspace, PipelineRun.plan(workspace).stages)
        else:
            done = cli(*arguments)
            assert (program, done.status) == ("spanflow", 0), done.err
    assert Outcome.load(workspace, "slang").champion == 2
    after = load_splits(workspace.data("slang"))
    assert (len(after["train"]), after["dev"], after["test"]) == (len(older) + 100, splits["dev"], splits["test"])

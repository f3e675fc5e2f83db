"""The commands of docs/tutorial.md, as they stand there, lead from a word list to a served, trained champion."""

import io
import json
import logging
import re
import shlex
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx
import openpyxl
import pytest

from spanflow.corpus.normalise import sentence_key
from spanflow.operations.run_summary import as_text
from spanflow.pipeline.run import PipelineRun
from spanflow.workspace.experiments import Outcome
from spanflow.workspace.layout import Workspace
from tests.conftest import ROOT
from tests.support.models import toy_splits
from tests.support.workspaces import FROZEN, TOY_SETTINGS, commit_all, edit_params, run_in_process, run_stages

PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
LINES = [line for block in re.findall(r"```(?:sh|console)\n(.*?)```", PAGE, re.S) for line in block.splitlines()]
LABEL, CURL = (LINES.pop(next(n for n, line in enumerate(LINES) if word in line)) for word in (" label ", "curl "))
# The page offers two ways to label. Both are taken, the sheet first, so that the browser has its type on offer.
LINES.insert(next(n for n, line in enumerate(LINES) if " add slang" in line) + 1, LABEL)
SENTENCES = toy_splits("slang", train=220)["train"]
POSTS = {sentence_key(each): each for each in SENTENCES[160:]}


def write_sheet(path):
    book = openpyxl.Workbook()
    book.active.append(["sentence", "phrase"])
    for each in SENTENCES[:160]:
        if len(each.spans) < 2 and not re.search(r"\b(\S+ \S+) .*\1", each.text):
            book.active.append([each.text, *map(each.phrase, each.spans)])
    book.save(path)


def label_posts(client):
    post = client.post("/label/next", json={"tab": "a"}).json()["post"]
    for _ in range(30):
        gold = POSTS.get(post["key"])
        spans = [{"words": span.words, "label": "SPAN"} for span in gold.spans] if gold else None
        said = {"tab": "a", "key": post["key"], "draw": post["draw"], "spans": spans}
        post = client.post("/label/answer", json=said).json()["post"]
    return client.post("/label/finish", json={"tab": "a"}).json()["summary"]


def ask_server(client):
    return client.post("/tag", json=json.loads(shlex.split(CURL)[-1])).json()["version"]


def visited(run, visit):
    """Run a command that serves, and `visit` it from a thread as soon as it has logged its address."""

    def visit_and_stop(address, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            with httpx.Client(base_url=address, headers=headers, timeout=300, trust_env=False) as client:
                return visit(client)
        finally:
            signal.raise_signal(signal.SIGTERM)

    def on_record(record):
        if found := re.search(r"(http://127[\d.:]+)(?:/#(\w+))?", record.getMessage()):
            visits.append(pool.submit(visit_and_stop, *found.groups()))
        return True

    logs, visits = list(map(logging.getLogger, ("spanflow.api.labelling", "spanflow.serving.server"))), []
    with ExitStack() as undo:
        undo.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, lambda *_: None))
        pool = undo.enter_context(ThreadPoolExecutor(1))
        for log in logs:
            log.addFilter(on_record)
            undo.callback(log.removeFilter, on_record)
        done = run()
    assert done.status == 0, done.err
    return visits[0].result()


@pytest.mark.slow
def test_a_reader_with_no_labels_gets_a_champion_and_then_a_trained_one(tmp_path, tiny_encoder, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_sheet(tmp_path / "labelled.xlsx")
    (tmp_path / "new-posts.txt").write_text("नमस्ते\nक्या फंडा है\n" + "\n".join(each.text for each in POSTS.values()))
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
            run = PipelineRun.plan(workspace)
            if runs:
                run_in_process(workspace, run.stages)
            else:  # DVC wants every output, even of a dataset with no files
                run_stages(workspace)
            runs.append((Outcome.load(workspace, "slang").champion, as_text(workspace, run.summary())))
        elif line.startswith(("spanflow label", "spanflow serve")):
            _, name, *more = shlex.split(line)
            printed[name] = visited(
                partial(cli, name, *more, "--port", 0), label_posts if name == "label" else ask_server
            )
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
    assert "Added" in printed["label"]
    assert printed["serve"] == runs[-1][0]

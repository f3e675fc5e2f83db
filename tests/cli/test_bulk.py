"""`tag` with several models, on several cores, after an interruption, and past bad rows."""

import csv
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import wait
from pathlib import Path

import psutil
import pytest

from spanflow.tagger import bulk
from spanflow.tagger.bulk import Tagging
from spanflow.tagger.encoder.exported import OnnxEncoder
from spanflow.tagger.encoder.pretrained import TorchEncoder
from tests.support.models import toy_splits, train_tiny_model

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODEL = FIXTURES / "models-format-2" / "frozen-exported"
LINES = [each.text for task in ("groups", "slang") for each in toy_splits(task)["test"]]


@pytest.fixture
def posts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bulk, "_WORDS_PER_BATCH", 40)
    (path := Path("posts.txt")).write_text("".join(f"{line}\n" for line in LINES), encoding="utf-8")
    return path


@pytest.fixture
def encoded(monkeypatch):
    """The encoder that read each window."""
    readers = []
    for kind in (OnnxEncoder, TorchEncoder):

        def states(self, windows, own=kind.states):
            readers.extend([self] * len(windows))
            return own(self, windows)

        monkeypatch.setattr(kind, "states", states)
    return readers


@pytest.fixture(scope="module")
def models(tmp_path_factory, tiny_encoder):
    """Two models on one frozen encoder, and one that has changed it."""
    folder = tmp_path_factory.mktemp("models")
    recipes = {"groups": {"frozen": {}}, "slang": {"frozen": {}, "learning_rate": 2e-2}, "chunks": {"epochs": 2}}
    return [str(train_tiny_model(folder / task, tiny_encoder, toy_splits(task), **recipes[task])) for task in recipes]


def flags(models):
    return [part for model in models for part in ("--model", model)]


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def hidden_files():
    return sorted(path.suffix for path in Path().glob(".*"))


def test_each_model_gives_the_spans_that_it_gives_alone_and_a_frozen_encoder_reads_once(cli, models, posts, encoded):
    together = records(cli("tag", *flags(models), posts).out)
    assert sorted(map(encoded.count, set(encoded))) == [len(LINES)] * 2
    for model in models:
        alone = [record["spans"] for record in records(cli("tag", "--model", model, posts).out)]
        assert any(alone)
        named = [[span for span in record["spans"] if span["model"] == model] for record in together]
        assert named == [[span | {"model": model} for span in spans] for spans in alone]


def test_two_models_that_agree_each_keep_their_span_in_every_form_that_names_models(cli, posts, encoded):
    names = [str(shutil.copytree(MODEL, name)) for name in ("one", "two")]
    rows = list(csv.DictReader(cli("tag", *flags(names), posts, "--to", "spans").out.splitlines()))
    assert len(set(encoded)) == 1
    assert rows
    assert [row.pop("model") for row in rows] == names * (len(rows) // 2)
    assert rows[::2] == rows[1::2]
    assert all(f'"model"": ""{name}' in cli("tag", *flags(names), posts, "--to", "csv").out for name in names)
    assert "(two)" in cli("tag", *flags(names), posts, "--to", "html").out


def test_models_that_split_words_differently_are_refused(cli, posts):
    refused = cli("tag", *flags([MODEL, FIXTURES / "models-0.1" / "flow-exported"]), posts)
    assert (refused.status, refused.out, "flow-exported splits text" in refused.err) == (2, "", True)


@pytest.mark.parametrize("asked", [("--jobs", 2), ()])
def test_several_jobs_share_the_text_and_write_the_bytes_of_one(cli, posts, encoded, monkeypatch, asked):
    one, start = cli("tag", "--model", MODEL, posts, "--jobs", 1, "--to", "csv"), bulk.Jobs._start
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(bulk, "_WORDS_ALONE", 100)
    monkeypatch.setattr(bulk.Jobs, "_start", lambda jobs: (start(jobs), wait(jobs._loading)))
    alone = len(encoded)
    two = cli("tag", "--model", MODEL, posts, *asked, "--to", "csv")
    assert (two.status, two.out) == (0, one.out)
    assert len(encoded) - alone < alone


def test_a_short_text_starts_no_other_job_and_a_gpu_takes_none(cli, posts, monkeypatch):
    monkeypatch.setattr(bulk, "ProcessPoolExecutor", None)
    assert cli("tag", "--model", MODEL, posts).status == 0
    assert cli("tag", "--model", MODEL, posts, "--jobs", 2, "--device", "cuda").status == 2


def test_jobs_answer_a_waiting_pipe_and_end_when_the_command_is_killed():
    command = [sys.executable, "-m", "spanflow", "tag", "--model", MODEL, "--jobs", "2", "--format", "text"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(f"{LINES[0]}\n".encode())
        assert select.select([process.stdout], [], [], 120)[0]
        assert json.loads(process.stdout.readline())["text"] == LINES[0]
        jobs = psutil.Process(process.pid).children()
        process.kill()
        assert len(jobs) >= 2
        assert select.select([process.stdout], [], [], 60)[0]
        assert process.stdout.read() == b""  # the jobs held it open


@pytest.fixture
def interrupted(cli, posts, monkeypatch):
    """Runs the command until it is terminated in its eighth batch."""

    def run(*arguments):
        answers, calls = Tagging.answers, []

        def until_terminated(self, batch):
            calls.append(batch)
            if len(calls) == 8:
                os.kill(os.getpid(), signal.SIGTERM)
            return answers(self, batch)

        with monkeypatch.context() as patch:
            patch.setattr(Tagging, "answers", until_terminated)
            assert cli("tag", *arguments).status == 128 + signal.SIGTERM
        return sum(map(len, calls[:-1]))

    return run


@pytest.mark.parametrize("name", ["out.jsonl", "out.json", "out.csv", "out.html"])
def test_an_interrupted_command_goes_on_to_the_same_bytes(cli, posts, interrupted, encoded, name):
    arguments = "--model", MODEL, posts, "--out", name
    done = interrupted(*arguments)
    (journal,) = Path().glob(".*")
    assert not Path(name).exists()
    assert journal.read_bytes().isascii()
    assert b"\\u09" not in journal.read_bytes()
    encoded.clear()
    assert f"after the {done} texts" in cli("tag", *arguments).err
    resumed, windows = Path(name).read_bytes(), len(encoded)
    cli("tag", *arguments)
    assert (Path(name).read_bytes(), hidden_files()) == (resumed, [])
    assert 0 < windows < len(encoded) - windows


@pytest.mark.parametrize("change", ["text", "threshold", "model", "cut short", "damaged"])
def test_what_changed_since_the_interruption_is_tagged_anew(cli, posts, interrupted, change):
    arguments = ["--model", shutil.copytree(MODEL, "model"), posts]
    interrupted(*arguments, "--out", "out.jsonl")
    (journal,) = Path().glob(".*")
    if change == "text":
        posts.write_text(posts.read_text(encoding="utf-8").replace(LINES[3], LINES[30]), encoding="utf-8")
    elif change == "threshold":
        arguments += ["--min-score", 1]
    elif change == "model":
        Path("model/calibration.json").write_text('{"format": 1, "slope": 0.1}')
    else:
        journal.write_bytes(
            journal.read_bytes()[:-9] if change == "cut short" else journal.read_bytes().replace(b",0.", b",1.")
        )
    assert cli("tag", *arguments, "--out", "out.jsonl").status == 0
    assert Path("out.jsonl").read_text(encoding="utf-8") == cli("tag", *arguments).out


def test_a_killed_commands_draft_is_removed_and_a_running_ones_is_left_alone(cli, posts):
    command = [sys.executable, "-m", "spanflow", "tag", "--model", MODEL, "--out", "out.jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        while len(hidden_files()) < 2 and process.poll() is None:
            time.sleep(0.02)
        second = cli("tag", "--model", MODEL, posts, "--out", "out.jsonl")
        process.kill()
    assert (second.status, "another `spanflow tag`" in second.err) == (2, True)
    assert hidden_files() == [".journal", ".jsonl"]
    assert (cli("tag", "--model", MODEL, posts, "--out", "out.jsonl").status, hidden_files()) == (0, [])


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("in.txt", "{}", ["क " * 10_001, "राम \udcff ने", "राम\0ने"]),
        ("in.jsonl", '{{"text": "{}"}}', ['{"text": "cut', '{"text": "\\ud83d"}', '{"text": "राम", "by": "\udcff"}']),
    ],
)
def test_bad_rows_go_to_a_file_of_rejects_and_the_rest_is_tagged(cli, posts, name, good, bad):
    lines = [good.format(line) for line in LINES[:4]]
    text = "\n".join([lines[0], bad[0], lines[1], bad[1], lines[2], bad[2], lines[3]])
    Path(name).write_text(text, encoding="utf-8", errors="surrogateescape")
    outcome = cli("tag", "--model", MODEL, name, "--out", "done/out.jsonl")
    assert [each["text"] for each in records(Path("done/out.jsonl").read_text(encoding="utf-8"))] == LINES[:4]
    (said,) = outcome.err.splitlines()
    assert (outcome.status, said.startswith(f"{name}:2: "), "3 bad rows" in said) == (2, True, True)
    assert said.endswith("done/in.bad-rows.csv")
    with Path("done/in.bad-rows.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [(row["line"], bool(row["cause"])) for row in csv.DictReader(file)] == [(n, True) for n in "246"]
    skipping = cli("tag", "--model", MODEL, name, "--skip-bad-rows")
    assert (skipping.status, len(records(skipping.out)), Path("in.bad-rows.csv").is_file()) == (0, 4, True)

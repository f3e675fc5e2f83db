import csv
import io
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import spanflow
from tests.support.models import train_tiny_model

FIXTURES = Path(__file__).parents[1] / "fixtures"
TEXT = "आज राम ने फिर जा रहा है।\n\nवह <script> आज घर में\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_encoder):
    return train_tiny_model(tmp_path_factory.mktemp("model"), tiny_encoder)


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text.txt").write_text(TEXT, encoding="utf-8")
    return tmp_path / "text.txt"


@pytest.mark.parametrize("given", [TEXT, "\ufeff" + TEXT.replace("\n", "\r\n")])
def test_standard_input_becomes_a_record_for_each_line(cli, model, monkeypatch, given):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given.encode())))
    outcome = cli("tag", "--model", model)
    records = [json.loads(line) for line in outcome.out.splitlines()]
    assert (outcome.status, outcome.err) == (0, "")
    assert [record["text"] for record in records] == TEXT.splitlines()
    assert [span["text"] for span in records[0]["spans"]] == ["राम ने", "जा रहा है"]


@pytest.mark.parametrize(("to", "expected"), [("grouped", "आज राम__ने फिर"), ("conll", "राम\tB\nने\tI\n")])
@pytest.mark.parametrize("decoder", ["argmax", "viterbi"])
def test_formats_and_decoders(cli, model, text, to, expected, decoder):
    assert expected in cli("tag", "--model", model, text, "--to", to, "--decoder", decoder).out


def test_a_page_by_flag_or_by_extension_keeps_text_as_text(cli, model, text, tmp_path):
    page = cli("tag", "--model", model, text, "--to", "html").out
    assert cli("tag", "--model", model, text, "--out", tmp_path / "page.HTML").status == 0
    assert (tmp_path / "page.HTML").read_text(encoding="utf-8") == page
    assert "राम ने" in page
    assert "Tagged by" in page
    assert "<script> आज" not in page


def test_csv_is_a_shared_task_submission_row_for_row(cli, model, mirror):
    source = mirror / "indicwg" / "test.csv"
    with source.open(encoding="utf-8-sig", newline="") as file:
        given = [row["Input Sentence"] for row in csv.DictReader(file)]
    rows = list(csv.DictReader(io.StringIO(cli("tag", "--model", model, source, "--to", "csv").out.lstrip("\ufeff"))))
    assert [row["Input Sentence"] for row in rows] == given
    assert [row["Output Sentence"].replace("__", " ") for row in rows] == given


@pytest.mark.parametrize("to", ["jsonl", "html"])
def test_the_input_is_never_overwritten(cli, model, text, to):
    assert cli("tag", "--model", model, text, "--out", text, "--to", to).status == 2
    assert text.read_text(encoding="utf-8") == TEXT


def test_a_model_keeps_the_word_splitting_that_it_was_trained_with(cli, model, text):
    released = FIXTURES / "models-0.1"
    text.write_text("ब**वास :) ||\n", encoding="utf-8")
    earlier = ["ब", "**", "वास", ":", ")", "|", "|"]
    for folder, words in {
        released / "crf": earlier,
        released / "flow-exported": earlier,
        model: ["ब**वास", ":)", "||"],
    }.items():
        assert json.loads(cli("tag", "--model", folder, text).out)["words"] == words
        assert spanflow.Tagger.load(folder).tag("ब**वास :) ||")[0].words == words


def test_the_device_can_be_chosen(cli, model, text, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert "राम__ने" in cli("tag", "--model", model, text, "--device", "cpu", "--to", "grouped").out
    refused = cli("tag", "--model", model, text, "--device", "cuda")
    assert (refused.status, refused.out, "cuda" in refused.err.lower()) == (2, "", True)


def test_reading_flags(cli, model, text):
    text.write_text(TEXT, encoding="utf-16")
    refused = cli("tag", "--model", model, text)
    assert (refused.status, refused.err.startswith(f"{text}:1:")) == (2, True)
    assert "राम__ने" in cli("tag", "--model", model, text, "--encoding", "utf-16", "--to", "grouped").out


def test_what_is_no_model_or_no_file_is_named(cli, model, text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    for arguments, message in [
        (("--model", "nothing", text), "'nothing' is not a folder"),
        (("--model", "empty", text), "empty is not a spanflow model"),
        (("--model", model.parent, text), "is not a spanflow model"),
        (("--model", model, "absent.txt"), "absent.txt: can't be read"),
    ]:
        outcome = cli("tag", *arguments)
        assert (outcome.status, outcome.out) == (2, "")
        assert message in outcome.err


def test_a_cell_that_a_spreadsheet_destroyed_is_a_row_with_no_words(cli, model):
    inputs = Path(__file__).parents[1] / "corpus" / "inputs"
    (case,) = [
        json.loads(line) for line in (inputs / "expected.jsonl").read_bytes().splitlines() if b'"command"' in line
    ]
    outcome = cli("tag", "--model", model, inputs / case["file"])
    assert [{"words": json.loads(line)["words"]} for line in outcome.out.splitlines()] == case["sentences"]
    assert outcome.err.startswith(f"warning: {inputs / case['file']}:3: ")


@pytest.mark.parametrize(
    ("first", "line"), [("", "राम ने {}\r\n"), ("", '{{"text": "राम ने {}"}}\n\n'), ("id,text\n", "1,राम ने {}\n")]
)
def test_each_line_of_a_pipe_is_answered_before_the_next_comes(cli, model, monkeypatch, first, line):
    (reading, writing), answers, answered = os.pipe(), [], threading.Semaphore(0)

    class Output(io.StringIO):
        def write(self, text):
            answers.append(json.loads(text)["text"])
            answered.release()

    def converse():
        with os.fdopen(writing, "wb", buffering=0) as pipe:
            for number in range(6):
                pipe.write((first * (not number) + line.format(number)).encode())
                if not answered.acquire(timeout=30):
                    return

    with os.fdopen(reading) as stdin, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", stdin)
        patch.setattr(sys, "stdout", Output())
        threading.Thread(target=converse).start()
        assert cli("tag", "--model", model).status == 0
    assert answers == [f"राम ने {number}" for number in range(6)]


def test_a_terminated_command_leaves_no_draft(tmp_path):
    model = FIXTURES / "models-0.1" / "flow-exported"
    arguments = [sys.executable, "-m", "spanflow", "tag", "--model", model, "--out", tmp_path / "out.jsonl"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        while not any(tmp_path.iterdir()) and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
        assert (process.wait(), process.stderr.read()) == (128 + signal.SIGTERM, b"")
    assert not any(tmp_path.iterdir())

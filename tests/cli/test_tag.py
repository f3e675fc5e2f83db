import csv
import io
import json
import sys

import pytest

from tests.support.models import train_tiny_model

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

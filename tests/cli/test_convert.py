import json
from pathlib import Path

import pytest

from spanflow.cli.reading import _FLAGS
from spanflow.settings.reading import ReadOptions

ROOT = Path(__file__).parents[2]
INPUTS = ROOT / "tests" / "corpus" / "inputs"
CASES = [json.loads(line) for line in (INPUTS / "expected.jsonl").read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_each_input_gives_its_expected_reading(cli, case):
    outcome = cli("convert", INPUTS / case["file"], "-")
    if "error_line" in case:
        assert (outcome.status, outcome.out) == (2, "")
        assert outcome.err.startswith(f"{INPUTS / case['file']}:{case['error_line']}: ")
    else:
        records = map(json.loads, outcome.out.splitlines())
        assert [{"words": record["words"], "tags": record["tags"]} for record in records] == case["sentences"]


def test_flags_reach_the_reader_and_the_writer(cli, tmp_path):
    (tmp_path / "in").write_text("1 a\n2 b\n", encoding="utf-16")
    flags = "--format conll --encoding utf-16 --word-column 2 --tag-column 1 --tag-names O,B-X,I-X --relabel X=Y"
    outcome = cli("convert", tmp_path / "in", "-", *flags.split(), "--to", "conll", "--to-scheme", "bilou")
    assert outcome.out == "a\tB-Y\nb\tL-Y\n\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("- --encoding klingon", "--encoding: 'klingon'"),
        ("- --encoding hex", "--encoding: 'hex'"),
        ("- --word-column 0", "--word-column: should be"),
        ("- --delimiter ab", "--delimiter"),
        ("- --relabel X", "OLD=NEW"),
        ("- --to-scheme bioes", "only CoNLL"),
        ("out.pdf", "--to"),
    ],
)
def test_bad_flags_are_named(cli, arguments, cause):
    outcome = cli("convert", INPUTS / "bioes.conll", *arguments.split())
    assert outcome.status == 2
    assert cause in outcome.err


def test_unlabelled_text_converts_with_a_warning(cli, tmp_path):
    (tmp_path / "a.txt").write_text("चल हट।\n", encoding="utf-8")
    outcome = cli("convert", tmp_path / "a.txt", "-")
    assert json.loads(outcome.out)["words"] == ["चल", "हट", "।"]
    assert "every word is tagged O" in outcome.err


def test_what_a_format_loses_is_counted(cli):
    outcome = cli("convert", INPUTS / "bioes.conll", "-", "--to", "grouped")
    assert outcome.out == "नाक__में__दम है बिंदास\n"
    assert outcome.err.count("(1 case)") == 2


def test_every_option_has_a_flag_and_is_documented():
    page = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8")
    assert list(_FLAGS) == list(ReadOptions.model_fields)
    assert [key for key in _FLAGS if f"`{key}`" not in page] == []

import csv
import json
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from spanflow.cli.options import _FLAGS
from spanflow.corpus.record import parts_of
from spanflow.settings.reading import ReadOptions

ROOT = Path(__file__).parents[2]
INPUTS = ROOT / "tests" / "corpus" / "inputs"
CASES = [json.loads(line) for line in (INPUTS / "expected.jsonl").read_text(encoding="utf-8").splitlines()]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("case", [case for case in CASES if "command" not in case], ids=lambda case: case["file"])
def test_each_input_gives_its_expected_reading(cli, case):
    outcome = cli("convert", INPUTS / case["file"], "-")
    if "error_line" in case:
        assert (outcome.status, outcome.out) == (2, "")
        assert outcome.err.startswith(f"{INPUTS / case['file']}:{case['error_line']}: ")
        assert all(f"\n{INPUTS / case['file']}:{line}: " in outcome.err for line in case.get("also_lines", ()))
    else:
        for record, expected in zip(map(json.loads, outcome.out.splitlines()), case["sentences"], strict=True):
            phrases = (
                [span["label"], " ... ".join(record["text"][start:end] for start, end in parts_of(span))]
                for span in record["spans"]
            )
            record["phrases"] = sorted(phrases)
            assert {key: record[key] for key in expected} == expected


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


def test_every_option_has_a_flag():
    assert list(_FLAGS) == list(ReadOptions.model_fields)


def test_200_bad_rows_among_3000_are_fixed_or_passed_in_one_round(cli):
    rows = [[f"={n} ने नाक में दम कर दिया", "नाक में दम"] for n in range(3000)]
    for n in range(0, 3000, 15):
        rows[n][1] = "नाक में दम करना" if n % 2 else "नाक मे दम"

    def convert(*flags):
        with Path("idioms.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["sentence", "phrase"], *rows])
        return cli("convert", "idioms.csv", "-", *flags)

    refused = convert()
    assert (refused.status, refused.out, refused.err.count("idioms.csv:")) == (2, "", 20)
    assert "200 bad rows (phrase not in its sentence: 100, phrase in dictionary form: 100)" in refused.err
    assert "idioms.bad-rows.csv" in refused.err
    sheet = Path("idioms.bad-rows.csv")
    listed = list(csv.DictReader(sheet.read_text(encoding="utf-8-sig").splitlines()))
    assert [int(row["line"]) for row in listed] == list(range(2, 3002, 15))
    assert listed[0]["sentence"] == "'=0 ने नाक में दम कर दिया"

    sheet.unlink()
    passed = convert("--skip-bad-rows")
    assert (passed.status, len(passed.out.splitlines()), sheet.exists()) == (0, 2800, True)
    assert "200 bad rows" in passed.err

    for row in listed:
        rows[int(row["line"]) - 2][1] = row["nearest match"]
    found = [json.loads(line)["spans"][0]["text"] for line in convert().out.splitlines()]
    assert (len(found), set(found)) == (3000, {"नाक में दम", "नाक में दम कर दिया"})


def test_inflected_matches_are_listed(cli):
    outcome = cli("convert", INPUTS / "many-bad-phrases.csv", "-", "--inflected-verbs", "--skip-bad-rows")
    assert ":3: 'नाक में दम करना' matches 'नाक में दम कर दिया'" in outcome.err
    assert ":5: 'कान भरना' matches 'कान भर दिए'" in outcome.err


def test_an_input_behind_a_redirection_is_never_overwritten(cli, monkeypatch):
    Path("a.conll").write_text("a\tB\n")
    with Path("a.conll").open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        assert "also an input" in cli("convert", "-", "a.conll").err
    with Path("a.conll").open("a") as appended, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", appended)
        assert cli("convert", "a.conll", "-").status == 2
    assert Path("a.conll").read_text() == "a\tB\n"


@pytest.mark.parametrize(("name", "sentences"), [("out.jsonl", 300), ("out.xlsx", 300), ("out.xlsx", 1), ("-", 300)])
def test_a_full_disk_is_one_message_that_names_the_file(tmp_path_factory, name, sentences):
    Path("a.conll").write_text("a\tB-X\n\n" * sentences)
    with (tmp_path_factory.mktemp("printed") / "out").open("w") as printed:
        outcome = subprocess.run(
            [sys.executable, "-B", "-m", "spanflow", "convert", "a.conll", name],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
            stdout=printed,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert (outcome.returncode, outcome.stderr) == (1, f"{name.replace('-', '<stdout>')}: File too large\n")
    assert [path.name for path in Path().iterdir()] == ["a.conll"]

"""spanflow replaces only what it wrote and nobody has changed since."""

from pathlib import Path

import pytest

import spanflow
from spanflow.corpus.reading import read_corpus
from spanflow.errors import InputError
from spanflow.receipts import replacing, replacing_in

MODEL = Path(__file__).parent / "fixtures" / "models-0.1" / "flow-exported"


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("text,phrase\nचल हट यार,चल हट\n", encoding="utf-8")


@pytest.mark.parametrize(
    "command",
    [
        ["convert", "in.csv", "out.jsonl"],
        ["tag", "--model", MODEL, "in.csv", "--out", "out.jsonl"],
        ["tag", "--model", MODEL, "in.csv", "--out", "out.jsonl", "--to", "masked"],
        ["suggest", "--model", MODEL, "in.csv", "--count", 1, "--out", "out.jsonl"],
    ],
    ids=["convert", "tag", "masked", "suggest"],
)
def test_a_command_replaces_its_own_output_and_other_files_only_by_force(cli, command):
    (out := Path("out.jsonl")).touch()
    assert (cli(*command).status, cli(*command).status) == (0, 0)
    written = out.read_bytes()
    out.write_bytes(written + b"\n")
    refused = cli(*command)
    assert (refused.status, "--force" in refused.err, out.read_bytes()) == (2, True, written + b"\n")
    assert (cli(*command, "--force").status, out.read_bytes()) == (0, written)


def test_python_follows_the_same_rule():
    Path("out.conll").write_text("mine")
    with pytest.raises(InputError, match="force=True"):
        spanflow.write("in.csv", "out.conll")
    spanflow.write("in.csv", "out.conll", force=True)
    assert spanflow.write("in.csv", "out.conll").read_text("utf-8").startswith("चल\tB-SPAN")


def test_a_file_that_is_saved_during_the_writing_is_kept():
    def write():
        with replacing(Path("out")) as draft:
            draft.write_text("new")
            Path("out").write_text("mine")

    with pytest.raises(InputError, match="--force"):
        write()
    assert Path("out").read_text() == "mine"


def test_notes_in_a_list_of_bad_rows_are_kept(cli):
    Path("bad.csv").write_text("text,phrase\n=a,b\nc,d\n")
    for _ in range(2):
        assert "listed in bad.bad-rows.csv" in cli("convert", "bad.csv", "-").err
    Path("bad.bad-rows.csv").write_text("notes")
    assert "listed in bad-2.bad-rows.csv" in cli("convert", "bad.csv", "-").err
    assert Path("bad.bad-rows.csv").read_text() == "notes"
    assert "'=a" in Path("bad-2.bad-rows.csv").read_text()
    assert [each.text for each in read_corpus("bad-2.bad-rows.csv", role="text").sentences] == ["=a", "c"]


def test_a_receipt_never_removes_a_file_outside_its_folder():
    def write(*names):
        with replacing_in(Path("folder")) as draft:
            for name in names:
                (draft / name).write_text("same")

    write("a", "b")
    Path("a").write_text("same")
    receipt = Path("folder/.sha256sums")
    receipt.write_text(receipt.read_text().replace("  a", "  ../a"))
    write()
    assert (Path("a").exists(), sorted(path.name for path in Path("folder").iterdir())) == (True, [".sha256sums", "a"])

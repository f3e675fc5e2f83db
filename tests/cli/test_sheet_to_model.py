"""What the readers leave out, or read beside a file, has to reach a workspace's stages."""

import csv
import shutil
from pathlib import Path

import pytest

from spanflow.corpus.store import load_sentences
from spanflow.pipeline.run import PipelineRun
from spanflow.quality.findings import load_findings, skipped_rows
from spanflow.workspace.layout import Workspace
from tests.support.corpora import INPUTS
from tests.support.models import toy_splits
from tests.support.workspaces import TOY_SETTINGS, edit_params, run_in_process


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stages_of(workspace, *kinds):
    return [stage for stage in PipelineRun.plan(workspace, (), ()).stages if not kinds or stage.kind in kinds]


@pytest.mark.slow
def test_skipped_rows_are_counted_in_the_findings_the_report_and_the_card(cli, tiny_encoder):
    rows = [[each.text, " / ".join(map(each.phrase, each.spans))] for each in toy_splits("slang")["train"]]
    with Path("idioms.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["वाक्य", "मुहावरा"], *rows, *([f"कुछ {n}", "और"] for n in range(7))])
    init = ("init", "new", "--train", "idioms.csv", "--encoder", tiny_encoder)
    assert (cli(*init).status, Path("new").exists(), Path("idioms.bad-rows.csv").exists()) == (2, False, True)
    assert cli(*init, "--skip-bad-rows").status == 0

    workspace = Workspace(Path("new").resolve())
    edit_params(workspace, TOY_SETTINGS)
    shutil.copy("idioms.bad-rows.csv", "new/sources/mine/train")  # where `check` leaves it if it is run there
    run_in_process(workspace, stages_of(workspace))
    assert skipped_rows(load_findings(workspace.data("mine").findings)) == 7
    assert len(Path("new/idioms.bad-rows.csv").read_text(encoding="utf-8").splitlines()) == 1 + 7
    assert "bad rows left out: 7" in Path("new/report/index.html").read_text(encoding="utf-8")
    cards = [path.read_text(encoding="utf-8") for path in workspace.state.rglob("*.md")]
    assert any("left out: 7." in card for card in cards)


@pytest.mark.slow
def test_brats_text_comes_along_with_its_spans(cli, tiny_encoder):
    for split in ("train", "dev", "test"):
        for extension in ("ann", "txt"):
            shutil.copyfile(INPUTS / f"brat.{extension}", f"{split}.{extension}")
    flags = [part for split in ("train", "dev", "test") for part in (f"--{split}", f"{split}.ann")]
    assert cli("init", "new", *flags, "--encoder", tiny_encoder).status == 0
    workspace = Workspace(Path("new").resolve())
    edit_params(workspace, {"datasets.mine.dev": "sources/mine/dev/dev.ann"})
    run_in_process(workspace, stages_of(workspace, "plan", "ingest"))
    for split in ("train", "dev"):
        (sentence,) = load_sentences(workspace.data("mine").corpus(split))
        assert list(map(sentence.phrase, sentence.spans)) == ["बकवास"]
    assert Path("new/sources/mine/dev/dev.txt.dvc").is_file()

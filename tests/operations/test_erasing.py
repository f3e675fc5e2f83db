"""`spanflow erase` in a workspace that has been run, committed and pushed."""

import base64
import io
import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import openpyxl
import pytest
from dvc.repo import Repo
from openpyxl.chart import BarChart

import spanflow
from spanflow.corpus.sentence import Span
from spanflow.corpus.words import sentence_from_text
from spanflow.corpus.writing import write_corpus
from spanflow.errors import ServiceError
from spanflow.settings.operations import Operations
from spanflow.storage import s3
from spanflow.sweeps.cluster import sweeps_prefix
from spanflow.tagger.encoder.cached import states_folder
from spanflow.training.prepare import cached_states_of
from spanflow.workspace.experiments import Outcome, load_splits
from spanflow.workspace.layout import Workspace
from tests.support.models import toy_splits
from tests.support.workspaces import FROZEN, commit_all, edit_params, make_workspace, run_stages

NAME = "ज़ुबैदा"
POST = sentence_from_text(f"{NAME} ने कल फिर मोहन को चूना लगाया", None).with_spans([Span((6, 7), "INF")])


def files_with_the_name(*folders):
    def holds(data):
        if zipfile.is_zipfile(io.BytesIO(data)):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                return any(holds(archive.read(member)) for member in archive.namelist())
        return NAME.encode() in data or json.dumps(NAME).strip('"').encode() in data

    return [path for folder in folders for path in folder.rglob("*") if path.is_file() and holds(path.read_bytes())]


@pytest.mark.slow
def test_an_erased_post_is_in_no_file_and_never_comes_back(tmp_path, tiny_encoder, cli, monkeypatch):
    monkeypatch.setenv("SPANFLOW_CACHE", str(tmp_path / "cache"))
    splits, remote, outside = toy_splits("slang", train=40), tmp_path / "remote", tmp_path / "outside.xlsx"
    workspace = make_workspace(tmp_path / "work", tiny_encoder, splits=splits | {"train": [POST, *splits["train"]]})
    monkeypatch.chdir(workspace.root)
    retweet = sentence_from_text(f"RT @a: {POST.text} 😂", None)
    write_corpus([retweet, *toy_splits("slang", train=4, seed=9)["train"]], outside)
    more = {"datasets.mine.train": ["sources/train.conll", str(outside)], "recipes.default.training.epochs": 1}
    edit_params(workspace, FROZEN | more)
    run_stages(workspace)
    with Repo() as repo, repo.config.edit() as config:
        config["remote"] = {"team": {"url": str(remote)}, "unplugged": {"url": str(tmp_path / "no-such-disk")}}
    commit_all(workspace.root)
    with Repo() as repo:
        repo.push(remote="team")
    spanflow.add("mine", [POST.with_spans([]).with_provenance(id="t42")])
    shutil.copy(outside, "posts.xlsx")
    before, states = load_splits(workspace.data("mine")), cached_states_of([POST], [workspace.data("mine").prepared])
    (failure := workspace.state / "prefect/storage/c0bd").parent.mkdir(parents=True)
    failure.write_bytes(base64.b64encode(POST.text.encode()))
    held = files_with_the_name(workspace.root, remote)

    monkeypatch.setattr("sys.stdin", io.StringIO())
    refused = cli("erase", "mine", "--id", "t42")
    assert (refused.status, files_with_the_name(workspace.root, remote)) == (1, held)
    assert "sources/train.conll" in refused.out
    result = spanflow.erase("mine", id="t42", yes=True)
    assert files_with_the_name(workspace.root, remote) == []
    assert (result.sentences, result.versions) == (2, ["mine version 1"])
    assert result.left.keys() == {str(outside), "the DVC remote unplugged"}
    assert not failure.exists()
    assert states
    assert {*states}.isdisjoint(states_folder().rglob("*"))
    assert spanflow.add("mine", [POST, retweet]).left_out == {"erased": 2}

    run_stages(workspace)
    after = {split: [each for each in own if NAME not in each.words] for split, own in before.items()}
    assert load_splits(workspace.data("mine")) == after
    assert Outcome.load(workspace, "mine").version == 2
    assert files_with_the_name(workspace.root) == []

    Path("posts.xlsx").unlink()
    commit_all(workspace.root)
    subprocess.run(["git", "checkout", "--quiet", "HEAD~"], check=True)
    Path("sources/train.conll").unlink()
    with Repo() as repo:
        repo.checkout(["sources/train.conll.dvc"])
    run_stages(workspace, until="ingest")
    assert load_splits(workspace.data("mine")) == after
    assert files_with_the_name(workspace.root) == []


def test_the_plan_names_a_workbooks_charts_and_the_exchange_loses_only_our_inputs(tmp_path, monkeypatch):
    def listed(prefix):
        if is_down:
            raise ServiceError("down")
        return [s3.S3Object(uri, "", 0) for uri in sorted(bucket) if uri.startswith(f"{prefix}/")]

    workspace, operations = make_workspace(tmp_path, "xlm-r"), Operations(exchange="s3://bucket/exchange")
    edit_params(workspace, {"operations.exchange": operations.exchange})
    ours, theirs = (f"{sweeps_prefix(each, operations)}/inputs/a.zip" for each in (workspace, Workspace(Path("other"))))
    bucket, is_down, plans = {ours, theirs}, True, []
    monkeypatch.setattr(s3, "objects_under", listed)
    monkeypatch.setattr(s3, "delete", bucket.remove)
    book = openpyxl.Workbook()
    book.active.append([POST.text])
    book.save(tmp_path / "plain.xlsx")
    book.active.add_chart(BarChart())
    book.save(tmp_path / "chart.xlsx")

    result = spanflow.erase("mine", text=POST.text, workspace=tmp_path, yes=lambda plan: not plans.append(plan))
    assert "  plain.xlsx\nThese may lose charts" in plans[0]
    assert "yourself:\n  chart.xlsx\nTo clear:" in plans[0]
    assert result.left.keys() == {"the exchange", "a cluster's workers"}
    is_down = False
    result = spanflow.erase("mine", text=POST.text, workspace=tmp_path, yes=True)
    assert (bucket, [*result.left]) == ({theirs}, ["a cluster's workers"])

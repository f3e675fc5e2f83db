import json
from pathlib import Path

import pytest
from anyascii import anyascii

from spanflow.errors import InputError, ServiceError, UnavailableError
from spanflow.operations.batch import Batch, BatchSummary
from spanflow.settings.operations import TagDeployment
from spanflow.storage.locations import Folder, location_at
from spanflow.workspace.layout import Workspace
from tests.support.models import toy_splits, train_tiny_model

pytest_plugins = ["tests.support.stack"]

ONE, OTHER = "राम ने किताब को पढ़ रहा है ।", "सीता घर से आ रहा है ।"


class Desk:
    """An inbox and an outbox, and the firings of a deployment between them."""

    def __init__(self, root, base, model):
        self.root, self.model, self.loads = root, model, 0
        self.settings = {"model": "mine", "source": f"{base}inbox", "target": f"{base}tagged/"}
        self.inbox, self.outbox = (location_at(self.settings[key], root) for key in ("source", "target"))

    def drop(self, name, text, encoding="utf-8"):
        (self.root / "draft").write_text(text, encoding=encoding)
        self.inbox.put(self.root / "draft", name)

    def output(self, name):
        self.outbox.get(name, self.root / "copy")
        return (self.root / "copy").read_text()

    def outputs(self):
        return [name for name in self.outbox.files() if not name.startswith(".")]

    def fire(self, **settings):
        self.batch = batch = Batch(Workspace(self.root), TagDeployment(**self.settings, **settings), self._find)
        for name, fingerprint in batch.new_files().items():
            try:
                batch.tag(name, fingerprint)
            except InputError as error:
                batch.fail(name, error)
        return batch.summary

    def _find(self, name):
        self.loads += 1
        return self.model


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_encoder):
    return train_tiny_model(tmp_path_factory.mktemp("model"), tiny_encoder)


@pytest.fixture(params=["folder", pytest.param("prefix", marks=pytest.mark.slow)])
def desk(request, tmp_path, model):
    return Desk(tmp_path, "" if request.param == "folder" else f"{request.getfixturevalue('s3_prefix')}/", model)


def test_each_file_is_tagged_once(desk):
    desk.drop("a.txt", f"{ONE}\n{OTHER}\n")
    desk.drop("नया/a.txt", ONE)
    assert desk.fire().tagged == ["a.txt", "नया/a.txt"]
    records = [json.loads(line) for line in desk.output("a.txt.jsonl").splitlines()]
    assert [(record["text"], record["spans"][0]["text"]) for record in records] == [(ONE, "राम ने"), (OTHER, "घर से")]

    desk.outbox.remove("a.txt.jsonl")  # its reader took it away
    desk.drop("नया/a.txt", ONE)  # its writer sent it twice
    assert (desk.fire(), desk.loads) == (BatchSummary(), 1)
    desk.drop("b.txt", ONE)
    assert desk.fire().tagged == ["b.txt"]


def test_a_table_keeps_its_columns_and_an_earlier_model_its_word_rules(tmp_path):
    desk = Desk(tmp_path, "", Path(__file__).parents[1] / "fixtures" / "models-0.1" / "flow-exported")
    desk.drop("a.csv", "id,text\n007,\n008,ब**वास\n")
    desk.fire()
    records = map(json.loads, desk.output("a.csv.jsonl").splitlines())
    assert [(record["id"], record["words"]) for record in records] == [("007", []), ("008", ["ब", "**", "वास"])]


def test_the_output_follows_a_file_that_changes_and_changes_back(desk):
    for text in (ONE, OTHER, ONE):
        desk.drop("a.txt", text)
        assert desk.fire().tagged == ["a.txt"]
        assert json.loads(desk.output("a.txt.jsonl"))["text"] == text


def test_a_bad_file_is_reported_once_and_tagged_when_mended(desk):
    desk.drop("a.jsonl", '{"text": "घर"}\n', encoding="utf-16")
    desk.drop("b.txt", ONE)
    first = desk.fire()
    assert desk.outputs() == ["b.txt.jsonl"]
    with pytest.raises(InputError, match=r"1 failed and 1 tagged.*inbox/a\.jsonl:1: "):
        first.raise_if_failed()
    assert desk.fire() == BatchSummary(refused_before=["a.jsonl"])
    desk.drop("a.jsonl", '{"text": "घर"}\n')
    assert desk.fire() == BatchSummary(tagged=["a.jsonl"])


def test_a_bad_row_is_listed_and_stops_no_other(desk):
    desk.drop("a.txt", "one\ncafé\nthree\n", encoding="cp1252")
    with pytest.raises(InputError, match=r"inbox/a\.txt:2: .* without 1 bad row"):
        desk.fire().raise_if_failed()
    assert [json.loads(line)["text"] for line in desk.output("a.txt.jsonl").splitlines()] == ["one", "three"]
    [sheet] = (name for name in desk.outbox.files() if name.startswith(".bad-rows/"))
    assert "a.txt,2,broken character" in desk.output(sheet)
    assert desk.fire() == BatchSummary()
    assert desk.fire(read={"skip_bad_rows": True}) == BatchSummary(tagged=["a.txt"])
    assert desk.fire(read={"encoding": "cp1252"}) == BatchSummary(tagged=["a.txt"])
    assert len(desk.output("a.txt.jsonl").splitlines()) == 3


def test_a_second_workspace_gets_a_target_only_by_taking_it_over(tmp_path, model):
    first, second = Desk(tmp_path, "", model), Desk(tmp_path / "second", "", model)
    second.root.mkdir()
    second.settings["target"] = first.outbox.address()
    first.drop("a.txt", ONE)
    second.drop("a.txt", OTHER)
    first.fire()
    with pytest.raises(InputError, match=r"is the target of the workspace .* delete .*/\.receipts/workspace"):
        second.fire()
    assert json.loads(first.output("a.txt.jsonl"))["text"] == ONE
    first.outbox.remove(".receipts/workspace")
    assert second.fire().tagged == ["a.txt"]


def test_other_reading_options_give_a_refused_file_another_try(desk):
    desk.drop("a.txt", "café noir", encoding="cp1252")
    assert list(desk.fire().failed) == ["a.txt"]
    assert desk.fire(read={"encoding": "cp1252"}, to="grouped").tagged == ["a.txt"]
    assert desk.output("a.txt.txt").startswith("café")


def test_hidden_and_unfinished_files_wait(desk):
    for name in (".DS_Store", "~$book.xlsx", "a.txt.part", ".git/config"):
        desk.drop(name, ONE)
    assert (desk.fire(), desk.loads) == (BatchSummary(), 0)


def test_a_file_whose_output_could_not_be_stored_is_still_new(tmp_path, model, monkeypatch):
    def fail(*_):
        raise ServiceError("down")

    desk = Desk(tmp_path, "", model)
    desk.drop("first.txt", ONE)
    desk.fire()
    desk.drop("a.txt", ONE)
    with monkeypatch.context() as outage:
        outage.setattr(Folder, "put", fail)
        with pytest.raises(ServiceError):
            desk.fire()
    assert desk.fire().tagged == ["a.txt"]


def test_a_missing_source_folder_is_named(tmp_path):
    with pytest.raises(UnavailableError, match="inbox: there is no such folder"):
        Desk(tmp_path, "", Path()).fire()


def test_names_stay_text_in_the_summary():
    markdown = BatchSummary(tagged=["a\n\n<img src=x> [b](c)"]).as_markdown()
    assert [line for line in markdown.splitlines() if "img" in line] == ["    a  <img src=x> [b](c)"]


def drifted_batch(desk):
    """Each file alone is too small to show anything."""
    for number, sentence in enumerate(toy_splits()["test"][:8]):
        desk.drop(f"{number}.txt", anyascii(sentence.text))
    desk.drop("bad.jsonl", '{"text": "never tagged"}\n', encoding="utf-16")
    desk.fire()
    return desk.batch


def test_drift_is_judged_over_all_the_tagged_files(tmp_path, model):
    desk = Desk(tmp_path, "", model)
    batch = drifted_batch(desk)
    batch.check_drift(1000)
    assert (batch.summary.drift.texts, batch.drift_event()) == (8, None)
    batch.check_drift(1)
    assert batch.drift_event()["signals"]["script"]["new"] == 1
    assert "Drifted: unknown words, words in another script" in batch.summary.as_markdown()
    [report] = (name for name in desk.outbox.files() if name.startswith(".drift/"))
    word = json.loads(desk.output(report))["rising_words"][0]
    assert word["examples"][0]["file"].startswith(desk.inbox.address())
    assert word["examples"][0]["text"] not in json.dumps(batch.drift_event())


def test_an_output_that_is_someones_work_is_replaced_only_by_force(desk):
    desk.drop("a.txt", ONE)
    desk.fire()
    for name in ("a.txt", "b.txt"):
        (desk.root / "draft").write_text("corrected")
        desk.outbox.put(desk.root / "draft", f"{name}.jsonl")
        desk.drop(name, OTHER)
    assert ["force: true" in message for message in desk.fire().failed.values()] == [True, True]
    assert desk.output("a.txt.jsonl") == desk.output("b.txt.jsonl") == "corrected"
    assert desk.fire(force=True).tagged == ["a.txt", "b.txt"]

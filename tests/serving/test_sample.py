import json
import shutil
import time

import pytest

from spanflow.corpus.reading import stream_corpus
from spanflow.errors import InputError
from spanflow.serving.app import build_app
from spanflow.serving.champion_watcher import Follower
from spanflow.serving.sample import TextSample
from tests.support.serving import MODEL, running


def texts_in(path):
    return [sentence.text for sentence in stream_corpus(path, role="text")]


@pytest.mark.slow
def test_only_texts_that_were_tagged_are_kept(tmp_path):
    sample = TextSample(tmp_path / "sample.jsonl", 9)
    with sample.saving(), running(build_app(Follower(str(MODEL), None), sample=sample)) as client:
        client.post("/tag", json={"texts": ["एक"], "ids": ["private"]})
        client.post("/tag", json={"texts": ["refused"], "ids": []})
        client.post("/invocations", json={"inputs": ["दो"]})
    assert (texts_in(sample.path), "private" in sample.path.read_text()) == (["एक", "दो"], False)


def test_the_latest_distinct_texts_are_kept_privately_across_restarts(tmp_path, monkeypatch):
    path = tmp_path / "new" / "sample.jsonl"
    for texts in (["एक", "दो\nपंक्ति\u2028", " ", "तीन"], ["एक", "=चार"]):
        with (sample := TextSample(path, 3)).saving():
            sample.add(texts)
    assert texts_in(path) == ["तीन", "एक", "=चार"]
    assert path.stat().st_mode & 0o077 == 0
    monkeypatch.setattr("spanflow.serving.sample.MOST_CHARACTERS", 10)
    with (sample := TextSample(path, 3)).saving():
        sample.add(["एक", "a" * 7])
    assert texts_in(path) == ["एक", "a" * 7]


@pytest.mark.parametrize(("name", "cause"), [("posts.jsonl", ":1: this is not a sample"), ("posts.csv", r"\.jsonl")])
def test_another_file_is_left_alone(tmp_path, name, cause):
    (tmp_path / name).write_text(mine := json.dumps({"text": "मेरा"}))
    with pytest.raises(InputError, match=cause):
        TextSample(tmp_path / name, 3)
    assert (tmp_path / name).read_text() == mine


def test_a_failed_save_is_tried_again_while_serving(tmp_path, monkeypatch, log):
    def wait_for(done):
        deadline = time.monotonic() + 30
        while not done():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    monkeypatch.setattr("spanflow.serving.sample.SECONDS_BETWEEN_SAVES", 0.01)
    folder = tmp_path / "folder"
    with (sample := TextSample(folder / "sample.jsonl", 3)).saving():
        shutil.rmtree(folder)
        folder.touch()
        sample.add(["निजी"])
        wait_for(lambda: "could not be written" in log.text)
        folder.unlink()
        wait_for(sample.path.exists)
    assert (texts_in(sample.path), "निजी" in log.text) == (["निजी"], False)


def test_a_text_that_was_erased_from_the_file_is_not_written_again(tmp_path):
    with (sample := TextSample(path := tmp_path / "sample.jsonl", 3)).saving():
        sample.add(["एक", "दो"])
    with sample.saving():
        path.write_text(path.read_text().splitlines(keepends=True)[1])
        sample.add(["तीन"])
    assert texts_in(path) == ["दो", "तीन"]

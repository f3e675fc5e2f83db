import shutil
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from types import SimpleNamespace

import pytest

from spanflow.errors import SpanflowError
from spanflow.registry.embedded_store import EmbeddedStore
from spanflow.registry.models import DamagedModelError, resolve_model
from spanflow.registry.promotion import rollback
from spanflow.serving import champion_watcher
from spanflow.serving.app import build_app
from spanflow.serving.champion_watcher import Follower, Followers
from spanflow.tagger.encoder.exported import OnnxEncoder
from spanflow.tagger.folder import HEAD_WEIGHTS
from spanflow.tagger.tagger import Tagger
from tests.support.serving import MODEL, TEXT, running, scaled

pytestmark = pytest.mark.slow


def folder_of(workspace, version):
    return resolve_model(f"models:/toy/{version}", workspace.state)


def test_a_promotion_and_a_rollback_under_load_fail_no_request(workspace, make_champion, monkeypatch):
    monkeypatch.setattr(champion_watcher, "POLL_SECONDS", 0.05)
    released = threading.Semaphore(0)
    monkeypatch.setattr(champion_watcher, "release_memory", released.release)
    texts = [f"{TEXT} {number}" for number in range(8)]
    expected = {version: Tagger.load(folder_of(workspace, version)).tag(texts) for version in (1, 2)}
    assert all(first != second for first, second in zip(*expected.values(), strict=True))
    follower, done, seen = Follower("toy", workspace), threading.Event(), [[] for _ in texts]
    first_loaded = weakref.ref(follower.current.tagger)

    def keep_asking(number):
        while not done.wait(0.1):
            answer = client.post("/tag", json={"texts": [texts[number]]}).raise_for_status().json()
            assert answer["records"] == [expected[answer["version"]][number]]
            seen[number].append(answer["version"])

    def until_all_get(version):
        deadline = time.monotonic() + 60
        while not all(each[-1:] == [version] for each in seen) and not any(each.done() for each in clients):
            assert time.monotonic() < deadline
            time.sleep(0.02)

    with follower.following(), running(build_app(follower)) as client, ThreadPoolExecutor(len(texts)) as pool:
        clients = [pool.submit(keep_asking, number) for number in range(len(texts))]
        try:
            until_all_get(1)
            make_champion(2)
            until_all_get(2)
            assert released.acquire(timeout=60)
            rollback(workspace.state, "toy")
            until_all_get(1)
        finally:
            done.set()
        for each in clients:
            each.result()
    assert all([version for version, _ in groupby(each)] == [1, 2, 1] for each in seen)
    assert first_loaded() is None


def test_a_broken_champion_is_not_served_until_it_is_restored(workspace, make_champion, monkeypatch, log):
    follower, weights = Follower("toy", workspace), folder_of(workspace, 2) / HEAD_WEIGHTS
    make_champion(2)
    whole = weights.rename(workspace.root / "whole")
    shutil.copy(MODEL / HEAD_WEIGHTS, weights)  # these would load and tag, but they are another version's
    with pytest.raises(DamagedModelError):
        Follower("toy", workspace)
    follower.refresh()
    follower.refresh()
    assert log.text.count("are not the ones that were registered") == log.text.count("Still serving") == 1
    with running(build_app(follower)) as client:
        assert client.get("/health").json() == {
            "model": "toy",
            "version": 1,
            "exported": True,
            "problem": "toy version 2 can't be loaded",
        }
        assert "spanflow_stale 1.0" in client.get("/metrics").text
        assert client.post("/tag", json={"texts": [TEXT]}).json()["version"] == 1
        assert client.post("/tag", json={"texts": [TEXT], "challenger": True}).status_code == 503

    whole.replace(weights)
    later = time.monotonic() + champion_watcher.RETRY_SECONDS
    monkeypatch.setattr(champion_watcher, "time", SimpleNamespace(monotonic=lambda: later))
    follower.refresh()
    assert (follower.current.version, follower.problem) == (2, None)


def test_the_version_is_kept_while_the_registry_is_missing_or_damaged(workspace, make_champion, log):
    follower, database = Follower("toy", workspace), EmbeddedStore.chosen(workspace.state).database
    make_champion(2)
    away = database.rename(workspace.root / "away")
    follower.refresh()
    database.write_bytes(b"no database" * 100)
    follower.refresh()
    assert (follower.current.version, follower.problem) == (1, "the registry does not say which version to serve")
    assert log.text.count("Still serving toy version 1") == 1
    away.replace(database)
    follower.refresh()
    assert (follower.current.version, follower.problem) == (2, None)


def test_a_numbered_version_stays_and_a_loaded_challenger_is_reused(workspace, make_champion):
    pinned, follower = Follower("models:/toy/1", workspace), Follower("models:/toy@champion", workspace)
    challenger = follower.challenger()
    make_champion(2)
    pinned.refresh()
    follower.refresh()
    assert (pinned.current.version, pinned.pinned, follower.pinned) == (1, True, False)
    assert follower.current is challenger


def test_a_folder_is_known_by_its_content(tmp_path):
    same, other = shutil.copytree(MODEL, tmp_path / "same"), scaled(tmp_path / "other", 1.2)
    versions = [Follower(str(folder), None).current.version for folder in (MODEL, same, other)]
    assert versions[0] == versions[1] != versions[2]


def test_a_model_whose_scores_are_not_numbers_is_not_served(tmp_path):
    with pytest.raises(SpanflowError, match="not numbers"):
        Follower(str(scaled(tmp_path / "model", float("nan"))), None)


def test_several_models_each_follow_their_own_champion_and_keep_their_own_threshold(workspace, make_champion):
    strict = scaled(workspace.root / "strict", 1.1)
    shutil.copy(MODEL.parent.parent / "calibration-format-1/calibration.json", strict)
    followers = Followers(["toy", str(strict)], workspace, "cpu")

    def check(version):
        answer = client.post("/tag", json={"texts": [TEXT]}).raise_for_status().json()
        folders = {"toy": folder_of(workspace, version), str(strict): strict}
        alone = [span | {"model": name} for name in folders for span in Tagger(folders[name]).tag(TEXT)[0].spans]
        assert sorted(answer["records"][0]["spans"], key=str) == sorted(alone, key=str)
        assert answer["version"].startswith(f"{version}+")
        return alone

    with running(build_app(followers)) as client:
        every = client.post("/tag", json={"texts": [TEXT], "threshold": 0}).json()["records"][0]["spans"]
        assert len(check(1)) < len(every)
        make_champion(2)
        followers._followers["toy"].refresh()
        check(2)
        assert client.post("/tag", json={"texts": [TEXT], "challenger": True}).status_code == 404
        assert client.get("/health").json()["model"] == "toy+strict"
        assert client.get("/page/state").json()["thresholds"] == {"toy": 0, str(strict): 0.72}


def test_served_models_on_one_frozen_encoder_share_a_pass(tmp_path, monkeypatch):
    frozen, windows, states = MODEL.parent.parent / "models-format-2/frozen-exported", [], OnnxEncoder.states
    followers = Followers([str(shutil.copytree(frozen, tmp_path / name)) for name in "ab"], None, "cpu")
    monkeypatch.setattr(OnnxEncoder, "states", lambda self, own: windows.extend(own) or states(self, own))
    with running(build_app(followers)) as client:
        spans = client.post("/tag", json={"texts": ["आज वह नौ दो ग्यारह ।"]}).json()["records"][0]["spans"]
    assert (len(windows), len({span["model"] for span in spans})) == (1, 2)

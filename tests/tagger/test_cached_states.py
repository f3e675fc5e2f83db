"""The cache of a frozen encoder's states: what is computed, what is reused, and what it survives."""

import os
import random
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from spanflow.cache import cache_folder, keep_entry, remembered_sha256, take_entry
from spanflow.errors import InputError
from spanflow.files import sha256_of
from spanflow.tagger.encoder import cached
from spanflow.tagger.encoder.cached import CachedEncoder, states_folder
from spanflow.tagger.encoder.windows import Window


class Counting:
    """An encoder whose state for a piece is its id, its place and the window's length."""

    def __init__(self):
        self.read = 0

    def states(self, windows):
        self.read += len(windows)
        return [np.float32([[each.ids[row], row, len(each.ids)] for row in each.rows]) for each in windows]


def windows_of(numbers):
    return [Window(np.arange(number, number + 3 + number % 7), np.arange(1, 3)) for number in numbers]


def encoded(numbers, weights="weights", layers=(1, 2)):
    """How many windows a new reader computes. Its states must be right."""
    encoder, windows = Counting(), windows_of(numbers)
    found = CachedEncoder(weights, layers, lambda: encoder).states(windows)
    assert [each.tolist() for each in found] == [each.tolist() for each in Counting().states(windows)]
    return encoder.read


def files():
    return list(states_folder().glob("*/*"))


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPANFLOW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cached, "_PIECES_PER_FILE", 60)
    monkeypatch.setattr(cached, "_RESIDENT_BYTES", 100)


def test_only_new_windows_are_encoded_in_any_order():
    chance, known = random.Random(0), set()
    for _ in range(20):
        numbers = chance.choices(range(200), k=chance.randrange(40))
        assert encoded(numbers) == len(set(numbers) - known)
        known.update(numbers)


def test_other_weights_layers_or_format_share_nothing(monkeypatch):
    assert [encoded(range(9)), encoded(range(9), "other"), encoded(range(9), layers=(2,))] == [9, 9, 9]
    monkeypatch.setattr(cached, "FORMAT", cached.FORMAT + 1)
    assert encoded(range(9)) == 9


@pytest.mark.parametrize("keep", [0, 5, 140, -2])
def test_a_file_that_was_cut_short_is_computed_again(keep):
    encoded(range(5))
    (path,) = files()
    path.write_bytes(path.read_bytes()[:keep])
    assert [encoded(range(5)), encoded(range(5))] == [5, 0]


@pytest.mark.parametrize("filler", [b"\0", b"\xff", b"9"])
def test_damage_anywhere_in_a_file_gives_the_right_states_and_is_mended(filler, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    encoded(range(3))
    (path,) = files()
    sound = path.read_bytes()
    for start in range(0, len(sound) - 3, 7):
        for each in files():
            each.unlink()
        path.write_bytes(sound[:start] + 4 * filler + sound[start + 4 :])
        windows = [Window(each.ids, np.arange(len(each.ids))) for each in windows_of(range(3))]
        found = CachedEncoder("weights", (1, 2), Counting).states(windows)
        assert [each.tolist() for each in found] == [each.tolist() for each in Counting().states(windows)]
        assert encoded(range(3)) == 0


def test_states_without_checksums_are_not_trusted(log):
    encoded(range(3))
    (path,) = files()
    with path.open("rb") as file:
        index, states = np.lib.format.read_array(file), file.read()
    with path.open("wb") as file:
        np.lib.format.write_array(file, np.array([row[:3] for row in index.tolist()], index.dtype.descr[:3]))
        file.write(bytes(len(states)))
    assert encoded(range(3)) == 3
    assert "damaged" not in log.text


@pytest.mark.parametrize("damaged", ["weights", "hashes.json"])
def test_a_damaged_encoder_is_not_taken_from_the_cache(tmp_path, log, damaged):
    entry, folder = tmp_path / "entry", tmp_path / "taken"
    folder.mkdir()
    (tmp_path / "weights").write_text("sound")
    keep_entry([tmp_path / "weights"], entry)
    (entry / damaged).write_text('{"format": 1}')
    assert (take_entry(entry, folder), list(folder.iterdir())) == (False, [])
    assert "damaged" in log.text
    keep_entry([tmp_path / "weights"], entry)
    assert take_entry(entry, folder)
    assert (folder / "weights").read_text() == "sound"


def test_a_damaged_note_of_a_hash_is_not_believed(tmp_path):
    path = tmp_path / "weights"
    path.write_bytes(bytes(1 << 24))
    remembered_sha256(path)
    (note,) = (cache_folder() / "hashes").iterdir()
    note.write_bytes(bytes(64))
    assert remembered_sha256(path) == sha256_of(path)


def test_the_cache_may_be_deleted_under_a_reader():
    encoder = Counting()
    reader = CachedEncoder("weights", (1,), lambda: encoder)
    before = reader.states(windows_of(range(30)))
    shutil.rmtree(states_folder().parent)
    after = reader.states(windows_of(range(40)))
    assert [each.tolist() for each in after[:30]] == [each.tolist() for each in before]
    assert encoder.read == 40


def test_the_least_recently_used_states_go_first(monkeypatch):
    for age, weights in enumerate(("used again", "unused"), 1):
        older = files()
        encoded(range(5), weights)
        os.utime((set(files()) - set(older)).pop(), (age, age))
    monkeypatch.setenv("SPANFLOW_CACHE_GB", str(2.5 * files()[0].stat().st_size / 1e9))
    assert [encoded(range(5), weights) for weights in ("used again", "new", "used again", "unused")] == [0, 5, 0, 5]
    assert len(files()) == 2


def test_a_run_needs_neither_room_in_the_cache_nor_the_right_to_write(monkeypatch, tmp_path):
    monkeypatch.setenv("SPANFLOW_CACHE_GB", "0")
    assert (encoded(range(50)), files()) == (50, [])
    (tmp_path / "file").touch()
    monkeypatch.setenv("SPANFLOW_CACHE", str(tmp_path / "file"))
    assert encoded(range(50)) == 50


@pytest.mark.parametrize("limit", ["10GB", "-1", "nan", "inf"])
def test_a_limit_that_is_no_size_is_refused(monkeypatch, limit):
    monkeypatch.setenv("SPANFLOW_CACHE_GB", limit)
    with pytest.raises(InputError, match="SPANFLOW_CACHE_GB"):
        encoded([1])


_WRITER = """
import os, signal, sys
from spanflow.tagger.encoder import cached
from tests.tagger.test_cached_states import encoded
cached._PIECES_PER_FILE, synced = 60, []
def sync(_):
    synced.append(1)
    if len(synced) == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)
os.fsync = sync
encoded(range(300))
"""


def test_two_writers_and_one_that_is_killed_leave_a_sound_cache(request):
    def start(dies_at):
        return subprocess.Popen([sys.executable, "-c", _WRITER, str(dies_at)], cwd=request.config.rootpath)

    assert start(4).wait() == -signal.SIGKILL
    (draft,) = (path for path in files() if path.suffix == ".draft")
    os.utime(draft, (0, 0))
    assert encoded(range(0, 70, 7)) == 0  # the shortest windows, which were stored before the kill
    assert [writer.wait() for writer in (start(0), start(0))] == [0, 0]
    assert encoded(range(300)) == 0
    assert not draft.exists()


def test_a_copy_of_a_large_file_is_not_hashed_again(tmp_path, monkeypatch):
    path = tmp_path / "weights"
    path.write_bytes(bytes(1 << 24))
    remembered_sha256(path)
    monkeypatch.setattr("spanflow.cache.sha256_of", None)
    assert remembered_sha256(shutil.copyfile(path, tmp_path / "copy")) == sha256_of(path)


def test_a_file_that_changes_while_it_is_hashed_leaves_no_wrong_note(tmp_path, monkeypatch):
    path = tmp_path / "weights"
    path.write_bytes(bytes(1 << 24))
    with monkeypatch.context() as patch:
        patch.setattr("spanflow.cache.sha256_of", lambda path: (path.write_bytes(b"cut"), sha256_of(path))[1])
        remembered_sha256(path)
    path.write_bytes(bytes(1 << 24))
    assert remembered_sha256(path) == sha256_of(path)


def test_a_remembered_hash_notices_a_change_that_keeps_the_size_and_the_time(tmp_path):
    path = tmp_path / "weights"
    path.write_bytes(bytes(1 << 24))
    before, stat = remembered_sha256(path), path.stat()
    assert before == remembered_sha256(path) == sha256_of(path)
    with path.open("r+b") as file:
        file.write(b"1")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert before != remembered_sha256(path) == sha256_of(path)


def test_states_that_skip_the_cache_are_rounded_exactly_as_it_would_round_them():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    halves = np.sort(halves[np.isfinite(halves)])
    ties = (halves[1:] + halves[:-1]) / 2
    values = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9), np.float32([1e30, -np.inf])])
    given = values.copy()
    assert np.array_equal(cached.as_stored(given), values.clip(-65504, 65504).astype(np.float16))
    assert np.array_equal(given, values)

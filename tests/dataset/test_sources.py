import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from spanflow.dataset.sources import fetch_all, locate
from spanflow.errors import InputError, UnavailableError
from spanflow.settings.data import Dataset
from spanflow.settings.loading import load_params
from spanflow.workspace.layout import Workspace
from tests.conftest import ROOT

CONTENT = "झकास\tB-INF\n".encode()


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def served(tmp_path):
    """A folder, and its address on a loopback server."""
    folder = tmp_path / "served"
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def put(path, content=CONTENT):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def fetch_pinned(workspace, address):
    pinned = {"path": "public/a.conll", "url": f"{address}/a.conll", "sha256": hashlib.sha256(CONTENT).hexdigest()}
    (path,) = fetch_all(workspace, locate(workspace, Dataset(train=pinned)), "mirror", workspace.root / "raw")
    return path.read_bytes()


def test_a_pinned_file_is_downloaded_once(workspace, served):
    put(served[0] / "a.conll")
    assert fetch_pinned(workspace, served[1]) == CONTENT
    (served[0] / "a.conll").unlink()
    assert fetch_pinned(workspace, served[1]) == CONTENT


def test_the_variable_comes_before_the_mirror_folder_and_that_before_the_address(workspace, served, monkeypatch):
    put(served[0] / "a.conll", b"changed")
    put(workspace.root / "mirror/public/a.conll")
    assert fetch_pinned(workspace, served[1]) == CONTENT
    put(workspace.root / "other/public/a.conll", b"damaged")
    monkeypatch.setenv("SPANFLOW_MIRROR", str(workspace.root / "other"))
    with pytest.raises(InputError, match=r"other/public/a\.conll: its SHA-256 is"):
        fetch_pinned(workspace, served[1])


def test_a_download_with_another_hash_is_refused_and_not_kept(workspace, served):
    put(served[0] / "a.conll", b"changed")
    with pytest.raises(InputError, match="SHA-256") as refusal:
        fetch_pinned(workspace, served[1])
    assert not isinstance(refusal.value, UnavailableError)
    assert list((workspace.state / "downloads").iterdir()) == []


def test_a_missing_file_names_its_address_and_the_folder_to_put_it_in(workspace, served):
    with pytest.raises(UnavailableError) as refusal:
        fetch_pinned(workspace, served[1])
    assert f"{served[1]}/a.conll" in str(refusal.value)
    assert f"Put the file in {workspace.root / 'mirror/public'}" in str(refusal.value)


def test_dropped_in_files_go_to_the_splits_that_they_name(workspace, caplog):
    for name in ("HiSlang_Train.csv", "extra.csv", "test/part 1.csv", "README.txt", "paper.pdf", ".hidden.csv"):
        put(workspace.root / "sources/hislang" / name)
    found = locate(workspace, load_params(ROOT / "params.yaml").datasets["hislang"])
    assert {file.name.removeprefix("sources/hislang/"): file.split for file in found} == {
        "HiSlang_Train.csv": "train",
        "extra.csv": "train",
        "test/part 1.csv": "test",
    }
    assert "paper.pdf: left out" in caplog.text


def test_a_name_that_mentions_two_splits_is_refused(workspace):
    put(workspace.root / "in/train_and_dev.csv")
    with pytest.raises(InputError, match="mentions train and dev"):
        locate(workspace, Dataset(files="in"))


def test_missing_hislang_says_where_to_put_it_and_how_to_ask(workspace):
    with pytest.raises(UnavailableError, match=r"put the data at .*sources/hislang\. .*on request"):
        locate(workspace, load_params(ROOT / "params.yaml").datasets["hislang"])


@pytest.mark.parametrize("name", ["indicwg", "parseme", "hiner", "ltrc"])
def test_the_shipped_hashes_are_those_of_the_public_files(workspace, mirror, name):
    files = locate(workspace, load_params(ROOT / "params.yaml").datasets[name])
    for file, path in zip(files, fetch_all(workspace, files, str(mirror), workspace.root), strict=True):
        assert path.read_bytes() == (mirror / file.name).read_bytes()

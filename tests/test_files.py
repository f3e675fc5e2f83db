import errno
import os

import pytest

from spanflow.errors import InputError
from spanflow.files import read_versioned, staged, write_text, write_versioned
from spanflow.migrations import Stored


def test_a_failed_write_keeps_the_old_file_and_names_it(tmp_path):
    def fill_the_disk():
        with staged(tmp_path / "a") as draft:
            draft.write_text("new")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_text(tmp_path / "a", "old")
    with pytest.raises(OSError, match="No space") as caught:
        fill_the_disk()
    assert caught.value.filename == str(tmp_path / "a")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_file_behind_a_link_is_replaced_and_keeps_its_permissions(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    write_text(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert ((tmp_path / "real").read_text(), (tmp_path / "real").stat().st_mode & 0o777) == ("new", 0o600)


def test_a_folder_is_replaced_whole_and_keeps_its_permissions(tmp_path):
    (tmp_path / "model").mkdir(0o700)
    (tmp_path / "model" / "old").touch()
    with staged(tmp_path / "model") as draft:
        draft.mkdir()
        (draft / "new").touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["model", "new"]
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o700


def test_a_later_format_or_a_damaged_file_is_refused(tmp_path):
    write_versioned(tmp_path / "a", {"key": 1}, Stored.MODEL)
    assert read_versioned(tmp_path / "a", Stored.MODEL) == {"key": 1}
    with pytest.raises(InputError, match="later release"):
        read_versioned(tmp_path / "a")
    write_text(tmp_path / "a", "[]")
    with pytest.raises(InputError, match="damaged"):
        read_versioned(tmp_path / "a")

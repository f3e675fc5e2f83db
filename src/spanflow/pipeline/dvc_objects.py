"""The objects in DVC's cache and remotes, one by one, for erasing a post from them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spanflow.errors import ServiceError, SpanflowError
from spanflow.files import staged
from spanflow.pipeline.dvc_cache import probe_remote
from spanflow.redaction import unless_secret
from spanflow.workspace.layout import SOURCES, Workspace


@dataclass(frozen=True)
class ObjectStore:
    """DVC's cache or one of its remotes: files that are named by the MD5 of their contents."""

    fs: Any
    path: str
    is_own: bool = False
    """Whether no other project can have files in it."""

    def _place(self, oid: str) -> str:
        return self.fs.join(self.path, oid[:2], oid[2:])

    def listed(self) -> list[str]:
        return [path.parent.name + path.name for path in Path(self.path).glob("??/*")] if self.is_own else []

    def read(self, oid: str, wanted: Callable[[bytes], bool] = bool) -> bytes | None:
        """None if it is not there, or if its first bytes are not `wanted`."""
        with suppress(FileNotFoundError), self.fs.open(self._place(oid), "rb") as file:
            return head + file.read() if wanted(head := file.read(4096)) else None
        return None

    def members(self, folder: str) -> dict[str, str]:
        """The object of each file of a folder, by its path there."""
        return {entry["relpath"]: entry["md5"] for entry in json.loads(self.read(folder) or b"[]")}

    def replace(self, changes: Mapping[str, bytes | None]) -> None:
        """Give objects other contents, or None to delete them. DVC does not check a file that is read-only."""
        for oid, data in changes.items():
            place = self._place(oid)
            if data is None:
                with suppress(FileNotFoundError):
                    self.fs.rm_file(place)
            elif self.fs.protocol == "local":
                with staged(Path(place)) as draft:
                    draft.write_bytes(data)
                    draft.chmod(0o444)
            else:
                self.fs.pipe_file(place, data)


@contextmanager
def local_objects(workspace: Workspace) -> Iterator[ObjectStore]:
    from dvc.repo import Repo

    with Repo(str(workspace.root)) as repo:
        cache = repo.cache.local
        yield ObjectStore(cache.fs, cache.path, Path(cache.path).resolve().is_relative_to(workspace.root.resolve()))


def remote_names(workspace: Workspace) -> list[str]:
    from dvc.repo import Repo

    with Repo(str(workspace.root)) as repo:
        return list(repo.config["remote"])


@contextmanager
def remote_objects(workspace: Workspace, name: str) -> Iterator[ObjectStore]:
    """Any failure to reach or change the remote, also in the block, is a `SpanflowError`."""
    from dvc.repo import Repo

    try:
        with Repo(str(workspace.root)) as repo:
            probe_remote(repo.config.read().get("remote", {}).get(name, {}))
            remote, objects = repo.cloud.get_remote(name), repo.cloud.get_remote_odb(name)
            if remote.fs.protocol == "local" and not remote.fs.exists(remote.path):
                raise ServiceError(f"there is no folder {remote.path}")
            yield ObjectStore(objects.fs, objects.path)
    except SpanflowError:
        raise
    except Exception as error:  # each kind of remote has errors of its own
        raise ServiceError(f"{type(error).__name__}: {error}") from unless_secret(error)


def object_names(workspace: Workspace, committed: Iterable[tuple[str, bytes]]) -> dict[str, str]:
    """The path of each object that these pointers and lock files name, or the workspace's own, or DVC's run cache.

    The path of a pointer's object ends in `.dvc`.
    """
    from dvc.repo import Repo

    with Repo(str(workspace.root)) as repo:
        runs = Path(repo.stage_cache.cache_dir)
    folders = [workspace.root / name for name in (SOURCES, "data", "runs")]
    own = [*workspace.root.glob("*.dvc"), workspace.root / "dvc.lock", *runs.glob("*/*/*")]
    own += [path for folder in folders for pattern in ("*.dvc", "dvc.lock") for path in folder.rglob(pattern)]
    outputs: dict[str, str] = {}
    sources: dict[str, str] = {}
    for name, data in (*committed, *((path.name, path.read_bytes()) for path in own if path.is_file())):
        text = data.decode(errors="ignore")
        if name.endswith(".dvc"):
            sources |= dict.fromkeys(re.findall(r"md5: ([0-9a-f]{32}\S*)", text), Path(name).name)
        else:
            found = re.findall(r"path: (.+)\n\s+hash: md5\n\s+md5: (\S+)", text)
            outputs |= {oid: re.sub(r"^(\.\./)+", "", path) for path, oid in found}
    return outputs | sources

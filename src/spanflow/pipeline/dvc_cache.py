"""What DVC stores for a workspace: versions of its sources, outputs of earlier runs, and their remote copies."""

import hashlib
import json
import logging
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from spanflow.dataset.sources import SourceFile, local_path, pointer_of
from spanflow.errors import InputError, ServiceError, SpanflowError
from spanflow.files import naming, read_json
from spanflow.pipeline.graph import reading_errors
from spanflow.redaction import unless_secret
from spanflow.workspace.layout import SOURCES, Workspace

log = logging.getLogger(__name__)
_REMADE = ("runs/*/*", "runs/*/*/*", "data/*/prepared", "data/*/*/prepared", "report")
"""Outputs that the pipeline can make again. Unlike `dvc gc`, this never takes an earlier version of a source."""
_POINTERS = (":(glob)**/dvc.lock", ":(glob)**/*.dvc")
_HASH = re.compile(r"md5: ([0-9a-f]{32}(?:\.dir)?)")
_PREDICTIONS = re.compile(r"(\w+/)?(dev|test)\.jsonl")


def version_sources(workspace: Workspace, files: Sequence[SourceFile]) -> None:
    """`dvc add` for those that are new or changed. It takes none of DVC's locks, so that a stage can call it.

    A pointer for each file, not one for the folder, lets git merge the batches that two people add.
    """
    folder = workspace.root.resolve() / SOURCES
    paths = {local_path(workspace, file.name).resolve() for file in files if file.url is None}
    stale = sorted(path for path in paths if path.is_relative_to(folder) and not _is_recorded(path))
    if not stale:
        return
    from dvc.exceptions import DvcException

    try:
        _add(workspace, stale)
    except DvcException as error:
        raise SpanflowError(f"DVC could not version the files in {folder}: {error}") from error


@contextmanager
def restored_on_failure(path: Path) -> Iterator[None]:
    """For a file that DVC writes in place. Putting the spare copy back takes no room, so it works on a full disk."""
    spare, existed = path.with_name(f".spanflow-{path.name}.spare"), path.is_file()
    try:
        with naming(path, spare):
            if existed:
                shutil.copy(path, spare)
            try:
                yield
            except BaseException:
                if existed:
                    spare.replace(path)
                else:
                    path.unlink(missing_ok=True)
                raise
    finally:
        spare.unlink(missing_ok=True)


def _is_recorded(path: Path) -> bool:
    if not pointer_of(path).is_file():
        return False
    with path.open("rb") as file:
        md5 = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    return f"md5: {md5}".encode() in pointer_of(path).read_bytes()


def _add(workspace: Workspace, paths: Sequence[Path]) -> None:
    from dvc.repo import Repo

    with Repo(str(workspace.root.resolve())) as repo:
        owners = {Path(out.fs_path): Path(out.stage.path) for out in repo.index.outs}
        for path in paths:
            pointer = pointer_of(path)
            # The user's own stage may write the file, or git or a `dvc add` of its folder may version it.
            if any(owners.get(each, pointer) != pointer for each in (path, *path.parents)):
                continue
            if repo.scm.is_tracked(str(path)):
                continue
            if repo.scm.is_ignored(str(pointer)):
                log.warning("%s/ is not versioned, as .gitignore leaves all of it out; run: spanflow upgrade", SOURCES)
                return
            stage = repo.stage.create(
                single_stage=True, validate=False, fname=str(pointer), wdir=str(path.parent), outs=[path.name]
            )
            stage.outs[0].save()
            stage.outs[0].commit(relink=False)
            with restored_on_failure(pointer):
                stage.dump()


def old_outputs(workspace: Workspace) -> list[Path]:
    """Those that nothing needs here.

    The workspace, and the tips of branches, tags and DVC experiments, keep their files. An earlier commit keeps those
    that no remote has. DVC's own answer is not used, since opening its repository writes, and the disk may be full.
    """
    from dvc.config import Config

    with reading_errors():
        config = Config(str(workspace.root / ".dvc"))
    cache = Path(config["cache"].get("dir") or workspace.root / ".dvc" / "cache")
    if not cache.resolve().is_relative_to(workspace.root.resolve()):
        return []  # other projects may use a cache that lies elsewhere
    objects = cache / "files" / "md5"
    if not (made := _with_contents(objects, _recorded_outputs(cache / "runs") | _predictions(objects))):
        return []
    tips = set(_git(workspace, "rev-list", "--no-walk", "--all").split())
    searched = (["--untracked", "--no-exclude-standard"], sorted(tips))
    used = "".join(_git(workspace, "grep", "--no-color", "-he", "md5:", *where, "--", *_POINTERS) for where in searched)
    made -= _with_contents(objects, set(_HASH.findall(used)))
    changes = ["--all", "--full-history", "-m", "--patch", "--unified=0", "--format=", "--no-color", "--no-ext-diff"]
    only_here = made & _with_contents(objects, set(_HASH.findall(_git(workspace, "log", *changes, "--", *_POINTERS))))
    for remote in config["remote"] if only_here else ():
        only_here -= _on_remote(workspace, remote, only_here)
    return sorted(made - only_here)


def _git(workspace: Workspace, *arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=workspace.root, capture_output=True, check=False)
    if done.returncode and done.stderr:  # a search that finds nothing fails too, but says nothing
        raise SpanflowError(f"git cannot tell which of DVC's files are in use: {done.stderr.decode(errors='replace')}")
    return done.stdout.decode(errors="replace")


def _on_remote(workspace: Workspace, remote: str, files: set[Path]) -> set[Path]:
    from dvc.repo import Repo

    by_hash = {path.parent.name + path.name: path for path in files}
    try:
        with Repo(str(workspace.root)) as repo:
            probe_remote(repo.config.read().get("remote", {}).get(remote, {}))
            return {by_hash[found] for found in repo.cloud.get_remote_odb(remote).oids_exist(list(by_hash))}
    except Exception as error:  # each kind of remote raises its own
        cause = type(error).__name__
        log.warning("the DVC remote %r can't be asked (%s), so earlier commits keep their files", remote, cause)
        return set()


def _predictions(objects: Path) -> set[str]:
    """The run cache has no record of the stage that writes them, so their folders are known by what they hold."""
    found = set()
    for listing in objects.glob("*/*.dir"):
        with suppress(OSError, ValueError, IndexError):
            entries = read_json(listing)
            if all(_PREDICTIONS.fullmatch(entry["relpath"]) for entry in entries):
                with (objects / entries[0]["md5"][:2] / entries[0]["md5"][2:]).open(encoding="utf-8") as file:
                    row = json.loads(file.readline())
                if isinstance(row, dict) and row.keys() >= {"text", "words", "spans", "offsets"}:
                    found.add(listing.parent.name + listing.name)
    return found


def _recorded_outputs(run_cache: Path) -> set[str]:
    hashes = set()
    for record in run_cache.glob("*/*/*"):
        try:
            outs = YAML(typ="safe").load(record)["outs"]
        except (YAMLError, KeyError, TypeError):
            continue
        hashes |= {out["md5"] for out in outs if "md5" in out and any(map(Path(out["path"]).match, _REMADE))}
    return hashes


def _with_contents(objects: Path, hashes: set[str]) -> set[Path]:
    """The cached files of these hashes. That of a folder lists the hashes of the folder's files."""

    def cached(values: set[str]) -> set[Path]:
        return {path for value in values if (path := objects / value[:2] / value[2:]).is_file()}

    found = cached(hashes)
    return found | cached({entry["md5"] for path in found if path.suffix == ".dir" for entry in read_json(path)})


def push(workspace: Workspace) -> int | None:
    """`dvc push`. Returns how many files went up, or None if the workspace has no default remote."""
    from dvc.repo import Repo

    with Repo(str(workspace.root), _wait_for_lock=True) as repo:
        if not (name := repo.config["core"].get("remote")):
            return None
        try:
            probe_remote(repo.config.read().get("remote", {}).get(name, {}))
            count = _upload(repo, name)
        except (InputError, ServiceError) as error:
            advice = "Nothing is lost: the next scheduled run, or `dvc push`, uploads what is missing"
            raise type(error)(f"{error}. {advice}") from error
    log.info("pushed %d files to the DVC remote", count)
    return count


def probe_remote(remote: dict[str, Any]) -> None:
    """Our S3 errors say more than DVC's, and sooner. A remote with an endpoint or keys of its own is left to DVC."""
    from spanflow.storage import s3

    if remote.keys() == {"url"} and remote["url"].startswith("s3://"):
        s3.objects_under(f"{remote['url'].removesuffix('/')}/probe")


def _upload(repo: Any, name: str) -> int:
    from botocore.exceptions import BotoCoreError
    from dvc.config import ConfigError
    from dvc.exceptions import DvcException

    try:
        return repo.push()
    except (DvcException, BotoCoreError, OSError) as error:
        kind = InputError if isinstance(error, ConfigError | PermissionError | FileNotFoundError) else ServiceError
        raise kind(f"the upload to the DVC remote {name!r} failed ({error})") from unless_secret(error)

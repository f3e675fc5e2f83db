"""Finds a dataset's files, says what is in them without reading them as a corpus, and fetches them.

A corpus never shrinks unless the user has said so. Two things remember a source, and git carries both to a clone: its
DVC pointer, and the plan of each `ingest` that read it. The plans also cover what has no pointer, such as an S3 object.
"""

import http.client
import logging
import os
import shlex
import shutil
import tempfile
import urllib.error
import urllib.request
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import filterfalse
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import splits_named
from spanflow.errors import InputError, Origin, UnavailableError
from spanflow.files import read_json, sha256_of, staged, write_json
from spanflow.redaction import unless_secret
from spanflow.settings.base import Settings
from spanflow.settings.data import Dataset, PinnedFile
from spanflow.settings.optional_stages import Lists
from spanflow.settings.params import Params
from spanflow.workspace.layout import SOURCES, SPLITS, WEAK, DataFolder, Workspace, is_corpus_name, is_hidden

if TYPE_CHECKING:
    from spanflow.tagger.lists import WordLists

log = logging.getLogger(__name__)

SAMPLES = Path(__file__).parent.parent / "samples"
ADDED_SUFFIX = ".added"
"""Ends the name of a folder that `spanflow add` fills, and that is read without being listed."""
LOG = "history.log"
"""The file in it that lists the batches."""
DOWNLOAD_TIMEOUT_SECONDS = 30
_SAMPLE, _S3 = "sample:", "s3://"
POINTER = ".dvc"
_MOST_NAMED = 5


class SourceFile(Settings):
    """One file of a dataset, with the split that it feeds and a mark of its content."""

    split: str
    name: str
    """A path, a `sample:` name or an `s3://` address. For a pinned file, its path in the mirror folder."""
    fingerprint: str
    """SHA-256, or the ETag of an S3 object."""
    url: str | None = None


def is_own(file: SourceFile) -> bool:
    """Whether it is the user's, and neither bundled nor public."""
    return file.url is None and not file.name.startswith(_SAMPLE)


def _listed(dataset: Dataset) -> list[tuple[str, str | PinnedFile]]:
    """Each source with its key in params.yaml. A file brings those that are read with it, such as brat's text."""
    from spanflow.corpus.reading import companions

    listed = [(key, source) for key in (*SPLITS, "files", WEAK) for source in getattr(dataset, key)]
    return listed + [
        (key, name)
        for key, source in listed
        if isinstance(source, str)
        for other in companions(PurePosixPath(source))
        if (key, name := source.removesuffix(PurePosixPath(source).suffix) + other.suffix) not in listed
    ]


def locate(workspace: Workspace, dataset: Dataset) -> list[SourceFile]:
    """Every file of the dataset. A folder or a prefix stands for the corpus files under it."""
    listed = _listed(dataset)
    files: list[SourceFile] = []
    absent: list[UnavailableError] = []
    for key, source in listed:
        try:
            files += [
                SourceFile(split=_split_of(name) if key == "files" else key, name=name, fingerprint=mark, url=url)
                for name, mark, url in _expand(workspace, source)
            ]
        except UnavailableError as error:
            absent.append(error)
    own = [source for _, source in listed if isinstance(source, str) and not source.startswith(_SAMPLE)]
    refuse_missing(workspace, own, [f.name for f in files if is_own(f)])
    if absent:
        raise UnavailableError(f"{absent[0]} {dataset.how_to_get}".strip()) from absent[0]
    return files


def list_files(workspace: Workspace, lists: Lists) -> list[SourceFile]:
    """The files of an experiment's word lists. The `split` of each is `always` or `never`."""
    named = [(kind, source) for kind in ("always", "never") for source in getattr(lists, kind)]
    return [
        SourceFile(split=kind, name=name, fingerprint=mark)
        for kind, source in named
        for name, mark, _ in _expand(workspace, source)
    ]


def word_lists(workspace: Workspace, files: Sequence[SourceFile], gold: Iterable[Sentence] = ()) -> "WordLists":
    """What the `list_files` hold. An entry with no type gets the commonest one of `gold`."""
    from spanflow.corpus.formats.word_lists import read_word_list
    from spanflow.tagger.lists import WordLists, commonest_type

    entries: dict[str, list[Any]] = {"always": [], "never": []}
    with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch:
        for file, path in zip(files, fetch_all(workspace, files, "", Path(scratch)), strict=True):
            entries[file.split] += read_word_list(path, file.name)
    return WordLists.of(entries["always"], entries["never"], commonest_type(gold))


def unread_files(workspace: Workspace, datasets: Iterable[Dataset], lists: Iterable[Lists] = ()) -> list[str]:
    """The corpus files in sources/ that no dataset lists, by name or by a folder."""
    sources = [source for dataset in datasets for _, source in _listed(dataset)]
    sources += [source for each in lists for source in (*each.always, *each.never)]
    listed = [local_path(workspace, each).resolve() for each in sources if isinstance(each, str)]
    found = {path.relative_to(workspace.root).as_posix(): path for path in (workspace.root / SOURCES).rglob("*")}
    return sorted(
        name
        for name, path in found.items()
        if path.is_file()
        and is_corpus_name(name)
        and not _was_added(name)
        and not any(map(path.resolve().is_relative_to, listed))
    )


def warn_of_unread_files(workspace: Workspace, params: Params) -> None:
    lists = [each.lists for each in params.experiments.values()]
    if unread := unread_files(workspace, params.datasets.values(), lists):
        others = f" (and {len(unread) - 1} more)" if len(unread) > 1 else ""
        named, stem = (path for each in lists for path in (*each.always, *each.never)), Path(unread[0]).with_suffix("")
        meant = next((f". That list is in {path}" for path in named if Path(path).with_suffix("") == stem), "")
        log.warning("%s%s: not read, as params.yaml names neither it nor its folder%s", unread[0], others, meant)


def fetch_all(workspace: Workspace, files: Sequence[SourceFile], mirror: str, folder: Path) -> list[Path]:
    """Copy the files into `folder`, numbered so that two of one name stay apart."""
    folder.mkdir(parents=True, exist_ok=True)  # DVC wants it even of a dataset that has no files yet
    targets = [folder / f"{number}-{PurePosixPath(file.name).name}" for number, file in enumerate(files, 1)]
    for file, target in zip(files, targets, strict=True):
        _fetch(workspace, file, mirror, target)
    return targets


def _fetch(workspace: Workspace, file: SourceFile, mirror: str, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if file.url is not None:
        shutil.copyfile(_pinned(workspace, file, file.url, mirror), target)
    elif file.name.startswith(_S3):
        from spanflow.storage import s3

        s3.download(file.name, target)
    elif (path := local_path(workspace, file.name)).is_file():
        shutil.copyfile(path, target)
    else:
        raise UnavailableError(f"{file.name}: there is no such file; put it at {path}")


def local_path(workspace: Workspace, name: str) -> Path:
    if name.startswith(_SAMPLE):
        return SAMPLES / name.removeprefix(_SAMPLE)
    return workspace.locate(name)


def _expand(workspace: Workspace, source: str | PinnedFile) -> Iterator[tuple[str, str, str | None]]:
    if isinstance(source, PinnedFile):
        yield source.path, source.sha256.lower(), source.url
    elif source.startswith(_S3):
        from spanflow.storage import s3

        etags = {found.uri: found.etag for found in s3.list_objects(source)}
        yield from ((uri, etags[uri], None) for uri in _corpus_files(source, list(etags)))
    else:
        path = local_path(workspace, source)
        inside = [
            f"{source.rstrip('/')}/{each.relative_to(path)}" for each in sorted(path.rglob("*")) if each.is_file()
        ]
        if not inside and not path.is_file():
            raise UnavailableError(f"{source}: nothing is there; put the data at {path}.")
        for name in _corpus_files(source, inside or [source]):
            yield name, sha256_of(local_path(workspace, name)), None


def _corpus_files(source: str, names: list[str]) -> list[str]:
    """The source itself if it is one file. Otherwise its files, less hidden ones and those that hold no corpus."""
    from spanflow.corpus.reading import EXTENSIONS

    if names == [source]:
        return names
    kept = []
    for name in filterfalse(_was_added, names):
        inner = PurePosixPath(name.removeprefix(source.rstrip("/") + "/"))
        if is_corpus_name(str(inner)):
            kept.append(name)
        elif not is_hidden(inner) and inner.suffix != POINTER:
            log.warning("%s: left out, as its name is not that of a corpus file; list it by name to read it", name)
    if not kept:
        raise UnavailableError(f"{source}: holds no file that ends in {', '.join(sorted(EXTENSIONS))}.")
    return kept


def _was_added(name: str) -> bool:
    path = PurePosixPath(name)
    is_kept = path.suffix == ".jsonl" or path.name == LOG
    return is_kept and path.parent.suffix == ADDED_SUFFIX and path.parent.parent.name == SOURCES


def _split_of(name: str) -> str:
    """The split that a file's name, or else its folder's name, mentions. With none it is train."""
    path = PurePosixPath(name)
    for part in (path.stem, path.parent.name):
        named = splits_named(part)
        if len(named) > 1:
            raise InputError(f"its name mentions {' and '.join(named)}; list it under train, dev or test", Origin(name))
        if named:
            return named[0]
    return "train"


def _pinned(workspace: Workspace, file: SourceFile, url: str, mirror: str) -> Path:
    mirrored = (local_path(workspace, os.environ.get("SPANFLOW_MIRROR") or mirror) / file.name).resolve()
    downloaded = workspace.state / "downloads" / file.fingerprint
    if mirrored.is_file():
        _check_hash(mirrored, file, str(mirrored))
        return mirrored
    if not downloaded.is_file():
        log.info("downloading %s", url)
        with staged(downloaded) as draft:
            try:
                with urllib.request.urlopen(url, timeout=DOWNLOAD_TIMEOUT_SECONDS) as response, draft.open("wb") as out:
                    shutil.copyfileobj(response, out)
            except (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError) as error:
                raise UnavailableError(
                    f"{file.name}: could not download {url} ({getattr(error, 'reason', error)}). "
                    f"Put the file in {mirrored.parent}, or set SPANFLOW_MIRROR to a folder that holds {file.name}."
                ) from unless_secret(error)
            _check_hash(draft, file, url)
    return downloaded


def _check_hash(path: Path, file: SourceFile, where: str) -> None:
    if (found := sha256_of(path)) != file.fingerprint:
        raise InputError(
            f"its SHA-256 is {found}, but params.yaml pins {file.fingerprint}. "
            "Get the original file, or pin the new hash if the change is meant.",
            Origin(where),
        )


def pointer_of(path: Path) -> Path:
    return path.with_name(path.name + POINTER)


def refuse_missing(
    workspace: Workspace, sources: Sequence[str], present: Collection[str], known: Collection[str] = ()
) -> None:
    """Stop if a file that was under one of `sources`, or is `known` to belong there, is not among `present`.

    With no file and no pointer at all, as in a clone of a workspace that never versioned them, the caller decides.
    """
    pointed = {name for source in sources for name in _pointed_at(workspace, source)}
    copies = {name: copy for name, copy in _ingested(workspace) if present and _is_under(name, sources)}
    gone = sorted(name for name in {*pointed, *copies, *known} - {*present} if not _path(workspace, name).exists())
    if not gone:
        return
    first = gone[0]
    if workspace.home != workspace.root:
        restore = f"A DVC experiment sees only what git knows, so `git add` {shlex.quote(first + POINTER)}"
    elif first in pointed:
        restore = f"Get it back with `dvc pull`, or in the workspace that had it `dvc checkout {shlex.quote(first)}`"
    elif first in copies and copies[first].is_dir():
        restore = f"Put it back; there is a copy in {copies[first].relative_to(workspace.root)}"
    else:
        restore = "Put it back"
    others = f", and so {'is 1 other' if len(gone) == 2 else f'are {len(gone) - 1} others'}" if len(gone) > 1 else ""
    named = gone if len(gone) <= _MOST_NAMED else [each for each in sources if any(_is_under(n, [each]) for n in gone)]
    edit = "take it out of params.yaml and " if first in sources and first not in known else ""
    raise InputError(
        f"this source is gone{others}. {restore}. To go on without it, {edit}run: spanflow forget {shlex.join(named)}",
        Origin(first),
    )


def forget(workspace: Workspace, names: Sequence[str], batches: Collection[str] = ()) -> list[str]:
    """Confirm that these sources, or the missing files under these folders, are meant to be gone. Returns them."""
    ingested = {*batches, *(name for name, _ in _ingested(workspace))}
    gone: set[str] = set()
    for given in names:
        known = {name for name in ingested if _means(workspace, given, name)}
        for source in (given, os.path.relpath(given, workspace.root)):
            known.update(_pointed_at(workspace, source))
        if not known:
            raise InputError("is no source that this workspace has read", Origin(given))
        if not (missing := {name for name in known if not _path(workspace, name).exists()}):
            raise InputError("is still there; delete or move it first", Origin(given))
        gone |= missing
    for data, plan in _plans(workspace):
        kept = [file for file in plan["files"] if file["name"] not in gone]
        if kept != plan["files"]:
            # With its hash of the sources cleared, the plan can no longer stand in for them.
            write_json(data.plan("ingest"), plan | {"files": kept, "sources": ""})
    for name in gone:
        pointer_of(_path(workspace, name)).unlink(missing_ok=True)
    return sorted(gone)


def _path(workspace: Workspace, name: str) -> Path:
    return workspace.root / Path(name).expanduser()


def _is_under(name: str, sources: Sequence[str]) -> bool:
    return any(f"{name}/".startswith(f"{source.rstrip('/')}/") for source in sources)


def _means(workspace: Workspace, given: str, name: str) -> bool:
    """A source is typed as params.yaml has it, or as a path from the current folder."""
    return _is_under(name, [given]) or _path(workspace, name).resolve().is_relative_to(Path(given).resolve())


def _pointed_at(workspace: Workspace, source: str) -> Iterator[str]:
    path = _path(workspace, source)
    if path.name and pointer_of(path).is_file():
        yield source
    for pointer in path.rglob(f"?*{POINTER}"):
        yield f"{source.rstrip('/')}/{pointer.relative_to(path).with_suffix('')}"


def _plans(workspace: Workspace) -> Iterator[tuple[DataFolder, dict[str, Any]]]:
    for data in map(DataFolder, sorted((workspace.root / "data").glob("*"))):
        try:
            plan = read_json(data.plan("ingest"))
        except (OSError, ValueError):  # no plan, or git's conflict markers in it; the next run writes it anew
            continue
        yield data, plan


def _ingested(workspace: Workspace) -> Iterator[tuple[str, Path]]:
    """Each source in a plan, with the folder into which `ingest` copies it."""
    for data, plan in _plans(workspace):
        yield from ((file["name"], data.raw) for file in plan["files"])

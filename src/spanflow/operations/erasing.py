"""What `spanflow erase` does: finds every copy of a post in a workspace, shows them, and removes them."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.provenance import derived_id
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.words import sentence_from_text
from spanflow.dataset.adding import next_command
from spanflow.dataset.additions import History
from spanflow.dataset.scrubbing import (
    Post,
    StuckError,
    brat_without_post,
    is_database,
    is_searchable,
    scrub_database,
    without_post,
)
from spanflow.dataset.sources import SAMPLES, SourceFile, forget, is_own, local_path, locate, pointer_of
from spanflow.dataset.splits import Examples, erasure_keys, splits_to_keep
from spanflow.errors import InputError, SpanflowError
from spanflow.files import staged
from spanflow.pipeline.dvc_cache import version_sources
from spanflow.pipeline.dvc_objects import ObjectStore, local_objects, object_names, remote_names, remote_objects
from spanflow.pipeline.prefect_flows import chosen_server
from spanflow.progress import quietly
from spanflow.quality.findings import counted, printable, shorten
from spanflow.registry.predictions import versions_trained_on
from spanflow.settings.params import Params
from spanflow.settings.reading import ReadOptions
from spanflow.storage import s3
from spanflow.sweeps.cluster import sweeps_prefix
from spanflow.workspace.layout import Workspace

_HEAD = 4096
_MOST_SHOWN = 20
_OF_PROGRAMS = {"spanflow.json", "MLmodel", "tokenizer.json", "pyvenv.cfg"}
"""A folder with one of these is a model or an installation."""
_WEIGHTS = re.compile(r"(^|/)(tokenizer\.json$|runs/.*/(trained|exported)/)|\.safetensors$")
_UNSEARCHED = ("report", ".spanflow/prefect/storage")
_OUTPUT = re.compile(r"(data|runs)/.*/(corpus|prepared|predictions)/.*\.jsonl")
_QUOTING = re.compile(r"data/.*/(findings|notes)\.json|\.spanflow/(error-.*|decisions/.*|prefect/.*)")
_SOURCE = re.compile(r"(?!data/|runs/).*\.dvc(/.*)?|(data/.*/raw|)/[0-9]+-[^/]*")
_DRAWING = b"xl/drawings/drawing"
"""How the parts of a workbook that hold its charts, pictures and shapes are named."""

Changes = dict[str, bytes | None]
"""The new contents of files or of DVC's objects, by name. None deletes."""


@dataclass
class Erasure:
    """All that erasing a post would change, and what it can't. Nothing has changed until it is carried out."""

    workspace: Workspace
    history: History
    post: Post
    sentences: list[Sentence]
    """The post and its retweets, as the dataset has them."""
    readings: list[ReadOptions]
    next: str | None
    files: Changes = field(default_factory=dict)
    databases: list[str] = field(default_factory=list)
    objects: Changes = field(default_factory=dict)
    states: list[Path] = field(default_factory=list)
    remotes: list[str] = field(default_factory=list)
    exchange: str | None = None
    """Where this workspace's sweeps put their sentences for a cluster."""
    with_drawings: list[str] = field(default_factory=list)
    versions: list[str] = field(default_factory=list)
    """The registered versions that learnt from it."""
    left: dict[str, str] = field(default_factory=dict)
    """Each place that still holds the post, or may, with the reason."""
    _emptied: list[str] = field(default_factory=list)
    """The sources that hold nothing else."""
    _names: dict[str, str] = field(default_factory=dict)
    _known: dict[str, bytes] = field(default_factory=dict)
    """What each file becomes, by its MD5, so that no copy of it is searched again."""

    @classmethod
    def plan(cls, workspace: Workspace, params: Params, name: str, id: str | None, text: str | None) -> Self:
        """Call this and `carry_out` under one `only_run`."""
        dataset = params.datasets[name]
        with quietly():
            sources = locate(workspace, dataset)
            history = History.load(workspace, name, sources)
            examples = Examples.load(params, history, sources)
        asked = _asked(examples, history, id, text)
        wanted = Post([asked.text])
        sentences = [each for each in examples if wanted.is_in(each.text)]
        keys = sorted({key for each in (asked, *sentences) for key in erasure_keys(each)})
        with quietly():
            before = examples.splits(dataset.split, history.erased, history.kept)
            after = examples.splits(dataset.split, [*history.erased, *keys], history.kept)
        history.note(erase=keys, keep=splits_to_keep(before, after))
        readings = [dataset.read, ReadOptions(), *(each.read for each in params.datasets.values())]
        distinct = list({each.model_dump_json(): each for each in readings}.values())
        erasure = cls(
            workspace,
            history,
            Post(each.text for each in (asked, *sentences)),
            sentences,
            distinct,
            next_command(params, name),
        )
        gone = set(sentences)
        with_others = {each.origin.file for each in examples if each and each.origin and each not in gone}
        erasure._search_files(erasure._not_ours(sources, with_others))
        erasure._search_history()
        erasure._search_models([asked, *sentences])
        if params.operations.exchange:
            erasure.exchange = sweeps_prefix(workspace, params.operations)
            erasure.left["a cluster's workers"] = "they keep a sweep's sentences. Delete dask-scratch-space/spanflow/"
        return erasure

    def _not_ours(self, sources: Sequence[SourceFile], with_others: set[str]) -> set[str]:
        """The hashes of public files, whose pins would break. Those and files elsewhere are the user's to change."""
        holding, root = {each.origin.file for each in self.sentences if each.origin}, self.workspace.root.resolve()
        for file in sources:
            path = local_path(self.workspace, file.name).resolve()
            holds = any(name.startswith(file.name) and not name[len(file.name) :][:1].isalnum() for name in holding)
            if holds and not (is_own(file) and path.is_file() and path.is_relative_to(root)):
                self.left[file.name] = "this source lies elsewhere. Runs leave the post out, but remove it there too"
            elif file.name in holding and file.name not in with_others:
                spans = file.name.removesuffix(".txt") + ".ann"
                self._emptied += [file.name, *(each.name for each in sources if each.name == spans)]
        return {file.fingerprint for file in sources if file.url}

    def _walk(self) -> Iterator[Path]:
        root = self.workspace.root
        passed_over = {
            root / ".git",
            root / ".dvc" / "cache",
            root / ".tools",
            self.workspace.state / "mlflow" / "files",
        }
        for parent, folders, names in os.walk(root):
            if (here := Path(parent)) in (*passed_over, SAMPLES) or (here != root and _OF_PROGRAMS & {*names}):
                folders.clear()
                names = [name for name in names if here.name == "prepared"]
            yield from (path for name in sorted(names) if (path := here / name).is_file() and not path.is_symlink())

    def _search_files(self, pinned: set[str]) -> None:
        root = self.workspace.root
        for path in self._walk():
            name = path.relative_to(root).as_posix()
            try:
                self._search_file(path, name, pinned)
            except StuckError as error:
                self.left[name] = str(error)
            except OSError as error:
                self.left[name] = f"it could not be searched ({error.strerror})"
        # Subword ids give a text away, the report may quote any part of it, and Prefect keeps errors as pickles.
        prepared = {name.rpartition("/")[0] for name in self.files if "/prepared/" in name}
        self.files = {name: data for name, data in self.files.items() if name.rpartition("/")[0] not in prepared}
        self.files |= dict.fromkeys(
            [*self._emptied, *prepared, *(name for name in _UNSEARCHED if (root / name).is_dir())]
        )

    def _search_file(self, path: Path, name: str, pinned: set[str]) -> None:
        if (
            name.startswith(tuple(f"{each}/" for each in _UNSEARCHED))
            or _WEIGHTS.search(name)
            or name.endswith(("-wal", "-shm"))
        ):
            return
        with path.open("rb") as file:
            if is_database(head := file.read(_HEAD)):
                self.databases += [name] * scrub_database(path, self.post, dry_run=True)
                return
            if not is_searchable(head) and path.stat().st_size > 1 << 26:
                return
            data = head + file.read()
        if path.suffix == ".txt" and (spans := path.with_suffix(".ann")).is_file():
            clean, rest = brat_without_post(data, spans.read_bytes(), self.post, self.readings)
            self._change(name.removesuffix(".txt") + ".ann", spans.read_bytes(), rest)
        elif _QUOTING.fullmatch(name):
            text = data.decode(errors="surrogateescape")
            clean = self.post.redacted(text, excerpts=True).encode(errors="surrogateescape")
        elif (clean := self._known.get(_md5(data), data)) == data and path.suffix != ".ann":
            is_output = self.post.is_long and _OUTPUT.fullmatch(name)  # which need not be read back
            clean = without_post(name, data, self.post, [] if is_output else self.readings)
        if clean != data and name.startswith(".spanflow/downloads/"):
            self.files[name] = None
        elif clean == data or hashlib.sha256(data).hexdigest() not in pinned or "/raw/" in name:
            self._change(name, data, clean)

    def _change(self, name: str, old: bytes, new: bytes) -> None:
        if new != old:
            self.files[name] = self._known[_md5(old)] = new
            self.with_drawings += [name] * (_DRAWING in old)

    def _search_history(self) -> None:
        records = []
        for name, data in _committed(self.workspace):
            if name.endswith((".dvc", "dvc.lock")):
                records.append((name, data))
                continue
            with suppress(StuckError):
                if not _WEIGHTS.search(name) and without_post(name, data, self.post, self.readings) != data:
                    self.left[f"{name} in git"] = "git's history is not rewritten. `git filter-repo` can do that"
        self._names, self.remotes = object_names(self.workspace, records), remote_names(self.workspace)
        with local_objects(self.workspace) as store:
            self.objects = self._search_objects(store)

    def _search_objects(self, store: ObjectStore) -> Changes:
        """An earlier version of a source is rewritten under its old name, so that its commit can still be checked out.

        The outputs of stages are deleted, and a run makes them again.
        """
        names, changes = dict.fromkeys(store.listed(), "") | self._names, Changes()
        with_ids: dict[str, set[str]] = {}
        for folder in [oid for oid in names if oid.endswith(".dir")]:
            members = store.members(folder)
            for path, oid in members.items():
                if not _SOURCE.fullmatch(names.get(oid, "")):
                    names[oid] = f"{'report' if 'index.html' in members else names[folder]}/{path}"
                if ids := members.get(path.replace(".jsonl", ".safetensors")):
                    with_ids.setdefault(oid, set()).add(ids)
        self._names |= {oid: name for oid, name in names.items() if name}
        for oid, name in names.items():
            if not (oid.endswith(".dir") or _WEIGHTS.search(name)) and (data := store.read(oid, is_searchable)):
                clean = self._known.get(oid) if _SOURCE.fullmatch(name) else None
                if (clean := self._object_without_post(name, data) if clean is None else clean) != data:
                    changes |= dict.fromkeys(with_ids.get(oid, ())) | {oid: clean}
        return changes

    def _object_without_post(self, name: str, data: bytes) -> bytes | None:
        is_source = _SOURCE.fullmatch(name)
        if not is_source and (name.startswith("report/") or self.post.is_quoted_in(data.decode(errors="ignore"))):
            return None
        try:
            is_done = not is_source and data.startswith(b"{")
            clean = data if is_done else without_post(name.removesuffix(".dvc"), data, self.post, self.readings)
        except StuckError as error:
            return None if error.found else data
        is_brat = name.endswith(".txt.dvc") and name.replace(".txt.dvc", ".ann.dvc") in self._names.values()
        return clean if clean == data or (is_source and not is_brat) else None

    def _search_models(self, sentences: Sequence[Sentence]) -> None:
        from spanflow.training.prepare import cached_states_of

        self.states = cached_states_of(sentences, (self.workspace.root / "data").glob("**/prepared"))
        try:
            found = versions_trained_on(self.workspace.state, set(map(sentence_key, sentences)))
            self.versions = list(map(str, found))
        except (SpanflowError, OSError) as error:
            self.left["the registry"] = f"it could not say which versions learnt from the post: {error}"
        for server in filter(None, (os.environ.get("MLFLOW_TRACKING_URI"), chosen_server(self.workspace))):
            address = re.sub(r"//[^/]*@", "//", server)
            self.left[address] = "servers are not searched. A failed run's message there may quote the post"

    def __str__(self) -> str:
        texts = {each.text: each.provenance.id for each in self.sentences if each.provenance}
        lines = _listing(f"To erase from {self.history.dataset}:", [f"{id}  {shorten(t)}" for t, id in texts.items()])
        lines = lines or [f"{self.history.dataset} does not have this post. It will be kept from being added."]
        rewritten = [name for name, data in self.files.items() if data is not None]
        lines += _listing("To rewrite without it:", [*rewritten, *self.databases])
        loss = "These may lose charts, pictures and shapes. To keep those, first delete the post's rows yourself:"
        lines += _listing(loss, self.with_drawings, most=len(self.with_drawings))
        lines += _listing("To delete:", sorted(self.files.keys() - {*rewritten}))
        stores = [f"{counted(len(self.objects), 'object')} in DVC's cache, of any commit"] * bool(self.objects)
        stores += [f"{counted(len(self.states), 'file')} of cached encoder states"] * bool(self.states)
        stores += [f"the inputs of sweeps in {self.exchange}"] * bool(self.exchange)
        lines += _listing("To clear:", stores + [f"the DVC remote {name}" for name in self.remotes])
        return "\n".join(map(printable, lines + self._remains("Will stay")))

    def _remains(self, title: str) -> list[str]:
        advice = "Versions that learnt from it, and that stay until you retrain, promote and `spanflow prune`:"
        left = [f"{place}: {reason}" for place, reason in self.left.items()]
        return _listing(advice, self.versions) + _listing(f"{title}:", left, most=len(left))

    def outcome(self) -> str:
        lines = [f"Erased. {self.history.dataset} will not take this post again.", *self._remains("Not reached")]
        lines += ["Commit sources/, so that others leave it out too.", *["Next:", f"  {self.next}"] * bool(self.next)]
        return "\n".join(map(printable, lines))

    def carry_out(self) -> None:
        """The sources come last, so that if this is cut short, the same command still finds the post."""
        self.history.save()
        with local_objects(self.workspace) as store:
            store.replace(self.objects)
        for name in self.remotes:
            try:
                with remote_objects(self.workspace, name) as store:
                    store.replace(self._search_objects(store))
            except SpanflowError as error:
                self.left[f"the DVC remote {name}"] = f"{error}. Repeat the command, with --text, when it is back"
        try:
            for found in s3.objects_under(self.exchange) if self.exchange else ():
                s3.delete(found.uri)
        except SpanflowError as error:
            self.left["the exchange"] = f"{error}. Repeat the command, with --text, when it is back"
        for path in self.states:
            path.unlink(missing_ok=True)
        for name in [*self.databases, *sorted(self.files, key=lambda name: name.startswith("sources/"))]:
            try:
                self._rewrite(name)
            except StuckError as error:
                self.left[name] = str(error)
            except OSError as error:
                self.left[name] = f"it could not be changed ({error.strerror})"
        forget(self.workspace, [name for name in self._emptied if pointer_of(self.workspace.root / name).is_file()])
        versioned = [name for name in self.files if pointer_of(self.workspace.root / name).is_file()]
        version_sources(self.workspace, [SourceFile(split="", name=name, fingerprint="") for name in versioned])

    def _rewrite(self, name: str) -> None:
        path = self.workspace.root / name
        if name in self.databases:
            scrub_database(path, self.post)
        elif (data := self.files[name]) is not None:
            with staged(path) as draft:
                draft.write_bytes(data)
        elif path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _md5(data: bytes) -> str:
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


def _listing(title: str, items: Sequence[str], most: int = _MOST_SHOWN) -> list[str]:
    more = [f"and {len(items) - most:,} more"] * (len(items) > most)
    return [title, *(f"  {item}" for item in (*items[:most], *more))] if items else []


def _asked(examples: Examples, history: History, id: str | None, text: str | None) -> Sentence:
    if (id is None) == (text is None):
        raise InputError("name the post by either --id or --text")
    if text is not None:
        if not Post([text]).texts:
            raise InputError("--text is empty")
        return sentence_from_text(text, None)
    wanted = str(id).strip()
    found = {
        derived_id(each): each
        for each in examples
        if each and each.provenance and wanted in (each.provenance.id, derived_id(each))
    }
    if len(found) > 1:
        choices = [printable(f"{own}  {each.origin}: {shorten(each.text)}") for own, each in found.items()]
        raise InputError("\n".join(_listing(f"several posts have the id {wanted}. Name one by its own:", choices)))
    if not found:
        advice = "To search for one that was erased or undone, or for any other, pass --text"
        raise InputError(f"{history.dataset} has no post with the id {wanted}. {advice}")
    return next(iter(found.values()))


def _committed(workspace: Workspace) -> Iterator[tuple[str, bytes]]:
    """Each version of each file that git has, in any commit, stash or DVC experiment."""
    listing = ["git", "rev-list", "--objects", "--all", "--reflog", "--indexed-objects"]
    lines = subprocess.run(listing, cwd=workspace.root, capture_output=True, check=False).stdout.splitlines()
    pipe = subprocess.PIPE
    with subprocess.Popen(["git", "cat-file", "--batch"], cwd=workspace.root, stdin=pipe, stdout=pipe) as git:
        assert git.stdin
        assert git.stdout
        for oid, _, name in (line.partition(b" ") for line in lines if b" " in line):
            git.stdin.write(oid + b"\n")
            git.stdin.flush()
            _, kind, size = git.stdout.readline().split()
            if (data := git.stdout.read(int(size) + 1)[:-1]) and kind == b"blob":
                yield os.fsdecode(name), data

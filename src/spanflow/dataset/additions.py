"""The batches that `add` stores, and the log that says which of them belong to a dataset.

Both lie in `sources/NAME.added/`. DVC versions the batches. Git versions the log, which holds no text and is only
ever appended to, so that two people's logs merge by themselves.
"""

import getpass
import json
import logging
import re
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple, Self

from spanflow.corpus.formats.jsons import to_json
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.record import to_record
from spanflow.corpus.sentence import Provenance, Sentence
from spanflow.dataset.sources import ADDED_SUFFIX, LOG, SourceFile, is_own, local_path, pointer_of, refuse_missing
from spanflow.errors import InputError, Origin
from spanflow.files import digest, sha256_of, write_text
from spanflow.migrations import Stored
from spanflow.settings.base import Settings
from spanflow.workspace.layout import SOURCES, Workspace

log = logging.getLogger(__name__)

ADDED = "added"
"""The `split` of a batch, each of whose sentences has its own."""

_KEY = "spanflow_added"
_UNLISTED = re.compile(r"[0-9]+-.*-[0-9a-f]{12}\.jsonl")
"""The name of a batch from before there was a log."""
_FOR_GIT = {".gitignore": f"!.git*\n!{LOG}\n", ".gitattributes": f"{LOG} merge=union\n"}


class Addition(NamedTuple):
    """A sentence of a batch. It remembers its split, or that it is `weak`, so that it never moves."""

    sentence: Sentence
    split: str


class Arrival(Settings):
    """When a source file joined its dataset, and who brought it."""

    time: str
    by: str | None = None


def added_folder(dataset: str) -> str:
    return f"{SOURCES}/{dataset}{ADDED_SUFFIX}"


def load_additions(path: Path, name: str) -> list[Addition]:
    """A batch of this or an earlier format. Messages call it `name`."""
    stored = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        with suppress(ValueError, KeyError, TypeError):
            stored.append(Stored.ADDITIONS.migrated(json.loads(line)[_KEY], Origin(name, number)))
            continue
        if line.strip():
            raise InputError("`spanflow add` did not write this. Move it elsewhere, and add it", Origin(name, number))
    sentences = read_corpus(path, role="optional", name=name).sentences if stored else []
    # The first format does not say which sentences were picks, but those all went to train.
    known = {"picked": all(each["split"] == "train" for each in stored)}
    return [
        Addition(sentence.with_provenance(**known | fields | {"origin": _origin(fields) or sentence.origin}), split)
        for sentence, (split, fields) in zip(sentences, ((s["split"], s["provenance"]) for s in stored), strict=True)
    ]


def _origin(fields: dict[str, Any]) -> Origin | None:
    return fields["origin"] and Origin(**fields["origin"])


def _line(sentence: Sentence, split: str) -> str:
    """A batch is an ordinary corpus in JSON Lines, with one more key."""
    plain = Sentence(sentence.text, sentence.offsets, tuple(replace(span, score=None) for span in sentence.spans))
    known = sentence.provenance or Provenance()
    origin = known.origin and replace(known.origin, file=Path(known.origin.file).name)
    stored = Stored.ADDITIONS.stamped({"split": split, "provenance": asdict(replace(known, origin=origin))})
    return to_json({**to_record(replace(plain, provenance=known)), _KEY: stored}) + "\n"


def _git(workspace: Workspace, *arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=workspace.home, capture_output=True, text=True, check=False)
    return done.stdout.strip()


def user_name(workspace: Workspace) -> str | None:
    """Who is at work: the name that git would put on a commit, or else the login."""
    with suppress(OSError, KeyError):
        return _git(workspace, "config", "user.name") or getpass.getuser()
    return None


def _read_log(path: Path) -> list[dict[str, Any]]:
    """Git's conflict markers are passed over, since both sides of a merge are wanted."""
    events = []
    for number, line in enumerate(path.read_bytes().splitlines() if path.is_file() else (), 1):
        if line.strip() and not line.startswith((b"<<<<<<<", b"=======", b"|||||||", b">>>>>>>")):
            try:
                events.append(Stored.DATASET_LOG.migrated(json.loads(line), Origin(str(path), number)))
            except ValueError:
                raise InputError("this line is damaged; restore it from git", Origin(str(path), number)) from None
    return events


def _append(path: Path, events: Iterable[dict[str, Any]]) -> None:
    lines = path.read_text(encoding="utf-8").splitlines() if path.is_file() else []
    lines += [to_json(Stored.DATASET_LOG.stamped(event)) for event in events]
    write_text(path, "".join(f"{line}\n" for line in lines))


@dataclass
class History:
    """What has happened to a dataset. Each event has a `time`, and is a `source`, an `add`, an `undo` or an `erase`.

    Erasures are also kept outside git, so that checking out an earlier commit does not take them back.
    """

    workspace: Workspace
    dataset: str
    events: list[dict[str, Any]]
    unsaved: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def load(cls, workspace: Workspace, dataset: str, sources: Sequence[SourceFile] = ()) -> Self:
        """Any of the `sources` that the log lacks arrives now, which lasts only if the history is saved."""
        history = cls(workspace, dataset, [])
        history.events = _read_log(history._log) + _read_log(history._erasures)
        listed = {event.get("add") for event in history.events}
        for name in history._from_before_the_log():
            if name not in listed:
                history.note(time="", add=name)
        arrived = history.arrivals
        if new := [file.name for file in sources if is_own(file) and file.name not in arrived]:
            time, by = history.now(), user_name(workspace)
            for name in dict.fromkeys(new):
                history.note(time=time, source=name, by=by)
        return history

    @property
    def _log(self) -> Path:
        return local_path(self.workspace, f"{added_folder(self.dataset)}/{LOG}")

    @property
    def _erasures(self) -> Path:
        return self.workspace.state / "erased" / f"{self.dataset}.log"

    def _stored(self) -> list[Path]:
        return sorted(local_path(self.workspace, added_folder(self.dataset)).glob("[!.]*.jsonl*"))

    def _from_before_the_log(self) -> list[str]:
        """Such a batch counts if this commit has its pointer. Until there is a log, so does one that never had any."""

        def counts(pointer: Path) -> bool:
            if pointer.is_file() or self._log.is_file():
                return pointer.is_file()
            return not _git(self.workspace, "log", "--all", "-1", "--format=%h", "--", str(pointer))

        paths = {path.with_name(path.name.removesuffix(".dvc")) for path in self._stored()}
        return sorted(path.name for path in paths if _UNLISTED.fullmatch(path.name) and counts(pointer_of(path)))

    def now(self) -> str:
        """The time for a new event. It is later than all others, even if a colleague's clock runs fast."""
        times = [datetime.fromisoformat(event["time"]) for event in self.events if event["time"]]
        now = max([datetime.now(UTC), *(time + timedelta(milliseconds=1) for time in times)])
        return now.isoformat(timespec="milliseconds")

    def note(self, **event: Any) -> None:
        """Add an event, which `save` stores."""
        self.events.append(event := {"time": event["time"] if "time" in event else self.now(), **event})
        self.unsaved.append(event)

    def save(self) -> None:
        if not self.unsaved:
            return
        for name, text in _FOR_GIT.items():
            if not self._log.with_name(name).exists():
                write_text(self._log.with_name(name), text)
        if erasures := [event for event in self.unsaved if "erase" in event]:
            _append(self._erasures, erasures)
        _append(self._log, self.unsaved)
        self.unsaved = []

    def _in_order(self) -> list[dict[str, Any]]:
        return sorted(self.events, key=lambda event: (event["time"], _number(name := event.get("add", "")), name))

    @property
    def batches(self) -> list[str]:
        """The names of those that were not undone, oldest first."""
        undone = {event.get("undo") for event in self.events}
        added = dict.fromkeys(event["add"] for event in self._in_order() if "add" in event)
        return [name for name in added if name not in undone]

    @property
    def arrivals(self) -> dict[str, Arrival]:
        events = [event for event in reversed(self._in_order()) if "source" in event]
        return {event["source"]: Arrival(time=event["time"], by=event["by"]) for event in events}

    @property
    def erased(self) -> list[str]:
        """The hashes of the posts that may not come back."""
        return sorted({key for event in self.events for key in event.get("erase", ())})

    @property
    def kept(self) -> dict[str, str]:
        """The split of each sentence that would have moved when a near-copy of it went, by its key."""
        return {key: split for event in self._in_order() for key, split in event.get("keep", {}).items()}

    def batch_files(self) -> list[SourceFile]:
        """The files of `batches`. One that is gone is an error, and any other file of the folder is not read."""
        workspace, folder = self.workspace, added_folder(self.dataset)
        names = [f"{folder}/{name}" for name in self.batches]
        present = [name for name in names if local_path(workspace, name).is_file()]
        refuse_missing(workspace, names if self._log.is_file() else [folder], [folder, *present], known=names)
        listed = {event.get("add") for event in self.events}
        for path in self._stored():
            if path.suffix == ".jsonl" and path.name not in listed:
                log.warning("%s/%s: not read, as %s does not list it. `spanflow add` takes it", folder, path.name, LOG)
        return [
            SourceFile(split=ADDED, name=name, fingerprint=sha256_of(local_path(workspace, name))) for name in names
        ]

    def add_batch(self, additions: Sequence[Addition]) -> str:
        """Store the sentences as the latest batch, save the history, and return the batch's path in the workspace."""
        time, origin = self.now(), additions[0].sentence.origin
        text = "".join(_line(sentence.with_provenance(added=time), split) for sentence, split in additions)
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", Path(origin.file).stem if origin else "")[:40].strip("-") or "batch"
        number = max((_number(event.get("add", "")) for event in self.events), default=0) + 1
        name = f"{number:04d}-{stem}.{digest(text)[:8]}.jsonl"
        write_text(self.workspace.root / added_folder(self.dataset) / name, text)
        self.note(time=time, add=name, sentences=len(additions))
        self.save()
        return f"{added_folder(self.dataset)}/{name}"


def _number(name: str) -> int:
    found = re.match(r"[0-9]+", name)
    return int(found[0]) if found else 0


def _suggested(workspace: Workspace) -> Path:
    return workspace.state / "suggested-v1.txt"


def remember_suggestions(workspace: Workspace, sentences: Iterable[Sentence]) -> None:
    """Keep their hashes, so that they go to train even if they come back in a format that drops their mark."""
    workspace.state.mkdir(exist_ok=True)
    with _suggested(workspace).open("a", encoding="ascii") as file:
        file.write("".join(f"{sentence_key(sentence)}\n" for sentence in sentences))


def suggested_keys(workspace: Workspace) -> set[str]:
    path = _suggested(workspace)
    return set(path.read_text(encoding="ascii").split()) if path.is_file() else set()

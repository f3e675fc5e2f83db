"""Tags the new files of a folder or an S3 prefix, each once.

What has been done is kept beside the outputs, as a receipt per file, so it holds for any machine that takes over.
"""

import logging
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from spanflow.corpus.bad_rows import BadRow, count_by_cause, write_rows
from spanflow.corpus.reading import stream_batches
from spanflow.corpus.record import Record
from spanflow.corpus.writing import write_corpus
from spanflow.curation.drift.check import Sample
from spanflow.errors import InputError, ServiceError, SpanflowError, UnavailableError
from spanflow.files import digest, read_versioned, sha256_of, write_versioned
from spanflow.pipeline.executor import exclusive
from spanflow.quality.findings import printable
from spanflow.receipts import RECEIPT, ChangedFileError, holds_work, read_receipt, write_receipt
from spanflow.report.terminal import verdict
from spanflow.settings.operations import TagDeployment
from spanflow.storage.locations import Folder, location_at
from spanflow.workspace.layout import Workspace

if TYPE_CHECKING:
    from spanflow.tagger.tagger import Tagger

log = logging.getLogger(__name__)

RECEIPTS = ".receipts"
DRIFT_REPORTS = ".drift"
BAD_ROWS = ".bad-rows"
_OWNER = "workspace"
_SUFFIXES = {"grouped": "txt"}
_NOT_DATA = re.compile(r"(^|/)(\.|~\$|__MACOSX/)|\.(part|partial|tmp|crdownload)$")
"""Hidden files, and those that an editor or a transfer is still writing."""
_LISTED = 100


@dataclass
class BatchSummary:
    """What became of each file of a batch, and of its drift check."""

    tagged: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    refused_before: list[str] = field(default_factory=list)
    drift: Record | None = None
    """What `spanflow drift --json` would print for all the files that were tagged."""
    drift_problems: list[str] = field(default_factory=list)

    def as_markdown(self) -> str:
        sections = {
            "Tagged": self.tagged,
            "Failed": list(self.failed.values()),
            "Refused before, and unchanged since": self.refused_before,
        }
        if self.drift_problems:
            sections["Problems with the drift check"] = self.drift_problems
        parts = [verdict(self.drift)] if self.drift else []
        for title, lines in sections.items():
            # Indented, so that a file's name or text is never read as Markdown.
            shown = [f"    {printable(' '.join(line.splitlines()))}" for line in lines[:_LISTED]]
            more = ["    ..."] if len(lines) > _LISTED else []
            parts += [f"{title}: {len(lines)}", "\n".join(shown + more)]
        return "\n\n".join(filter(None, parts))

    def raise_if_failed(self) -> None:
        if self.failed:
            first = next(iter(self.failed.values()))
            raise InputError(f"{len(self.failed)} failed and {len(self.tagged)} tagged. The first to fail: {first}")


@dataclass(frozen=True)
class Outcome:
    """Of one file: a sample of its texts for the drift check and the rows left out, or why it can't be read."""

    sample: Sample
    refusal: str | None = None
    bad_rows: list[BadRow] = field(default_factory=list)


def tag_copy(tagger: "Tagger", copy: Path, address: str, settings: TagDeployment, output: Path) -> Outcome:
    """Tag a local copy of the file at `address` into `output`."""
    sample, rejects = Sample(), list[BadRow]()
    try:
        batches = stream_batches(copy, settings.read, name=address, word_rules=tagger.word_rules, rejects=rejects)
        tagged = (sentence for batch in batches for sentence in tagger.stream(batch))
        write_corpus(sample.watching(tagged), output, settings.to, labels=tagger.tags, flat=tagger.flat)
    except InputError as error:
        return Outcome(Sample(), str(error))
    return Outcome(sample, bad_rows=rejects)


def _now() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}"


class Batch:
    """One run of a tagging deployment.

    Under `alone`, ask for the `new_files` and `tag` each; `summary` has the result.
    """

    def __init__(self, workspace: Workspace, settings: TagDeployment, find_model: Callable[[str], Path]) -> None:
        self.settings, self._find_model, self.summary = settings, find_model, BatchSummary()
        self.source, self.target = (location_at(each, workspace.root) for each in (settings.source, settings.target))
        self._receipts = location_at(self.target.address(RECEIPTS), workspace.root)
        self._issued: dict[str, list[str]] = defaultdict(list)
        self._root, self._state, self._sample = str(workspace.root.resolve()), workspace.state, Sample()
        self._lock = workspace.state / "locks" / f"tag-{digest(self.target.address())[:16]}.lock"

    def alone(self) -> AbstractContextManager[object]:
        """Waits only for other tagging into the same target. A training may go on meanwhile."""
        return exclusive(self._lock, "another run is tagging into this target")

    def new_files(self) -> dict[str, str]:
        """The name and fingerprint of each file that has no receipt for its present content."""
        if isinstance(self.source, Folder) and not self.source.path.is_dir():
            raise UnavailableError(f"{self.source.path}: there is no such folder; make it, or change `source`")
        files, receipts = self.source.files(), self._receipts.files()
        self._claim_target(is_claimed=_OWNER in receipts)
        for receipt in receipts:
            self._issued[receipt.partition("-")[0]].append(receipt)
        new = {}
        for name, fingerprint in files.items():
            done = any(self._receipt(name, fingerprint, outcome) in receipts for outcome in ("tagged", "partial"))
            if self._receipt(name, fingerprint, "refused") in receipts:
                self.summary.refused_before.append(name)
            elif not done and not _NOT_DATA.search(name):
                new[name] = fingerprint
        return new

    def load_model(self) -> None:
        """Once for the whole batch, and apart from its files: a missing champion is no fault of theirs."""
        log.info("tagging with %s", self._model[0])

    def tag(self, name: str, fingerprint: str) -> None:
        """A file that cannot be read gets a receipt too, and is not tried again until it changes."""
        tagger = self._model[1]
        with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch:
            copy, output = self._take(name, Path(scratch)), Path(scratch) / "out"
            outcome = tag_copy(tagger, copy, self.source.address(name), self.settings, output)
            self._conclude(name, fingerprint, outcome, output)

    @contextmanager
    def trying(self, name: str) -> Iterator[None]:
        """A failure in the block is noted as that file's, and stops no other. A server that is down stops them all."""
        try:
            yield
        except ServiceError:
            raise
        except Exception as error:
            self.fail(name, error)

    def fail(self, name: str, error: Exception) -> None:
        message = str(error) if isinstance(error, SpanflowError) else f"{self.source.address(name)}: {error!r}"
        log.warning("%s", message)
        self.summary.failed[name] = message

    def check_drift(self, threshold: float) -> None:
        """On all that has been tagged. If it has drifted, the report with its examples goes beside the outputs."""
        from spanflow.curation.drift.check import check, stored_profile

        if not self._sample.sentences():
            return
        tagger = self._model[1]
        self.summary.drift = found = check(tagger, stored_profile(tagger), self._sample, threshold)
        log.log(logging.WARNING if found.drifted else logging.INFO, "%s", verdict(found))
        if found.drifted:
            with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch:
                write_versioned(report := Path(scratch) / "report", found)
                self.target.put(report, f"{DRIFT_REPORTS}/{_now()}.json")

    def log_drift(self) -> None:
        from spanflow.registry.runs import log_drift

        if self.summary.drift:
            log_drift(self._state, self.settings.model, self.summary.drift, self._about)

    def drift_event(self) -> dict[str, Any] | None:
        """The payload of an alarm, if one is due. It holds no text."""
        found = self.summary.drift
        if not (found and found.drifted):
            return None
        numbers = {key: found[key] for key in ("score", "threshold", "texts", "signals")}
        return {"message": verdict(found), **self._about, **numbers}

    def drift_failed(self, error: Exception) -> None:
        message = str(error) if isinstance(error, SpanflowError) else repr(error)
        log.warning("the files are tagged, but the drift check had a problem: %s", message)
        self.summary.drift_problems.append(message)

    @property
    def _about(self) -> dict[str, str]:
        return {"model": self.settings.model, "folder": str(self._model[0]), "source": self.source.address()}

    @cached_property
    def _model(self) -> tuple[Path, "Tagger"]:
        from spanflow.tagger.tagger import Tagger

        folder = self._find_model(self.settings.model)
        return folder, Tagger.load(folder)

    def _claim_target(self, *, is_claimed: bool) -> None:
        """A second workspace would replace the outputs of files that have the same names as its own."""
        with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch:
            write_versioned(claim := Path(scratch) / _OWNER, {"workspace": self._root})
            if is_claimed:
                self._receipts.get(_OWNER, claim)
            else:
                self._receipts.put(claim, _OWNER)
            if (owner := read_versioned(claim)["workspace"]) != self._root:
                raise InputError(
                    f"{self.target.address()} is the target of the workspace {owner}; give this one its own. "
                    f"If this one takes its place, delete {self._receipts.address(_OWNER)}"
                )

    def _take(self, name: str, scratch: Path) -> Path:
        self.source.get(name, copy := scratch / f"in{PurePosixPath(name).suffix}")
        self._withdraw(name)
        return copy

    def _conclude(self, name: str, fingerprint: str, outcome: Outcome, output: Path) -> None:
        if outcome.refusal is not None:
            self._issue(name, fingerprint, "refused", output.parent, error=outcome.refusal)
            raise InputError(outcome.refusal)
        self._deliver(output, name)
        rows, sheet = outcome.bad_rows, f"{BAD_ROWS}/{name}.{_now()}.csv"
        if rows:
            write_rows(rows, output.with_name("sheet"))
            self.target.put(output.with_name("sheet"), sheet)
        address = self.target.address(self._output(name))
        self._issue(name, fingerprint, "partial" if rows else "tagged", output.parent, output=address)
        self.summary.tagged.append(name)
        self._sample.merge(outcome.sample)
        if rows:
            rest = f"The other rows are tagged, without {count_by_cause(rows)}"
            error = InputError(f"{rows[0].message}. {rest}. See {self.target.address(sheet)}", rows[0].origin)
            if not self.settings.read.skip_bad_rows:
                raise error
            log.warning("%s", error)

    def _output(self, name: str) -> str:
        """The whole name is kept, so that a.txt and a.csv get an output each."""
        return f"{name}.{_SUFFIXES.get(self.settings.to, self.settings.to)}"

    def _key(self, name: str) -> str:
        return digest(self._output(name))[:24]

    def _receipt(self, name: str, fingerprint: str, outcome: str) -> str:
        # Other reading options may make sense of a refused file or row, but are no reason to tag a file twice.
        options = self.settings.read.model_dump(exclude_defaults=True) if outcome != "tagged" else {}
        return f"{self._key(name)}-{digest([fingerprint, options])[:24]}.{outcome}.json"

    def _deliver(self, output: Path, name: str) -> None:
        """The output's hash is stored before the output, so that a run that is stopped between them can go on."""
        earlier, receipt, stored = output.with_name("earlier"), output.with_name("sums"), f"{self._key(name)}{RECEIPT}"
        if stored in self._issued:
            self._receipts.get(stored, receipt)
        known = read_receipt(receipt) | {(sha256_of(output), "-")}
        if not self.settings.force:
            with suppress(FileNotFoundError, UnavailableError):
                self.target.get(self._output(name), earlier)
            if holds_work(earlier, "-", known):
                how = "give the deployment `force: true`, which is its --force,"
                raise ChangedFileError(self.target.address(self._output(name)), how)
        write_receipt(receipt, known)
        self._receipts.put(receipt, stored)
        self.target.put(output, self._output(name))

    def _withdraw(self, name: str) -> None:
        """Without this, a file that changed and then changed back would keep the output of its other content."""
        for receipt in self._issued[self._key(name)]:
            self._receipts.remove(receipt)

    def _issue(self, name: str, fingerprint: str, outcome: str, scratch: Path, **details: str) -> None:
        about = {"source": self.source.address(name), "fingerprint": fingerprint, "model": str(self._model[0])}
        write_versioned(scratch / "receipt", {**about, "time": datetime.now(UTC).isoformat(), **details})
        self._receipts.put(scratch / "receipt", self._receipt(name, fingerprint, outcome))

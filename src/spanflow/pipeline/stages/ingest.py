"""The source files, byte for byte, and their sentences as three splits and the weak ones."""

import logging
from typing import Self

from pydantic import Field, TypeAdapter

from spanflow.corpus.normalise import fingerprints
from spanflow.corpus.reading import Note
from spanflow.corpus.store import save_sentences
from spanflow.dataset.additions import Arrival
from spanflow.dataset.scrubbing import Post, scrub_copies
from spanflow.dataset.sources import SourceFile, fetch_all
from spanflow.dataset.splits import Examples, is_erased
from spanflow.errors import UnavailableError
from spanflow.files import digest, write_versioned
from spanflow.pipeline.plan import Planner, QuickPlan, Subject
from spanflow.settings.data import Split
from spanflow.settings.reading import ReadOptions
from spanflow.workspace.layout import SPLITS, WEAK, DataFolder, Workspace

log = logging.getLogger(__name__)


class IngestPlan(QuickPlan):
    """A dataset's files, and how to read and split them."""

    stage = "ingest"
    makes_data = True
    code_in = ("corpus/**/*.py", "dataset/additions.py", "dataset/splits.py")
    sources: str
    """A hash of the dataset's sources as params.yaml lists them."""
    files: list[SourceFile]
    mirror: str
    read: ReadOptions
    split: Split
    arrivals: dict[str, Arrival] = Field(default_factory=dict)
    erased: list[str] = Field(default_factory=list)
    kept: dict[str, str] = Field(default_factory=dict)
    """These three are from the dataset's `History`."""

    @classmethod
    def of(cls, planner: Planner, subject: Subject) -> Self:
        name, dataset = subject.experiment.dataset, planner.dataset(subject)
        sources = digest(dataset.model_dump(mode="json", include={*SPLITS, "files", *[WEAK] * bool(dataset.weak)}))
        try:
            files = planner.files(name) + planner.added_files(name)
            arrivals = planner.history(name).arrivals
        except UnavailableError as error:
            earlier = _as_ingested(subject.earlier, sources, error)
            files, arrivals = earlier.files, earlier.arrivals
        return cls(
            sources=sources,
            files=files,
            mirror=planner.params.mirror,
            read=dataset.read,
            split=dataset.split,
            arrivals={file.name: arrivals[file.name] for file in files if file.name in arrivals},
            erased=planner.history(name).erased,
            kept=planner.history(name).kept,
        )


def _as_ingested(earlier: DataFolder | None, sources: str, error: UnavailableError) -> IngestPlan:
    if earlier is None or not earlier.raw.is_dir() or not earlier.plan("ingest").is_file():
        raise error
    plan = IngestPlan.load(earlier)
    if plan.sources != sources:
        raise error
    log.warning("%s Going on with the copy that DVC has.", error)
    return plan


def run(workspace: Workspace, name: str) -> None:
    data = workspace.data(name)
    plan = IngestPlan.load(data)
    paths = fetch_all(workspace, plan.files, plan.mirror, data.raw)
    examples = Examples.read(plan.files, paths, plan.read, plan.arrivals, workspace.home)
    erased = set(plan.erased)
    if withdrawn := [each for each in examples if is_erased(each, erased)]:
        log.warning("%s: this post was erased, and is left out. Remove it from this file too", withdrawn[0].origin)
        scrub_copies(paths, Post(each.text for each in withdrawn), plan.read)
    splits = examples.splits(plan.split, plan.erased, plan.kept)
    for split, sentences in splits.items():
        save_sentences(data.corpus(split), sentences)
    write_versioned(data.notes, {"notes": TypeAdapter(list[Note]).dump_python(examples.notes, mode="json")})
    counts = ", ".join(f"{len(own):,} {split}" for split, own in splits.items() if own or split != WEAK)
    log.info("sentences: %s; dataset %s", counts, fingerprints(splits)["dataset"])

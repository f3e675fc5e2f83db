"""The source files, byte for byte, and their sentences as three splits."""

import logging
from typing import Self

from pydantic import TypeAdapter

from spanflow.corpus.reading import Note
from spanflow.corpus.store import save_sentences
from spanflow.dataset.additions import read_splits
from spanflow.dataset.sources import SourceFile, fetch_all
from spanflow.errors import UnavailableError
from spanflow.files import digest, write_versioned
from spanflow.pipeline.plan import Planner, QuickPlan, Subject
from spanflow.settings.data import Split
from spanflow.settings.reading import ReadOptions
from spanflow.workspace.layout import SPLITS, DataFolder, Workspace

log = logging.getLogger(__name__)


class IngestPlan(QuickPlan):
    stage = "ingest"
    makes_data = True
    code_in = ("corpus/**/*.py",)
    sources: str
    """A hash of the dataset's sources as params.yaml lists them."""
    files: list[SourceFile]
    mirror: str
    read: ReadOptions
    split: Split

    @classmethod
    def of(cls, planner: Planner, subject: Subject) -> Self:
        name, dataset = subject.experiment.dataset, planner.dataset(subject)
        sources = digest(dataset.model_dump(mode="json", include={*SPLITS, "files"}))
        try:
            files = planner.files(name) + planner.added_files(name)
        except UnavailableError as error:
            files = _files_as_ingested(subject.earlier, sources, error)
        return cls(sources=sources, files=files, mirror=planner.params.mirror, read=dataset.read, split=dataset.split)


def _files_as_ingested(earlier: DataFolder | None, sources: str, error: UnavailableError) -> list[SourceFile]:
    if earlier is None or not earlier.raw.is_dir() or not earlier.plan("ingest").is_file():
        raise error
    plan = IngestPlan.load(earlier)
    if plan.sources != sources:
        raise error
    log.warning("%s Going on with the copy that DVC has.", error)
    return plan.files


def run(workspace: Workspace, name: str) -> None:
    data = workspace.data(name)
    plan = IngestPlan.load(data)
    paths = fetch_all(workspace, plan.files, plan.mirror, data.raw)
    splits, notes = read_splits(plan.files, paths, plan.read, plan.split, workspace.home)
    for split, sentences in splits.items():
        save_sentences(data.corpus(split), sentences)
    write_versioned(data.notes, {"notes": TypeAdapter(list[Note]).dump_python(notes, mode="json")})
    log.info("sentences: %s", ", ".join(f"{len(splits[split]):,} {split}" for split in SPLITS))

"""The source files, byte for byte, and their sentences as three splits."""

import logging

from pydantic import TypeAdapter

from spanflow.corpus.reading import Note, read_corpus
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import complete_splits
from spanflow.corpus.store import save_sentences
from spanflow.files import write_versioned
from spanflow.pipeline.plan import IngestPlan
from spanflow.workspace.layout import SPLITS, Workspace
from spanflow.workspace.sources import fetch_all

log = logging.getLogger(__name__)


def run(workspace: Workspace, name: str) -> None:
    data = workspace.data(name)
    plan = IngestPlan.load(data)
    given: dict[str, list[Sentence]] = {"train": []}
    notes: list[Note] = []
    for file, path in zip(plan.files, fetch_all(workspace, plan.files, plan.mirror, data.raw), strict=True):
        corpus = read_corpus(path, plan.read, name=file.name)
        given.setdefault(file.split, []).extend(corpus.sentences)
        notes += corpus.notes
    splits = complete_splits(given, plan.split)
    for split, sentences in splits.items():
        save_sentences(data.corpus(split), sentences)
    write_versioned(data.notes, {"notes": TypeAdapter(list[Note]).dump_python(notes, mode="json")})
    log.info("sentences: %s", ", ".join(f"{len(splits[split]):,} {split}" for split in SPLITS))

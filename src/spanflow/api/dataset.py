"""`spanflow.add`: labelled or corrected sentences join a dataset of a workspace."""

import logging
from contextlib import closing, suppress
from dataclasses import asdict
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any

from spanflow.api import workspace as workspaces
from spanflow.api.inputs import Labelled, Reading, corpus_of, settings_of
from spanflow.corpus.formats.review_status import MARK
from spanflow.corpus.reading import stream_batches
from spanflow.corpus.record import Record
from spanflow.dataset.adding import Added, add_corpus
from spanflow.dataset.additions import locate_added
from spanflow.dataset.sources import locate
from spanflow.errors import InputError, Origin
from spanflow.pipeline.dvc_cache import version_sources
from spanflow.pipeline.executor import only_run
from spanflow.progress import quietly
from spanflow.settings.data import Dataset
from spanflow.settings.loading import Configuration
from spanflow.settings.problems import require
from spanflow.settings.reading import ReadOptions
from spanflow.workspace.layout import Workspace

log = logging.getLogger(__name__)

_ABOUT_TYPES = {"relabel", "one_type"}
_FOR_ANY_LAYOUT = {*_ABOUT_TYPES, "skip_bad_rows", "accept_unchanged"}


def add(
    dataset: str,
    data: Labelled,
    *,
    workspace: str | PathLike[str] | None = None,
    read: Reading = None,
    train_only: bool = False,
) -> Record:
    """Add a labelled file or records to a dataset. A sentence that it already has gets the new labels.

    Suggested sentences go to train, as do all new ones with `train_only`. The result has the keys `file`, `added`,
    `replaced`, `unchanged`, `left_out` and `next`.
    """
    root = Workspace(workspaces.Workspace(workspace).root)
    configuration = Configuration.load(root.params)
    with configuration.explaining():
        require(dataset, configuration.params.datasets, "dataset")
    flags = settings_of(ReadOptions, read or {}, "read").model_dump(exclude_unset=True)
    path = Path(data).expanduser() if isinstance(data, str | PathLike) else None
    options = ReadOptions(**_inherited(root, configuration.params.datasets[dataset], path, flags) | flags)
    corpus = corpus_of(data, "data", options)
    if corpus.has_scores and not (options.accept_unchanged or "tag_column" in flags):
        raise InputError(
            "these are a model's spans, and nothing shows that a person has checked them. If you have checked them "
            "all, pass --accept-unchanged; to check only some, get them from `spanflow suggest`",
            Origin(str(path or "data")),
        )
    params, skip = configuration.params, options.skip_bad_rows
    with only_run(root):
        added = add_corpus(root, params, dataset, corpus, train_only=train_only, skip_bad_rows=skip)
        version_sources(root, locate_added(root, dataset))
    return Record(asdict(added))


def as_text(result: Record) -> str:
    return str(Added(**result))


def _inherited(workspace: Workspace, dataset: Dataset, path: Path | None, flags: dict[str, Any]) -> dict[str, Any]:
    """The dataset's reading options that hold for the new data. Only a file like its own shares their layout."""
    options = dataset.read.model_dump(exclude_defaults=True, exclude={"accept_unchanged"})
    is_file = path is not None and path.is_file()
    if not options or (path and is_file and _holds_suggestions(path)):
        return {}
    with quietly():
        extensions = {PurePosixPath(file.name).suffix.lower() for file in locate(workspace, dataset)}
    if not (path and is_file and path.suffix.lower() in extensions and flags.keys() <= _FOR_ANY_LAYOUT):
        options = {key: value for key, value in options.items() if key in _ABOUT_TYPES}
    if options:
        log.info("reading with the dataset's own %s", ", ".join(options))
    return options


def _holds_suggestions(path: Path) -> bool:
    with suppress(InputError), quietly(), closing(stream_batches(path)) as batches:
        first = next(iter(next(batches)), None)
        cells = first.kept.cells if first is not None and first.kept else {}
        return MARK in (cells["data"] if isinstance(cells.get("data"), dict) else cells)
    return False

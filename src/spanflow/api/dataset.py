"""The functions that change a workspace's dataset: `spanflow.add`, `undo`, `erase` and `forget`."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any

from spanflow.api import workspace as workspaces
from spanflow.api.inputs import Labelled, Reading, corpus_of, settings_of
from spanflow.corpus.prediction import Prediction
from spanflow.corpus.provenance import MARK, is_unmarked_output
from spanflow.corpus.reading import Corpus, stream_batches
from spanflow.corpus.record import Record
from spanflow.corpus.sentence import Sentence
from spanflow.dataset.adding import Confirm, Reversal, add_corpus, describe_reversals, undo_batch
from spanflow.dataset.additions import ADDED, History, added_folder, load_additions
from spanflow.dataset.answers import only_labelling
from spanflow.dataset.sources import ADDED_SUFFIX, SourceFile, locate
from spanflow.dataset.sources import forget as forget_sources
from spanflow.errors import InputError
from spanflow.pipeline.dvc_cache import version_sources
from spanflow.pipeline.executor import only_run
from spanflow.progress import quietly
from spanflow.settings.data import Dataset
from spanflow.settings.loading import Configuration
from spanflow.settings.params import Params
from spanflow.settings.problems import require
from spanflow.settings.reading import ReadOptions
from spanflow.workspace.layout import SOURCES, Workspace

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
    weak: bool = False,
    by: str | None = None,
    yes: bool | Confirm = False,
) -> Record:
    """Add a labelled file, records or sentences to a dataset as one batch. A sentence that it has gets the new labels.

    Suggested sentences go to train, as do all new ones with `train_only`. Labels from a model or a list need `weak`,
    and are then only trained on. `by` names who or what gave the labels. Rows that would undo later corrections are
    shown in a warning, and left out if the data seems to be an old file, unless `yes`.

    The result has the keys `file`, `added`, `replaced`, `unchanged`, `left_out` and `next`.
    """
    root, params = _opened(workspace, dataset)
    flags = settings_of(ReadOptions, read or {}, "read").model_dump(exclude_unset=True)
    path = Path(data).expanduser() if isinstance(data, str | PathLike) else None
    options = ReadOptions(**_inherited(root, params.datasets[dataset], path, flags) | flags)
    if path and path.is_file() and path.parent.suffix == ADDED_SUFFIX and _is_batch(path):
        corpus = Corpus([each.sentence for each in load_additions(path, str(path))], [])
    else:
        corpus = corpus_of(data, "data", options)
    if is_unmarked_output(corpus.has_scores, path, options):
        corpus = replace(corpus, sentences=[each.with_provenance(weak=True) for each in corpus.sentences])
    elif options.accept_unchanged:
        corpus = replace(corpus, sentences=list(map(_accepted, corpus.sentences)))

    def confirm(reversals: Sequence[Reversal], is_meant: bool) -> bool:
        log.warning("%s", describe_reversals(reversals))
        return bool(yes) or is_meant

    with only_run(root):
        added = add_corpus(
            root,
            params,
            dataset,
            corpus,
            train_only=train_only,
            weak=weak,
            by=by,
            skip_bad_rows=options.skip_bad_rows,
            confirm=yes if callable(yes) else confirm,
        )
        if added.file:
            version_sources(root, [SourceFile(split=ADDED, name=added.file, fingerprint="")])
    return Record(asdict(added))


def undo(
    dataset: str, batch: str | PathLike[str] | int | None = None, *, workspace: str | PathLike[str] | None = None
) -> Record:
    """Take a batch out of a dataset: the latest, or the one with this number or file. Its file is kept.

    The result has the keys `file`, `sentences` and `next`.
    """
    root, params = _opened(workspace, dataset)
    with only_run(root):
        return Record(asdict(undo_batch(root, params, dataset, None if batch is None else str(batch))))


def erase(
    dataset: str,
    *,
    id: str | int | None = None,
    text: str | None = None,
    workspace: str | PathLike[str] | None = None,
    yes: bool | Callable[[str], bool] = False,
) -> Record:
    """Remove a post, named by its `id` or `text`, from every file of the workspace and its DVC remotes, for good.

    Nothing changes without `yes`, which may be a function that is shown the plan. The result has the keys `erased`,
    `sentences`, `files`, `versions` (those that learnt from the post), `left` (each place that may still hold it, with
    the reason) and `summary`.
    """
    from spanflow.operations.erasing import Erasure

    root, params = _opened(workspace, dataset)
    with only_labelling(root), only_run(root):
        erasure = Erasure.plan(root, params, dataset, None if id is None else str(id), text)
        if erased := yes(str(erasure)) if callable(yes) else yes:
            erasure.carry_out()
    return Record(
        erased=erased,
        sentences=len({each.text for each in erasure.sentences}),
        files=sorted([*erasure.files, *erasure.databases]),
        versions=erasure.versions,
        left=erasure.left,
        summary=erasure.outcome() if erased else str(erasure),
    )


def forget(*sources: str | PathLike[str], workspace: str | PathLike[str] | None = None) -> list[str]:
    """Confirm that these sources, or the missing files under these folders, are meant to be gone. Returns them."""
    root = Workspace(workspaces.Workspace(workspace).root)
    histories = [History.load(root, folder.stem) for folder in (root.root / SOURCES).glob(f"*{ADDED_SUFFIX}")]
    batches = {f"{added_folder(each.dataset)}/{name}": each for each in histories for name in each.batches}
    gone = forget_sources(root, list(map(str, sources)), batches)
    for name in batches.keys() & gone:
        batches[name].note(undo=Path(name).name)
        batches[name].save()
    return gone


def _opened(workspace: str | PathLike[str] | None, dataset: str) -> tuple[Workspace, Params]:
    root = Workspace(workspaces.Workspace(workspace).root)
    configuration = Configuration.load(root.params)
    with configuration.explaining():
        require(dataset, configuration.params.datasets, "dataset")
    return root, configuration.params


def _accepted(sentence: Sentence) -> Sentence:
    """A file's rows are accepted as they are read, but a tagger's sentences may be passed as they are."""
    if not isinstance(sentence, Prediction):
        return sentence
    plain = Sentence(sentence.text, sentence.offsets, sentence.spans, sentence.provenance)
    return plain.with_provenance(weak=False, labeller=None)


def _is_batch(path: Path) -> bool:
    with suppress(InputError):
        return bool(load_additions(path, path.name))
    return False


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

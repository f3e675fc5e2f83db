"""Sentences that join a dataset later, or correct it. Each remembers its split, so that none ever moves."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from spanflow.corpus.formats.json_values import read_values
from spanflow.corpus.formats.jsons import write_objects
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.notes import Notes
from spanflow.corpus.reading import Note, read_corpora, read_corpus
from spanflow.corpus.record import to_record
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import open_source
from spanflow.corpus.splitting import complete_splits
from spanflow.corpus.store import load_sentences
from spanflow.corpus.writing import open_output
from spanflow.dataset.sources import ADDED_SUFFIX, SourceFile, local_path, refuse_missing
from spanflow.errors import InputError
from spanflow.files import sha256_of
from spanflow.settings.data import Split
from spanflow.settings.loading import Configuration
from spanflow.settings.reading import ReadOptions
from spanflow.workspace.layout import SOURCES, SPLITS, Workspace, is_corpus_name

_KEY, _FORMAT = "spanflow_added", 1
ADDED = "added"
"""The `split` of such a file, each of whose sentences has its own."""


class Addition(NamedTuple):
    sentence: Sentence
    split: str | None
    """None for the split that already has the sentence, or else train."""


def save_additions(path: Path, additions: Iterable[Addition]) -> None:
    """An ordinary corpus in JSON Lines, with one more key."""

    def record(sentence: Sentence, split: str | None) -> dict[str, object]:
        origin = sentence.origin and str(replace(sentence.origin, file=Path(sentence.origin.file).name))
        own = to_record(replace(sentence, kept=None).with_spans(replace(span, score=None) for span in sentence.spans))
        return {**own, _KEY: {"format": _FORMAT, "split": split, "from": origin}}

    with open_output(path) as file:
        write_objects((record(*each) for each in additions), file, as_list=False)


def load_additions(path: Path, name: str) -> list[Addition]:
    splits = []
    with open_source(path, ReadOptions(), "gold", Notes(), name) as source:
        for record, origin in read_values(source):
            match record.get(_KEY) if isinstance(record, dict) else None:
                case {"format": int() as version} if version > _FORMAT:
                    raise InputError(f"format {version} is from a later release; upgrade spanflow to read it", origin)
                case {"split": "train" | "dev" | "test" as split}:
                    splits.append(split)
                case _:
                    raise InputError("`spanflow add` did not write this. Move it elsewhere, and add it", origin)
    sentences = read_corpus(path, role="optional", name=name).sentences
    return [Addition(*pair) for pair in zip(sentences, splits, strict=True)]


def splits_with(
    given: Mapping[str, Sequence[Sentence]], additions: Sequence[Addition], settings: Split
) -> dict[str, list[Sentence]]:
    """`complete_splits`, and then each addition in place of all earlier copies of its sentence.

    An addition's split outranks a draw, but not a dev or test file that holds the sentence.
    """
    fair = [each for each in given["train"] if not each.picked] or given["train"]
    if len(fair) < len(given["train"]):
        additions = [*(Addition(each, None) for each in given["train"] if each.picked), *additions]
    before = complete_splits({**given, "train": fair}, settings)
    if not additions:
        return before
    latest = {sentence_key(each.sentence): each for each in additions}
    fixed, placed = given.keys() - {"train"}, set()
    splits: dict[str, list[Sentence]] = {name: [] for name in before}
    for name, sentences in before.items():
        for sentence in sentences:
            newer, split = latest.get(key := sentence_key(sentence), (sentence, None))
            splits[name if split is None or fixed & {name, split} else split].append(newer)
            placed.add(key)
    for key, (sentence, split) in latest.items():
        if key not in placed:
            splits[split or "train"].append(sentence)
    return splits


def added_folder(dataset: str) -> str:
    return f"{SOURCES}/{dataset}{ADDED_SUFFIX}"


def number_of(name: str) -> int:
    found = re.match(r"[0-9]+", Path(name).name)
    return int(found[0]) if found else 0


def _names(workspace: Workspace, dataset: str) -> list[str]:
    """Oldest first. Two people's files may share a number, and then their names decide."""
    folder = added_folder(dataset)
    names = [path.name for path in local_path(workspace, folder).glob("*.jsonl") if is_corpus_name(path.name)]
    return [f"{folder}/{name}" for name in sorted(names, key=lambda name: (number_of(name), name))]


def locate_added(workspace: Workspace, dataset: str) -> list[SourceFile]:
    folder, names = added_folder(dataset), _names(workspace, dataset)
    refuse_missing(workspace, [folder], [folder, *names])  # with the folder, the loss of the only file counts too
    return [SourceFile(split=ADDED, name=name, fingerprint=sha256_of(local_path(workspace, name))) for name in names]


def added_sentences(workspace: Workspace, dataset: str) -> list[Sentence]:
    """All that was added, whether or not a run has read it."""
    names = _names(workspace, dataset)
    return [each.sentence for name in names for each in load_additions(local_path(workspace, name), name)]


def read_splits(
    files: Sequence[SourceFile], paths: Sequence[Path], read: ReadOptions, split: Split, bad_rows_folder: Path | None
) -> tuple[dict[str, list[Sentence]], list[Note]]:
    """A dataset's three splits, from its files and the paths of their copies."""
    copies = list(zip(files, paths, strict=True))
    listed = [(file, path) for file, path in copies if file.split != ADDED]
    names = [file.name for file, _ in listed]
    corpora = read_corpora([path for _, path in listed], read, names=names, bad_rows_folder=bad_rows_folder)
    given: dict[str, list[Sentence]] = {"train": []}
    for (file, _), corpus in zip(listed, corpora, strict=True):
        given.setdefault(file.split, []).extend(corpus.sentences)
    additions: list[Addition] = []
    for file, path in copies:
        additions += load_additions(path, file.name) if file.split == ADDED else []
    return splits_with(given, additions, split), [note for corpus in corpora for note in corpus.notes]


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


def labelled_sentences(workspace: Workspace, model: str, folder: Path) -> Iterator[Sentence]:
    """Those in the splits on this machine, and those added since.

    They are of the experiment that the model is named after, or in whose folder it lies, or else of every experiment.
    """
    experiments = Configuration.load(workspace.params).params.experiments
    named = re.findall(r"^(?:models:/)?([^/@]+)", model)
    own = [name for name in experiments if folder.is_relative_to(workspace.run(name).path.resolve())]
    names = own or [name for name in named if name in experiments] or list(experiments)
    for path in (workspace.data(name).corpus(split) for name in names for split in SPLITS):
        if path.is_file():
            yield from load_sentences(path)
    for dataset in {experiments[name].dataset for name in names}:
        yield from added_sentences(workspace, dataset)

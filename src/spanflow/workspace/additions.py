"""What `spanflow add` has brought into a dataset: numbered files in sources/DATASET.added/."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from spanflow.corpus.additions import Addition, load_additions, splits_with
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.reading import Note, read_corpora
from spanflow.corpus.sentence import Sentence
from spanflow.files import sha256_of
from spanflow.settings.data import Split
from spanflow.settings.reading import ReadOptions
from spanflow.workspace.layout import Workspace
from spanflow.workspace.missing import refuse_missing
from spanflow.workspace.sources import ADDED_SUFFIX, FOLDER, SourceFile, is_corpus_name, local_path

ADDED = "added"
"""The `split` of such a file, each of whose sentences has its own."""


def added_folder(dataset: str) -> str:
    return f"{FOLDER}/{dataset}{ADDED_SUFFIX}"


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

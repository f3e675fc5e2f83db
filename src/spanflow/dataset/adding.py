"""Adds labelled sentences to a dataset, as one more file that DVC versions."""

import logging
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from spanflow.corpus.bad_rows import SKIPPED, BadRow, BadRowsError
from spanflow.corpus.formats.review_status import REJECTED, UNCHECKED
from spanflow.corpus.normalise import labelling, sentence_key
from spanflow.corpus.offsets import UNTYPED
from spanflow.corpus.reading import Corpus
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import split_of
from spanflow.dataset.additions import (
    Addition,
    added_folder,
    locate_added,
    number_of,
    read_splits,
    save_additions,
    suggested_keys,
)
from spanflow.dataset.sources import SourceFile, fetch_all, locate
from spanflow.errors import InputError, Origin
from spanflow.files import digest
from spanflow.progress import quietly
from spanflow.quality.findings import counted
from spanflow.settings.data import Dataset
from spanflow.settings.params import Params
from spanflow.workspace.layout import SPLITS, Workspace

log = logging.getLogger(__name__)

_LEFT_OUT = {
    UNCHECKED: ("unchecked", "that nobody accepted or corrected"),
    REJECTED: ("rejected", "rejected"),
    "not-annotated": ("unannotated", "skipped, rejected or never annotated"),
    SKIPPED: ("bad", "bad"),
}


@dataclass
class Added:
    """`added` and `replaced` count sentences by split, and `left_out` counts rows by cause."""

    dataset: str
    left_out: dict[str, int]
    file: str | None = None
    """The new source. None if nothing has changed."""
    added: dict[str, int] = field(default_factory=dict)
    replaced: dict[str, int] = field(default_factory=dict)
    unchanged: int = 0
    next: str | None = None
    """The command that trains on it, if an experiment uses the dataset."""

    def __str__(self) -> str:
        def by_split(counts: dict[str, int]) -> str:
            parts = ", ".join(f"{count:,} {split}" for split, count in counts.items())
            return counted(sum(counts.values()), "sentence") + f" ({parts})" * bool(parts)

        if self.file is None:
            lines = [f"Nothing has changed: {self.dataset} has it all already ({counted(self.unchanged, 'sentence')})."]
        else:
            lines = [f"Added {by_split(self.added)} to {self.dataset}."] * bool(self.added)
            lines += [f"Replaced the labels of {by_split(self.replaced)}."] * bool(self.replaced)
            lines += [f"{counted(self.unchanged, 'sentence')} already had these labels."] * bool(self.unchanged)
        if self.left_out:
            causes = ", ".join(
                f"{self.left_out[key]:,} {why}" for key, why in _LEFT_OUT.values() if key in self.left_out
            )
            lines.append(f"Left out {counted(sum(self.left_out.values()), 'row')}: {causes}.")
        if self.file is not None:
            lines.append(f"The change is stored in {self.file}. To share it, commit its .dvc file and use `dvc push`.")
            lines.append(
                f"Next:\n  {self.next}" if self.next else "No experiment in params.yaml uses this dataset yet."
            )
        return "\n".join(lines)


def _distinct(sentences: Sequence[Sentence], skip_bad_rows: bool) -> tuple[dict[str, Sentence], int]:
    """The sentences by key, and how many rows were skipped because copies of their sentence disagree."""
    first: dict[str, Sentence] = {}
    keys = [sentence_key(sentence) for sentence in sentences]
    bad, disputed = [], set()
    for key, sentence in zip(keys, sentences, strict=True):
        other = first.setdefault(key, sentence)
        if other is not sentence and labelling(other).keys() != labelling(sentence).keys():
            message = f"this sentence has other spans at {other.origin or 'an earlier place'}. Keep the right copy"
            bad.append(BadRow(sentence.origin or Origin("data"), "copies disagree", message, sentence.text, ""))
            disputed.add(key)
    if bad and not (skip_bad_rows and len(disputed) < len(first)):
        raise BadRowsError(bad, ending="No other row is left" if skip_bad_rows else None)
    if bad:
        log.warning("%s: %s. Sentences left out for this: %d", bad[0].origin, bad[0].message, len(disputed))
    return {key: each for key, each in first.items() if key not in disputed}, sum(key in disputed for key in keys)


def _refuse_unreadable(corpus: Corpus) -> None:
    for note in corpus.notes:
        if note.rule == "damaged-text" and 2 * note.count > len(corpus.sentences) > 1:
            advice = "Save it again from the original as xlsx or as CSV in UTF-8"
            raise InputError(f"most of this text has been damaged by a wrong encoding. {advice}", note.origin)


def _renamed_types(new: Sequence[Sentence], known: set[str], dataset: Dataset) -> dict[str, str]:
    """A type takes the dataset's spelling, and a phrase with no type gets the dataset's only one."""
    spellings = {name.casefold(): name for name in (*sorted(known), *(dataset.validation.labels or ()))}
    if len(spellings) == 1:
        spellings.setdefault(UNTYPED.casefold(), *spellings.values())
    renamed = {}
    for name, origin in {span.label: each.origin for each in reversed(new) for span in each.spans}.items():
        place, others = f"{origin}: " if origin else "", ", ".join(sorted(set(spellings.values()))) or "none"
        if (spelling := spellings.get(name.casefold())) is None:
            message = f"the type {name} is not among the dataset's: {others}. --relabel {name}=TYPE renames it"
            if dataset.validation.labels and dataset.validation.grades.unknown_labels == "error":
                raise InputError(f"{message}, or list it under validation.labels", origin)
            log.warning("%s%s", place, message)
        elif spelling != name:
            log.warning("%sthe type %s is read as %s, as the dataset has it", place, name, spelling)
            renamed[name] = spelling
    return renamed


def _with_types(sentence: Sentence, renamed: dict[str, str]) -> Sentence:
    return sentence.with_spans(replace(span, label=renamed.get(span.label, span.label)) for span in sentence.spans)


def _current(
    workspace: Workspace, params: Params, dataset: Dataset, files: Sequence[SourceFile]
) -> dict[str, list[tuple[str, Sentence]]]:
    """Each sentence's copies, with their splits, as the next run would have them."""
    with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch, quietly():
        paths = fetch_all(workspace, files, params.mirror, Path(scratch))
        splits, _ = read_splits(files, paths, dataset.read, dataset.split, None)
    copies: dict[str, list[tuple[str, Sentence]]] = {}
    for split in SPLITS:
        for sentence in splits[split]:
            copies.setdefault(sentence_key(sentence), []).append((split, sentence))
    return copies


def _next_command(params: Params, dataset: str) -> str | None:
    using = [name for name, experiment in params.experiments.items() if experiment.dataset == dataset]
    chosen = [name for name in using if name in params.default_experiments] or [n for n in using if n == dataset]
    if using and set(chosen) == set(params.default_experiments):
        return "spanflow run"
    return f"spanflow run {' '.join(chosen or using[:1])}" if using else None


def add_corpus(
    workspace: Workspace, params: Params, name: str, corpus: Corpus, *, train_only: bool, skip_bad_rows: bool
) -> Added:
    """Store what is new to the dataset `name`, or corrects it. Call it while no run is under way."""
    _refuse_unreadable(corpus)
    sentences, disputed = _distinct([each for each in corpus.sentences if each], skip_bad_rows)
    if not sentences:
        raise InputError("there is no sentence to add")
    left_out = Counter({"bad": disputed})
    for note in corpus.notes:
        if note.rule in _LEFT_OUT:
            left_out[_LEFT_OUT[note.rule][0]] += note.count
    result, dataset = Added(name, dict(+left_out)), params.datasets[name]
    # The name of the stored file ends with this, so that adding a batch again can't undo later corrections.
    ending = f"-{digest({key: sorted(labelling(each)) for key, each in sentences.items()})[:12]}.jsonl"

    with quietly():
        listed, earlier = locate(workspace, dataset), locate_added(workspace, name)
    if same := next((file.name for file in earlier if file.name.endswith(ending)), None):
        log.info("this was added before, as %s. Any later corrections of it stay", same)
        result.unchanged = len(sentences)
        return result
    current, suggested = _current(workspace, params, dataset, listed + earlier), suggested_keys(workspace)
    known = {span.label for copies in current.values() for _, each in copies for span in each.spans}
    renamed, given = _renamed_types(list(sentences.values()), known, dataset), {file.split for file in listed}
    new, corrections = [], []
    for key, read in sentences.items():
        sentence = _with_types(read, renamed)
        if key not in current:
            is_picked = train_only or sentence.picked or key in suggested
            new.append(Addition(sentence, "train" if is_picked else split_of(sentence, dataset.split, given)))
        elif any(labelling(old).keys() != labelling(sentence).keys() for _, old in current[key]):
            corrections.append(Addition(sentence, current[key][0][0]))
        else:
            result.unchanged += 1
    if new or corrections:
        origin = next(iter(sentences.values())).origin
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", Path(origin.file).stem if origin else "")[:40].strip("-") or "batch"
        number = max((number_of(file.name) for file in earlier), default=0) + 1
        result.file = f"{added_folder(name)}/{number:04d}-{stem}{ending}"
        save_additions(workspace.root / result.file, corrections + new)
        result.added, result.replaced, result.next = _counts(new), _counts(corrections), _next_command(params, name)
    return result


def _counts(additions: Sequence[Addition]) -> dict[str, int]:
    counts = Counter(each.split for each in additions)
    return {split: counts[split] for split in SPLITS if counts[split]}

"""What `add` does: new sentences and corrections become a batch of the dataset, and a batch can be undone."""

import logging
import shlex
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from spanflow.corpus.bad_rows import SKIPPED, BadRow, BadRowsError
from spanflow.corpus.near_copies import NearCopies
from spanflow.corpus.normalise import labelling, sentence_key
from spanflow.corpus.offsets import UNTYPED
from spanflow.corpus.provenance import REJECTED, UNCHECKED, is_weak, refuse_weak
from spanflow.corpus.reading import Corpus
from spanflow.corpus.sentence import Provenance, Sentence
from spanflow.corpus.splitting import split_of
from spanflow.dataset.additions import Addition, History, added_folder, load_additions, suggested_keys, user_name
from spanflow.dataset.sources import local_path, locate
from spanflow.dataset.splits import Examples, Splits, corrected, is_erased, splits_to_keep, usable_weak
from spanflow.errors import InputError, Origin
from spanflow.progress import quietly
from spanflow.quality.findings import counted, printable, shorten
from spanflow.settings.data import Dataset
from spanflow.settings.params import Params
from spanflow.workspace.layout import SPLITS, WEAK, Workspace

log = logging.getLogger(__name__)

_CAUSE_OF_NOTE = {UNCHECKED: "unchecked", REJECTED: "rejected", "not-annotated": "unannotated", SKIPPED: "bad"}
_CAUSES = {
    "unchecked": "that nobody accepted or corrected",
    "rejected": "rejected",
    "unannotated": "skipped, rejected or never annotated",
    "bad": "bad",
    "erased": "erased earlier",
    "held_out": "too like a sentence of dev or test to be trained on",
    "gold": "that people have labelled, or that are too like a sentence of dev or test",
    "outdated": "that would undo a later correction (--yes takes them)",
}
_MOST_SHOWN = 10


class Reversal(NamedTuple):
    """A sentence as a file has it, with labels that were corrected since, and as the dataset has it now."""

    given: Sentence
    now: Sentence


Confirm = Callable[[Sequence[Reversal], bool], bool]
"""Says whether to undo later corrections. It is also told whether that seems meant."""


def describe_reversals(reversals: Sequence[Reversal]) -> str:
    def spans(sentence: Sentence) -> str:
        return shorten(", ".join(f"[{sentence.phrase(span)}]{span.label}" for span in sentence.spans)) or "no span"

    lines = [f"This would undo {counted(len(reversals), 'later correction')}:"]
    for given, now in reversals[:_MOST_SHOWN]:
        lines += [f"  {given.origin}: {shorten(given.text)}", f"    now, from {now.origin}: {spans(now)}"]
        lines.append(f"    would be: {spans(given)}")
    lines += [f"  and {len(reversals) - _MOST_SHOWN:,} more"] * (len(reversals) > _MOST_SHOWN)
    return "\n".join(map(printable, lines))


@dataclass
class Added:
    """`added` and `replaced` count sentences by split or as `weak`, and `left_out` counts rows by cause."""

    dataset: str
    left_out: dict[str, int]
    file: str | None = None
    """The new batch. None if nothing has changed."""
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
            has = f": {self.dataset} has {counted(self.unchanged, 'sentence')} of it already" * bool(self.unchanged)
            lines = [f"Nothing has changed{has}."]
        else:
            lines = [f"Added {by_split(self.added)} to {self.dataset}."] * bool(self.added)
            lines += [f"Replaced the labels of {by_split(self.replaced)}."] * bool(self.replaced)
            lines += [f"{counted(self.unchanged, 'sentence')} already had these labels."] * bool(self.unchanged)
        if self.left_out:
            causes = ", ".join(f"{self.left_out[key]:,} {why}" for key, why in _CAUSES.items() if key in self.left_out)
            lines.append(f"Left out {counted(sum(self.left_out.values()), 'row')}: {causes}.")
        if self.file is not None:
            lines.append(f"The batch is {self.file}. To share it, commit its folder and use `dvc push`.")
            lines.append(f"To take it back: spanflow add {shlex.quote(self.dataset)} --undo")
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


def next_command(params: Params, dataset: str) -> str | None:
    """The command that trains on the dataset, if an experiment uses it."""
    using = [name for name, experiment in params.experiments.items() if experiment.dataset == dataset]
    chosen = [name for name in using if name in params.default_experiments] or [n for n in using if n == dataset]
    if using and set(chosen) == set(params.default_experiments):
        return "spanflow run"
    return f"spanflow run {' '.join(chosen or using[:1])}" if using else None


def _placed(new: Sequence[Sentence], splits: Splits, dataset: Dataset, given: set[str]) -> list[Addition]:
    """A sentence goes where its near-copies are, and one that has none draws its split.

    A pick goes to train, and so do its new near-copies. It is left out if it would take dev or test there.
    """
    known = [split for split in SPLITS for _ in splits[split]]
    index = NearCopies(each for split in SPLITS for each in splits[split])
    index.settle()
    near = [[known[number] for number in index.add(each) if number < len(known)] for each in new]
    groups = [index.leader(len(known) + number) for number in range(len(new))]
    with_picks = {group for group, each in zip(groups, new, strict=True) if each.picked}
    additions = []
    for sentence, group, sides in zip(new, groups, near, strict=True):
        if group < len(known):
            split = known[group] if known[group] in sides or not sides else sides[0]
        else:
            split = "train" if group in with_picks else split_of(new[group - len(known)], dataset.split, given)
        if split == "train" or not sentence.picked:
            additions.append(Addition(sentence, split))
    return additions


def _people_only(corpus: Corpus, skip_bad_rows: bool, left_out: Counter[str]) -> list[Sentence]:
    """What is left of a model's file, once the rows that nobody checked are gone, is no fair draw."""
    checked = [each for each in corpus.sentences if each and not is_weak(each)]
    if not (skip_bad_rows and checked):
        refuse_weak(corpus.sentences, "pass --weak")
    left_out["unchecked"] += (unchecked := sum(map(bool, corpus.sentences)) - len(checked))
    return [each.with_provenance(picked=True) for each in checked] if unchecked else checked


def add_corpus(
    workspace: Workspace,
    params: Params,
    name: str,
    corpus: Corpus,
    *,
    train_only: bool = False,
    weak: bool = False,
    by: str | None = None,
    skip_bad_rows: bool = False,
    confirm: Confirm = lambda reversals, is_meant: is_meant,
) -> Added:
    """Store what is new to the dataset `name`, or corrects it, as a batch. Call it while no run is under way.

    `by` names who or what gave the labels. With `weak` they are only trained on.
    """
    _refuse_unreadable(corpus)
    left_out = Counter[str]()
    for note in corpus.notes:
        left_out[_CAUSE_OF_NOTE.get(note.rule, "")] += note.count * (note.rule in _CAUSE_OF_NOTE)
    offered = list(filter(None, corpus.sentences)) if weak else _people_only(corpus, skip_bad_rows, left_out)
    sentences, disputed = _distinct(offered, skip_bad_rows)
    if not sentences:
        raise InputError("there is no sentence to add")
    left_out["bad"] += disputed

    dataset = params.datasets[name]
    with quietly():
        sources = locate(workspace, dataset)
        history = History.load(workspace, name, sources)
        examples = Examples.load(params, history, sources)
        splits = examples.splits(dataset.split, erased := set(history.erased), history.kept)
    types = {span.label for own in splits.values() for each in own for span in each.spans}
    renamed = _renamed_types(list(sentences.values()), types, dataset) if types else {}
    picks, user = suggested_keys(workspace), None if weak else user_name(workspace)
    taken = []
    for key, sentence in sentences.items():
        known = sentence.provenance or Provenance()
        own = known.labeller if known.weak or not is_weak(sentence) else "model"
        labeller = by or own or user or (known.origin and Path(known.origin.file).name)
        picked = not weak and (train_only or known.picked or key in picks)
        if is_erased(sentence, erased):
            left_out["erased"] += 1
        else:
            taken.append(_with_types(sentence, renamed).with_provenance(labeller=labeller, picked=picked, weak=weak))

    if weak:
        left_out["gold"] = len(taken) - len(taken := usable_weak(taken, splits))
    new, corrections, unchanged = _compared(taken, {WEAK: splits[WEAK]} if weak else {s: splits[s] for s in SPLITS})
    reversals, is_repeat = ([], False) if weak else _reversals(corrections, examples, taken)
    if reversals and not confirm(reversals, len(reversals) == len(taken) or not is_repeat):
        outdated = {sentence_key(each.given) for each in reversals}
        corrections = [each for each in corrections if sentence_key(each.sentence) not in outdated]
        left_out["outdated"] = len(outdated)
    given = {file.split for file in sources}
    additions = [Addition(each, WEAK) for each in new] if weak else _placed(new, splits, dataset, given) if new else []
    left_out["held_out"] = len(new) - len(additions)

    result = Added(name, dict(+left_out), None, _counts(additions), _counts(corrections), unchanged)
    if additions or corrections:
        result.file, result.next = history.add_batch(corrections + additions), next_command(params, name)
    return result


def _compared(
    sentences: Sequence[Sentence], splits: Mapping[str, Sequence[Sentence]]
) -> tuple[list[Sentence], list[Addition], int]:
    """Those that the splits lack, those that they label otherwise, and the number of the rest."""
    copies: dict[str, list[Addition]] = {}
    for split, held in splits.items():
        for sentence in held:
            copies.setdefault(sentence_key(sentence), []).append(Addition(sentence, split))
    new, corrections = [], []
    for sentence in sentences:
        if not (known := copies.get(sentence_key(sentence))):
            new.append(sentence)
        elif any(labelling(old).keys() != labelling(sentence).keys() for old, _ in known):
            corrections.append(Addition(corrected(known[0].sentence, sentence), known[0].split))
    return new, corrections, len(sentences) - len(new) - len(corrections)


def _reversals(
    corrections: Sequence[Addition], examples: Examples, offered: Sequence[Sentence]
) -> tuple[list[Reversal], bool]:
    """The corrections that bring back labels which a batch has replaced.

    Also whether the `offered` sentences repeat most of a source or batch that had those labels, as an old file does.
    """
    now = {sentence_key(sentence): sentence for sentence, split in examples.additions if split != WEAK}
    keys = {sentence_key(sentence) for sentence, _ in corrections} & now.keys()
    given = {sentence_key(each): each for each in offered}
    sizes, repeated, reversed_ = Counter[object](), dict[object, int](), dict[str, list[object]]()
    for old in filterfalse(is_weak, examples) if keys else ():
        sizes[batch := (old.origin and old.origin.file, old.provenance and old.provenance.added)] += 1
        if (key := sentence_key(old)) in given and labelling(old).keys() == labelling(given[key]).keys():
            repeated[batch] = repeated.get(batch, 0) + 1
            if key in keys:
                reversed_.setdefault(key, []).append(batch)
    is_repeat = any(2 * repeated[batch] > sizes[batch] for batches in reversed_.values() for batch in batches)
    return [Reversal(sentence, now[key]) for key, sentence in given.items() if key in reversed_], is_repeat


def _counts(additions: Sequence[Addition]) -> dict[str, int]:
    counts = Counter(each.split for each in additions)
    return {split: counts[split] for split in (*SPLITS, WEAK) if counts[split]}


@dataclass
class Undone:
    """A batch that no longer belongs to its dataset. `sentences` is None if its file is gone."""

    dataset: str
    file: str
    sentences: int | None
    next: str | None

    def __str__(self) -> str:
        lines = [f"Took {self.file} out of {self.dataset}."]
        if self.sentences is not None:
            lines.append(f"Its {counted(self.sentences, 'sentence')} stay in that file, which can be added again.")
        return "\n".join(lines + [f"Next:\n  {self.next}"] * bool(self.next))


def undo_batch(workspace: Workspace, params: Params, name: str, batch: str | None = None) -> Undone:
    """Take the latest batch out of the dataset, or the one with this number or file name. Later ones stay."""
    dataset = params.datasets[name]
    with quietly():
        sources = locate(workspace, dataset)
    history = History.load(workspace, name, sources)
    chosen = _chosen(history, batch)
    file, count = f"{added_folder(name)}/{chosen}", None
    keep: dict[str, str] = {}

    def splits() -> Splits:
        with quietly():
            return Examples.load(params, history, sources).splits(dataset.split, history.erased, history.kept)

    before = splits() if (path := local_path(workspace, file)).is_file() else None
    history.note(undo=chosen, keep=keep)
    if before:
        count = len(load_additions(path, file))
        keep |= splits_to_keep(before, splits())
    history.save()
    return Undone(name, file, count, next_command(params, name))


def _chosen(history: History, batch: str | None) -> str:
    if not history.batches:
        raise InputError(f"{history.dataset} has no batch to undo")
    if batch is None:
        return history.batches[-1]
    number = f"{int(batch):04d}-" if batch.isdecimal() else None
    found = [name for name in history.batches if (name.startswith(number) if number else name == Path(batch).name)]
    if len(found) != 1:
        raise InputError("\n  ".join([f"name one of the batches of {history.dataset}:", *(found or history.batches)]))
    return found[0]

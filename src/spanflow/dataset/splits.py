"""A dataset's sources and batches, put together as train, dev and test, and the weak sentences beside them."""

import logging
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from spanflow.corpus.near_copies import FEWEST_WORDS, apart_from, gist_of, keys_of, leaders
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.offsets import UNTYPED
from spanflow.corpus.provenance import derived_id, is_weak
from spanflow.corpus.reading import Note, read_corpora
from spanflow.corpus.sentence import Provenance, Sentence
from spanflow.corpus.splitting import complete_splits, split_of
from spanflow.corpus.store import load_sentences
from spanflow.dataset.additions import ADDED, Addition, Arrival, History, added_folder, load_additions
from spanflow.dataset.sources import SourceFile, fetch_all, local_path, locate
from spanflow.errors import InputError
from spanflow.progress import quietly
from spanflow.quality.findings import counted
from spanflow.settings.data import Split
from spanflow.settings.loading import Configuration
from spanflow.settings.params import Params
from spanflow.settings.reading import ReadOptions
from spanflow.tagger.lists import commonest_type
from spanflow.workspace.layout import SCORED, SPLITS, WEAK, Workspace

log = logging.getLogger(__name__)

Splits = dict[str, list[Sentence]]


def erasure_keys(sentence: Sentence) -> set[str]:
    """The hashes by which an erased post is known again. The retweets of a long one share the second."""
    return {*keys_of(sentence)[: 2 if len(gist_of(sentence.text).split()) >= FEWEST_WORDS else 1]}


def is_erased(sentence: Sentence, erased: Collection[str]) -> bool:
    return bool(erased) and any(key in erased for key in erasure_keys(sentence))


@dataclass
class Examples:
    """All that a dataset's files hold, each sentence with its id and provenance."""

    given: Splits
    """The sources' sentences, under the split that params.yaml lists their file for."""
    additions: list[Addition]
    """Those of the batches, oldest first."""
    notes: list[Note] = field(default_factory=list)

    @classmethod
    def read(
        cls,
        files: Sequence[SourceFile],
        paths: Sequence[Path],
        options: ReadOptions,
        arrivals: Mapping[str, Arrival],
        bad_rows_folder: Path | None = None,
    ) -> Self:
        """From the files and the paths of their copies. A model's labels are weak wherever they lie."""
        copies = list(zip(files, paths, strict=True))
        listed = [(file, path) for file, path in copies if file.split != ADDED]
        names = [file.name for file, _ in listed]
        corpora = read_corpora([path for _, path in listed], options, names=names, bad_rows_folder=bad_rows_folder)
        examples = cls({"train": [], WEAK: []}, [], [note for corpus in corpora for note in corpus.notes])
        for (file, _), corpus in zip(listed, corpora, strict=True):
            arrival = arrivals.get(file.name)
            if arrival and file.split == WEAK:
                arrival = Arrival(time=arrival.time, by=Path(file.name).name)
            examples._take(file.split, [_identified(each, arrival) for each in corpus.sentences])
        for file, path in copies:
            batch = load_additions(path, file.name) if file.split == ADDED else []
            examples.additions += [Addition(_identified(sentence, None), split) for sentence, split in batch]
        return examples

    @classmethod
    def load(cls, params: Params, history: History, sources: Sequence[SourceFile]) -> Self:
        """As the next run would read them."""
        with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch, quietly():
            files = [*sources, *history.batch_files()]
            paths = fetch_all(history.workspace, files, params.mirror, Path(scratch))
            return cls.read(files, paths, params.datasets[history.dataset].read, history.arrivals)

    def _take(self, split: str, sentences: list[Sentence]) -> None:
        weak = sentences if split == WEAK else list(filter(is_weak, sentences))
        if weak and split in SCORED:
            raise InputError(
                f"a model or a list gave these labels, and {split} is only for people's. Check them and write yes "
                "under accept, or list the file under the dataset's weak",
                weak[0].origin,
            )
        if weak and split != WEAK:
            count = counted(len(weak), "sentence")
            log.warning("%s: read as weak labels, since no person has accepted them (%s)", weak[0].origin, count)
        self.given[WEAK] += [each.with_provenance(weak=True) for each in weak]
        if split != WEAK:
            self.given.setdefault(split, []).extend(each for each in sentences if not is_weak(each))

    def __iter__(self) -> Iterator[Sentence]:
        """Every labelling of every sentence, replaced or not."""
        yield from (sentence for sentences in self.given.values() for sentence in sentences)
        yield from (each.sentence for each in self.additions)

    def splits(self, settings: Split, erased: Collection[str] = (), kept: Mapping[str, str] | None = None) -> Splits:
        """Train, dev, test and weak, with each sentence's latest labels. `erased` and `kept` are the `History`'s."""
        erased = set(erased)
        given = {name: [each for each in own if not is_erased(each, erased)] for name, own in self.given.items()}
        additions = [each for each in self.additions if not is_erased(each.sentence, erased)]
        weak = given.pop(WEAK) + [sentence for sentence, split in additions if split == WEAK]
        gold = _gold(given, [each for each in additions if each.split != WEAK], settings, kept or {})
        weak = usable_weak(list({sentence_key(each): each for each in weak if each}.values()), gold)
        known = {span.label for each in gold["train"] for span in each.spans}
        usual = UNTYPED if UNTYPED in known else commonest_type(gold["train"])
        typed = (
            [replace(span, label=usual) if span.label == UNTYPED else span for span in each.spans] for each in weak
        )
        weak = list(map(Sentence.with_spans, weak, typed))
        if known and (others := {span.label: each for each in weak for span in each.spans if span.label not in known}):
            label, sentence = next(iter(others.items()))
            log.warning("%s: no gold has the type %s, so it is not learnt; see `relabel`", sentence.origin, label)
        return gold | {WEAK: weak}


def _identified(sentence: Sentence, arrival: Arrival | None) -> Sentence:
    known = sentence.provenance or Provenance()
    came = {"added": arrival.time, "labeller": known.labeller or arrival.by} if arrival else {}
    return sentence.with_provenance(id=known.id or derived_id(sentence), **came)


def corrected(old: Sentence, new: Sentence) -> Sentence:
    """New labels change neither an example's id nor how it was drawn."""
    known, own = old.provenance or Provenance(), new.provenance or Provenance()
    is_derived = known.id in (None, derived_id(old))
    return new.with_provenance(id=(own.id if is_derived else None) or known.id, picked=known.picked)


def _gold(given: Splits, additions: Sequence[Addition], settings: Split, kept: Mapping[str, str]) -> Splits:
    """Each addition takes the place of all earlier copies of its sentence.

    Its split outranks a draw, but not a dev or test file that holds the sentence. A source's picks count as additions.
    """
    fair = [each for each in given["train"] if not each.picked] or given["train"]
    picks = [each for each in given["train"] if each.picked] if len(fair) < len(given["train"]) else []
    later = [*picks, *(each.sentence for each in additions)]
    latest, fixed = {sentence_key(each): each for each in later}, given.keys() - {"train"}
    placed = dict.fromkeys(set(map(sentence_key, picks)) - set(map(sentence_key, fair)), "train")
    placed |= {**kept, **{sentence_key(sentence): split for sentence, split in additions}}
    leading = fair if fixed.issuperset(SCORED) else _leaders(fair, later)
    leader_of = {sentence_key(sentence): leader for sentence, leader in zip(fair, leading, strict=True)}
    splits: Splits = {name: [] for name in SPLITS}
    seen, moved = set(), []
    for name, sentences in complete_splits({**given, "train": fair}, settings, leading).items():
        for sentence in sentences:
            seen.add(key := sentence_key(sentence))
            leader = sentence_key(leader_of[key]) if name not in fixed else key
            split = placed.get(key) or placed.get(leader, name)
            split = name if fixed & {name, split} else split
            splits[split].append(corrected(sentence, latest[key]) if key in latest else sentence)
            if leader != key and key not in placed and split != split_of(sentence, settings, fixed):
                moved.append(sentence)
    if moved:
        what = "moved to the split of an earlier near-copy, from the one that its own text draws"
        log.warning("%s: %s (%s)", moved[0].origin, what, counted(len(moved), "sentence"))
    for key, sentence in latest.items():
        if key not in seen:
            splits[placed[key]].append(sentence)
    return splits


def _leaders(sources: Sequence[Sentence], additions: Sequence[Sentence]) -> list[Sentence]:
    """A source may follow an addition that came before it. One with no time came just after the first sources."""
    times = [(each.provenance and each.provenance.added) or "" for each in (*sources, *additions)]
    first = min(times[: len(sources)], default="")
    times[len(sources) :] = [time or f"{first} " for time in times[len(sources) :]]
    return leaders([*sources, *additions], times)[: len(sources)]


def usable_weak(weak: Sequence[Sentence], gold: Mapping[str, Sequence[Sentence]]) -> list[Sentence]:
    """Those for which people have given no labels, and that are no near-copy of a sentence of dev or test."""
    if not weak:
        return []
    labelled = {sentence_key(each) for split in SPLITS for each in gold.get(split, ())}
    held_out = (each for split in SCORED for each in gold.get(split, ()))
    return apart_from(held_out, [each for each in weak if sentence_key(each) not in labelled])


def splits_to_keep(before: Splits, after: Splits) -> dict[str, str]:
    """The earlier split of each gold sentence that a change would move, by its key."""
    earlier, later = ({sentence_key(each): name for name in SPLITS for each in own[name]} for own in (before, after))
    return {key: split for key, split in earlier.items() if later.get(key, split) != split}


def current_splits(workspace: Workspace, params: Params, dataset: str) -> Splits:
    """Train, dev, test and weak as the next run would have them. Nothing in the workspace changes."""
    with quietly():
        sources = locate(workspace, params.datasets[dataset])
        history = History.load(workspace, dataset, sources)
        return Examples.load(params, history, sources).splits(
            params.datasets[dataset].split, history.erased, history.kept
        )


def erased_keys(workspace: Workspace) -> set[str]:
    """The `erasure_keys` of every post that was erased from any of the workspace's datasets."""
    datasets = Configuration.load(workspace.params).params.datasets
    return {key for dataset in datasets for key in History.load(workspace, dataset).erased}


def labelled_sentences(workspace: Workspace, model: str, folder: Path) -> Iterator[Sentence]:
    """Those that people have labelled in the splits on this machine, and in the batches added since.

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
        for name in (f"{added_folder(dataset)}/{batch}" for batch in History.load(workspace, dataset).batches):
            if (path := local_path(workspace, name)).is_file():
                yield from (sentence for sentence, split in load_additions(path, name) if split != WEAK)

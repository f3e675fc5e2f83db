"""Checks the tokenizer and splits every word into pieces, once for all the runs that share them."""

import logging
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save
from tokenizers import Tokenizer

from spanflow.corpus.codec import label_set, tags_of
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.posts import new_to
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.store import load_sentences, save_sentences
from spanflow.errors import InputError
from spanflow.files import read_versioned, sha256_of, staged, write_versioned
from spanflow.settings.model import Subwords
from spanflow.tagger.encoder.cached import files_holding
from spanflow.tagger.encoder.inspection import TokenizerFindings, examine, open_encoder
from spanflow.tagger.encoder.sources import TOKENIZER
from spanflow.tagger.encoder.subwords import Pieces, Splitter
from spanflow.tagger.encoder.windows import Frame
from spanflow.tagger.folder import TRAINED_ON
from spanflow.tagger.heads.decoders import TagSet

log = logging.getLogger(__name__)

_SUMMARY = "prepared.json"
_NOTABLE_UNKNOWN_SHARE = 0.005


@dataclass(frozen=True)
class Prepared:
    """A folder that `prepare` wrote: each split's sentences and pieces, the labels, and the shape of a window."""

    folder: Path
    splits: list[str]
    grammar: TagSet
    frame: Frame
    normalise: bool
    first_labels: tuple[str, ...] = ()
    """The classes of a first phase that teaches another task."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """For dev and test, the number of sentences that were left out because a teacher had learnt from them."""

    @classmethod
    def read(cls, folder: Path) -> "Prepared":
        stored = read_versioned(folder / _SUMMARY)
        grammar, frame = TagSet(**stored["grammar"]), Frame(**stored["frame"])
        first_labels, left_out = tuple(stored.get("first_labels", ())), stored.get("left_out", {})
        return cls(folder, stored["splits"], grammar, frame, stored["normalise"], first_labels, left_out)

    @staticmethod
    def has_lessons(folder: Path) -> bool:
        """False where the pipeline found nothing to learn from, and a word list is to be the model."""
        return (folder / _SUMMARY).is_file()

    def load(self, split: str) -> tuple[list[Sentence], list[Pieces]]:
        sentences = load_sentences(self.folder / f"{split}.jsonl")
        arrays = load_file(self.folder / f"{split}.safetensors")
        counts = np.split(arrays["counts"], np.cumsum([len(sentence) for sentence in sentences], dtype=np.int64))[:-1]
        ids = np.split(arrays["ids"], np.cumsum([each.sum() for each in counts], dtype=np.int64))[:-1]
        return sentences, list(map(Pieces, ids, counts))


def prepare(
    splits: Mapping[str, Sequence[Sentence]],
    encoder: str,
    subwords: Subwords,
    out: Path,
    *,
    other_task: bool = False,
    teacher_saw: Set[str] = frozenset(),
    needs_dev: bool = True,
) -> None:
    """`splits` has train and dev, and may have test, weak and first_phase: sentences to learn from before train.

    With `other_task`, the first phase has labels of its own, which the model will not give. `teacher_saw` has the keys
    of the sentences that a teacher learnt from. They count as the student's own, and are left out of dev and test.
    """
    splits = {
        name: sentences for name, sentences in splits.items() if name not in ("first_phase", "weak") or any(sentences)
    }
    scored: list[str] = [name for name in ("dev", "test") if name in splits]
    unseen = {name: _new_to_teacher(name, splits[name], teacher_saw) for name in scored}
    left_out = {name: count for name in unseen if (count := len(splits[name]) - len(unseen[name]))}
    learnt = {sentence_key(each) for name in ("first_phase", "train") for each in splits.get(name, ())}
    # A model that has seen only weak labels of a sentence may still be scored on its gold.
    weak = {"weak": sorted(set(map(sentence_key, splits["weak"])))} if "weak" in splits else {}
    splits |= unseen
    apart = {"first_labels": label_set(splits["first_phase"])} if other_task else {}
    grammar = _grammar(splits | {"first_phase": ()} if other_task else splits, needs_dev)
    splitter, frame = open_encoder(encoder, subwords)
    _judge(examine(splitter, frame, splits["train"]), encoder, frame)
    with staged(out) as draft:
        draft.mkdir()
        splitter.tokenizer.save(str(draft / TOKENIZER), pretty=False)
        for name, sentences in splits.items():
            save_sentences(draft / f"{name}.jsonl", sentences)
            _save_pieces(draft / f"{name}.safetensors", sentences, splitter)
        summary = {"grammar": grammar.model_dump(), "frame": frame.model_dump(), "normalise": subwords.normalise}
        write_versioned(draft / _SUMMARY, {"splits": sorted(splits), **summary, **apart, "left_out": left_out})
        write_versioned(draft / TRAINED_ON, {"keys": sorted(learnt | teacher_saw), **weak})


def cached_states_of(sentences: Sequence[Sentence], folders: Iterable[Path]) -> list[Path]:
    """The files of the user's cache that hold these sentences' states, as any of these prepared folders cuts them."""
    windows, seen = [], set()
    for folder in folders:
        with suppress(OSError, InputError):
            prepared = Prepared.read(folder)
            if (kind := (sha256_of(folder / TOKENIZER), prepared.frame, prepared.normalise)) not in seen:
                seen.add(kind)
                splitter = Splitter(Tokenizer.from_file(str(folder / TOKENIZER)), normalise=prepared.normalise)
                pieces = [splitter.split(sentence.words) for sentence in sentences]
                windows += [window for each in pieces for window in prepared.frame.cut(each, every_piece=True)]
    return files_holding(windows)


def _new_to_teacher(name: str, sentences: Sequence[Sentence], seen: Set[str]) -> Sequence[Sentence]:
    new = new_to(seen, sentences) if seen else sentences
    if len(new) < len(sentences):
        if not any(new):
            raise InputError(
                f"the teacher was trained on every sentence of {name}, so no score of the student there would be fair. "
                f"Choose another distil.teacher, or give {name} sentences that are new to it"
            )
        counts = len(sentences) - len(new), len(sentences), name
        log.warning("the teacher was trained on %d of the %d sentences of %s; they are left out of its scores", *counts)
    return new


def _save_pieces(path: Path, sentences: Sequence[Sentence], splitter: Splitter) -> None:
    pieces = splitter.split([word for sentence in sentences for word in sentence.words])
    path.write_bytes(save({"ids": pieces.ids, "counts": pieces.counts}))


def _grammar(splits: Mapping[str, Sequence[Sentence]], needs_dev: bool) -> TagSet:
    for name in ("train", "dev") if needs_dev else ("train",):
        if not any(splits[name]):
            raise InputError(f"the {name} split has no words; training needs sentences in both train and dev")
    if not any(sentence.spans for sentence in splits["train"]):
        raise InputError("the train split has no spans, so there is nothing to learn; check its tag column")
    grammar = TagSet.of([*splits["train"], *splits.get("first_phase", ())])
    for name in ("dev", "test"):
        tags = [tag for sentence in splits.get(name, ()) for tag in tags_of(sentence)]
        if unseen := [tag for tag in tags if tag not in grammar.labels]:
            log.warning(
                "%d words of %s have tags that train lacks (%s); the model can't give them, so they count as misses",
                len(unseen),
                name,
                ", ".join(sorted(set(unseen))),
            )
    return grammar


def _judge(findings: TokenizerFindings, encoder: str, frame: Frame) -> None:
    if findings.strips_vowel_signs:
        raise InputError(
            f"the tokenizer of {encoder} strips Devanagari vowel signs, so it can't tell के from क. "
            "Choose a cased encoder, such as xlm-r, muril or mbert"
        )
    if findings.unknown_share >= _NOTABLE_UNKNOWN_SHARE:
        log.warning(
            "%.1f%% of the pieces in train are unknown to the tokenizer of %s (as in %s); "
            "an encoder that knows the script, such as xlm-r or muril, will do better",
            100 * findings.unknown_share,
            encoder,
            ", ".join(findings.unknown_examples),
        )
    if findings.over_window:
        log.info(
            "%d sentences of train are longer than %d pieces and are read in overlapping windows",
            len(findings.over_window),
            frame.max_length,
        )

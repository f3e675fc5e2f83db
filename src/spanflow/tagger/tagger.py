"""A saved model, ready to tag."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, compress, pairwise
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from spanflow.corpus.codec import IOB2
from spanflow.corpus.limits import check_sentence_words
from spanflow.corpus.prediction import judged, verdict_of
from spanflow.corpus.record import Record, to_record, without_unsure_spans
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.words import sentence_from_text
from spanflow.errors import InputError, Origin
from spanflow.files import digest
from spanflow.tagger.context.features import Words
from spanflow.tagger.context.readout import ContextReadout
from spanflow.tagger.encoder.cached import CachedEncoder, as_stored, key_of_int8
from spanflow.tagger.encoder.subwords import Floats, starts_of
from spanflow.tagger.encoder.table import TableEncoder
from spanflow.tagger.encoder.unigram import load_splitter
from spanflow.tagger.encoder.windows import Encoder, Window
from spanflow.tagger.fingerprint import ModelFolder
from spanflow.tagger.folder import (
    CONTEXT_WEIGHTS,
    HEAD_WEIGHTS,
    LISTS,
    ONNX_ENCODER,
    TABLE,
    TEACHER,
    Manifest,
    has_float_weights,
    read_calibration,
)
from spanflow.tagger.heads.decoders import Scores, decode, known_decoder
from spanflow.tagger.heads.readout import build_readout
from spanflow.tagger.profile.summary import guessed_passages
from spanflow.tagger.spelling import SPELLINGS
from spanflow.tagger.verdicts import with_verdicts

if TYPE_CHECKING:
    from spanflow.tagger.lists import WordLists
    from spanflow.tagger.spelling.unmasking import Unmasked, Unmasker

Text = str | Sequence[str]
T = TypeVar("T")

_WORDS_PER_BATCH = 4096
_WINDOWS_PER_CALL = 512
_WORDS_PER_BLOCK = 384
"""So many words' values in the context layers fit in a processor's cache."""


def form_of(folder: Path, device: str = "auto", *, plain: bool = False) -> Manifest:
    """The manifest, whose `runtime` is the model's own unless a GPU is named or its `plain` weights are asked for."""
    manifest, on_gpu = Manifest.read(folder), device not in ("auto", "cpu")
    if (plain or on_gpu) and has_float_weights(folder):
        return manifest.model_copy(update={"runtime": "torch"})
    if on_gpu and manifest.runtime in ("onnx", "table"):
        raise InputError(f"an exported model runs on a CPU, not on {device}; give the model that it was made from")
    return manifest


def _load_encoder(folder: Path, manifest: Manifest, device: str) -> Encoder:
    if manifest.runtime == "table":
        return _from_weights(folder / TABLE, TableEncoder)
    if manifest.runtime == "onnx":
        from spanflow.tagger.encoder.exported import OnnxEncoder

        return OnnxEncoder(folder / ONNX_ENCODER)
    from spanflow.tagger.encoder.devices import pick_device
    from spanflow.tagger.encoder.pretrained import TorchEncoder

    return TorchEncoder(folder, lower=manifest.lower_layers).to(pick_device(device))


class NoEncoder:
    """That of a model which is only word lists."""

    def states(self, windows: Sequence[Window]) -> list[Floats]:
        return []


def _read_lists(folder: Path) -> "WordLists | None":
    """Only a model that has lists needs their libraries."""
    if not (folder / LISTS).is_file():
        return None
    from spanflow.tagger.lists import WordLists

    return WordLists.read(folder)


def _read_unmasker(folder: Path) -> "Unmasker | None":
    if not (folder / SPELLINGS).is_file():
        return None
    from spanflow.tagger.spelling.unmasking import Unmasker

    return Unmasker.read(folder)


def _from_weights(path: Path, build: Callable[[dict[str, Floats]], T]) -> T:
    try:
        return build(load_file(path))
    except (SafetensorError, KeyError, ValueError, FileNotFoundError) as error:
        raise InputError(f"these weights are missing or damaged ({error})", Origin(str(path))) from error


def _as_sentence(text: object, place: int, word_rules: int) -> Sentence:
    if isinstance(text, str):
        return sentence_from_text(text, rules=word_rules)
    if not isinstance(text, list | tuple):
        raise InputError(f"texts[{place}] is of type {type(text).__name__}; give a string or a list of words")
    check_sentence_words(len(text))
    for index, word in enumerate(text):
        if not isinstance(word, str) or not word.strip():
            raise InputError(f"texts[{place}][{index}] is {word!r:.40}; a word is a string that is not blank")
    return Sentence.from_words(text)


def in_batches(sentences: Iterable[Sentence], most: int = _WORDS_PER_BATCH) -> Iterator[list[Sentence]]:
    """From a stream, batches that double from one sentence, so that the first result comes at once. Else full ones."""
    batch, words, wanted = [], 0, most if isinstance(sentences, Sequence) else 1
    for sentence in sentences:
        batch.append(sentence)
        words += len(sentence) + 1
        if words >= wanted:
            yield batch
            batch, words, wanted = [], 0, min(2 * words, most)
    if batch:
        yield batch


def _blocks(sizes: Sequence[int]) -> list[slice]:
    """Runs of sentences, with about `_WORDS_PER_BLOCK` words in each."""
    starts = np.unique(starts_of(np.array(sizes)) // _WORDS_PER_BLOCK, return_index=True)[1].tolist()
    return [slice(start, end) for start, end in pairwise([*starts, len(sizes)])]


def _weights_key(folder: Path, manifest: Manifest) -> str:
    assert manifest.pretrained
    is_int8 = manifest.runtime == "onnx"
    return key_of_int8(manifest.pretrained, folder / ONNX_ENCODER) if is_int8 else manifest.pretrained


class Tagger:
    """Tags sentences and posts of any length. Calls change nothing in it, so threads may share one.

    The encoder reads a post in `passages` like the model's training texts, and with its spelling tricks undone.
    The model's word `lists`, if it has any, then overrule what it found. A student may have a `teacher`, which tags
    the texts that it doubts.
    """

    def __init__(
        self,
        folder: Path,
        *,
        decoder: str | None = None,
        device: str = "auto",
        cached_states: bool = False,
        encoder: Encoder | None = None,
        beside: Iterable["Tagger"] = (),
        plain: bool = False,
    ) -> None:
        """With `cached_states`, a model with a frozen encoder uses the cache that training fills, and adds to it.

        `encoder` is the model's own, if that is loaded already; so is the same frozen one of a tagger `beside` it.
        The model answers in the form that it ships in, unless `device` is a GPU or `plain` asks for its float weights.
        """
        self._manifest = manifest = form_of(folder, device, plain=plain)
        self.exported = manifest.runtime != "torch"
        self.decoder = manifest.decoder if decoder is None else known_decoder(decoder)
        self.folder = folder.absolute()
        self.labels, self.word_rules = manifest.grammar.labels, manifest.word_rules
        self.passages, self._calibration = manifest.passages or guessed_passages(folder), read_calibration(folder)
        self.lists, self._unmasker = _read_lists(folder), _read_unmasker(folder)
        self.has_learnt = manifest.runtime != "lists"
        self.encoder: Encoder = NoEncoder()
        self.teacher: Tagger | None = None
        if not self.has_learnt:
            return
        if manifest.hands_over_above is not None:
            self.teacher = Tagger(folder / TEACHER, cached_states=cached_states)
        self._readout = _from_weights(folder / HEAD_WEIGHTS, partial(build_readout, manifest.head))
        self._context = None
        if manifest.context:
            self._context = _from_weights(folder / CONTEXT_WEIGHTS, partial(ContextReadout, manifest.context))
        self._splitter = load_splitter(folder, normalise=manifest.normalise)
        load = partial(_load_encoder, self.folder, manifest, device)
        if cached_states and manifest.pretrained and manifest.context:
            self.encoder = CachedEncoder(_weights_key(folder, manifest), manifest.context.layers or (), load)
        else:
            alike = (each.encoder for each in beside if self.encoder_key and each.encoder_key == self.encoder_key)
            self.encoder = encoder or next(alike, None) or load()

    @classmethod
    def load(
        cls, model: Path | str, *, decoder: str | None = None, device: str = "auto", cached_states: bool = False
    ) -> Self:
        """Load the folder of a trained or an exported model. Only one that ships as float weights imports torch.

        The entry point of every registered version calls this, and so refuses its files if they are damaged.
        """
        with ModelFolder.at(Path(model)).checking() as folder:
            return cls(folder, decoder=decoder, device=device, cached_states=cached_states)

    @cached_property
    def encoder_key(self) -> str | None:
        """A hash that models share if their encoders give the same states. None if training changed the encoder."""
        own = self._manifest
        return digest([_weights_key(self.folder, own), own.context.layers]) if own.pretrained and own.context else None

    def with_encoder(self, encoder: Encoder) -> Self:
        """A copy that takes its states from `encoder`, which must give what the model's own does."""
        other = copy.copy(self)
        other.encoder = encoder
        return other

    @property
    def calibrated(self) -> bool:
        """Whether a span's score was fitted on dev to be its chance of being exactly right."""
        return bool(self._calibration and self._calibration.spans)

    @property
    def tags(self) -> tuple[str, ...]:
        """Every tag that it can give: the `labels` of its head, and those of its lists' types."""
        listed = (IOB2.encode([Span((0, 1), label)], 2) for label in (self.lists.labels if self.lists else ()))
        return tuple(dict.fromkeys(chain(self.labels, self.teacher.labels if self.teacher else (), *listed)))

    @property
    def flat(self) -> bool:
        """Whether tags can say all that the model gives: its spans never overlap or have gaps."""
        return self._manifest.flat and (not self.teacher or self.teacher.flat)

    @property
    def threshold(self) -> float:
        """The model drops the spans that score lower, unless it is given another `min_score`."""
        return self._calibration.threshold if self._calibration else 0.0

    def tag(self, texts: str | Iterable[Text], *, min_score: float | None = None) -> list[Record]:
        """A record for each text. A text is a raw string or a list of words; a string alone counts as one text."""
        if isinstance(texts, str):
            texts = [texts]
        if not isinstance(texts, Iterable) or isinstance(texts, bytes | dict | set) or hasattr(texts, "columns"):
            raise InputError(f"texts is of type {type(texts).__name__}; give a list of strings or of lists of words")
        sentences = [_as_sentence(text, place, self.word_rules) for place, text in enumerate(texts)]
        return [to_record(sentence) for sentence in self.stream(sentences, min_score=min_score)]

    def stream(self, sentences: Iterable[Sentence], *, min_score: float | None = None) -> Iterator[Sentence]:
        """The sentences in their order, with valid IOB2 tags and scores. Reads only a batch ahead."""
        lowest = self.threshold if min_score is None else min_score
        if not (isinstance(lowest, Real) and 0 <= float(lowest) <= 1):
            raise InputError(f"min_score is {lowest!r:.40}, but a score is a number from 0 to 1")
        for batch in in_batches(sentences):
            read, unmasked = self._unmasked(batch)
            found = self._decode(read, scores := self.scores(read), unmasked)
            for sentence in self._with_teacher(found, scores):
                yield without_unsure_spans(sentence, lowest) if lowest else sentence

    def doubts(self, sentences: Sequence[Sentence]) -> NDArray[np.float64]:
        """For each text, the share of its words that the model expects to get wrong. A student hands over by this."""
        return self.scores(self._unmasked(sentences)[0]).doubts()

    def _unmasked(self, sentences: Sequence[Sentence]) -> tuple[Sequence[Sentence], "list[Unmasked] | None"]:
        unmasked = list(map(self._unmasker, sentences)) if self._unmasker else None
        return [each.sentence for each in unmasked] if unmasked else sentences, unmasked

    def _with_teacher(self, found: Sequence[Sentence], scores: Scores) -> Iterator[Sentence]:
        """The answers that came from `scores`, with the teacher's for the texts that a student doubts."""
        if self.teacher is None or self._manifest.hands_over_above is None:
            yield from found
            return
        doubted = (scores.doubts() > self._manifest.hands_over_above).tolist()
        teacher = copy.copy(self.teacher)
        teacher.lists = self.lists
        taught = teacher.stream(list(compress(found, doubted)), min_score=0)
        texts = self._calibration and self._calibration.texts
        for own, is_doubted in zip(found, doubted, strict=True):
            if is_doubted:
                chance = verdict_of(own := next(taught))["text_score"]
                own = replace(judged(own, chance, 0 < chance >= (texts.threshold if texts else 0.5)), by_teacher=True)
            yield own

    def probabilities(self, sentences: Iterable[Sentence]) -> list[Floats]:
        """For each sentence, (words, labels). A CRF gives its marginals."""
        return [np.exp(found) for _, found in self.stream_with_logits(sentences)]

    def stream_with_logits(self, sentences: Iterable[Sentence]) -> Iterator[tuple[Sentence, Floats]]:
        """What `stream` gives with no threshold, each with the logarithms of its `probabilities`.

        These are of the words as they stand, so no spelling trick is undone. A student answers alone.
        """
        return ((sentence, logits) for sentence, logits, _ in self.stream_with_states(sentences))

    def stream_with_states(
        self, sentences: Iterable[Sentence]
    ) -> Iterator[tuple[Sentence, Floats, NDArray[np.floating]]]:
        """What `stream_with_logits` gives, with the encoder's state at each word's first piece."""
        for batch in in_batches(sentences):
            firsts: list[NDArray[np.floating]] = []
            scores = self.scores(batch, firsts)
            cuts, states = starts_of(scores.lengths)[1:], np.concatenate(firsts or [np.empty((0, 0))])
            parts = np.split(scores.log_probabilities, cuts), np.split(states, cuts)
            yield from zip(self._decode(batch, scores), *parts, strict=True)

    def _decode(
        self, sentences: Sequence[Sentence], scores: Scores, unmasked: "Sequence[Unmasked] | None" = None
    ) -> list[Sentence]:
        grammar = self._manifest.grammar
        found = decode(sentences, scores, grammar, self.decoder, keep_stray=False, calibration=self._calibration)
        return with_verdicts(found, scores, grammar, self._calibration, self.lists, unmasked, flat=self.flat)

    def scores(self, sentences: Sequence[Sentence], firsts: list[NDArray[np.floating]] | None = None) -> Scores:
        """The head's output, before any decoder. The encoder's states at words' first pieces are added to `firsts`."""
        if not self.has_learnt:
            lengths = np.array([len(sentence) for sentence in sentences])
            return Scores(np.zeros((lengths.sum(), 1), np.float32), lengths)
        passages = [self.passages.lengths(sentence) for sentence in sentences]
        states = self._word_states(list(filter(None, sentences)), list(filter(any, passages)), firsts)
        features = [np.empty((0, self._readout.width), dtype=np.float32), *map(self._readout.project, states)]
        return self._readout.scores_of_posts(np.concatenate(features), passages)

    def _word_states(
        self, sentences: Sequence[Sentence], passages: Sequence[list[int]], firsts: list[NDArray[np.floating]] | None
    ) -> Iterator[NDArray[np.floating]]:
        """What the head reads, a block of sentences at a time. A block is read as one post of all their passages."""
        blocks = _blocks(list(map(len, sentences)))
        words = [[word for sentence in sentences[block] for word in sentence.words] for block in blocks]
        passages = [list(chain.from_iterable(passages[block])) for block in blocks]
        pieces, is_table = list(map(self._splitter.split, words)), self._manifest.runtime == "table"
        cut = [
            [Window(split.ids, np.arange(len(split.ids)))]
            if is_table
            else self._manifest.frame.cut(split, parts, every_piece=self._context is not None)
            for split, parts in zip(pieces, passages, strict=True)
        ]
        windows = [window for each in cut for window in each]
        calls = (windows[start : start + _WINDOWS_PER_CALL] for start in range(0, len(windows), _WINDOWS_PER_CALL))
        states = (found for call in calls for found in self.encoder.states(call))
        if self._context is None:
            for found in states:
                if firsts is not None:
                    firsts.append(found)
                yield found
            return
        for block, split, parts, own in zip(words, pieces, passages, cut, strict=True):
            found = next(states) if is_table else np.concatenate([as_stored(next(states)) for _ in own])
            if firsts is not None:
                firsts.append(found[starts_of(split.counts)])
            yield self._context(found, Words.of(block, split, parts))

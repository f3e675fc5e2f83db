"""A trained model's word scores on dev and test, stored so that decoding needs neither torch nor weights."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from spanflow.corpus.codec import tags_of
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError, Origin
from spanflow.files import read_versioned, write_versioned
from spanflow.scoring.calibration import Calibration
from spanflow.tagger.heads.decoders import FoundSpans, Scores, TagSet, decode
from spanflow.tagger.heads.viterbi import Chain, log_sum_exp
from spanflow.tagger.lists import WordLists
from spanflow.tagger.verdicts import with_verdicts

_GRAMMAR = "scores.json"


def save_scores(out: Path, splits: Mapping[str, Scores], grammar: TagSet) -> None:
    write_versioned(out / _GRAMMAR, grammar.model_dump())
    for split, scores in splits.items():
        rest = vars(own) if (own := scores.chain or scores.found) else {}
        (out / f"{split}.safetensors").write_bytes(save({"logits": scores.logits, "lengths": scores.lengths, **rest}))


def load_scores(out: Path, split: str, sentences: Sequence[Sentence]) -> tuple[Scores, TagSet]:
    grammar = TagSet(**read_versioned(out / _GRAMMAR))
    path = out / f"{split}.safetensors"
    arrays = load_file(path)
    logits, lengths = arrays.pop("logits"), arrays.pop("lengths")
    if lengths.tolist() != [len(sentence) for sentence in sentences]:
        raise InputError(f"these scores are for other sentences than the {split} split; train again", Origin(str(path)))
    if "places" in arrays:
        return Scores(logits, lengths, found=FoundSpans(**arrays)), grammar
    return Scores(logits, lengths, Chain(**arrays) if arrays else None), grammar


def decode_saved(
    out: Path,
    split: str,
    sentences: Sequence[Sentence],
    decoder: str,
    calibration: Calibration | None = None,
    lists: WordLists | None = None,
    *,
    flat: bool = True,
) -> list[Sentence]:
    """The split's sentences with the decoder's raw tags, a stray `I` included, their probabilities and verdicts."""
    scores, grammar = load_scores(out, split, sentences)
    found = decode(sentences, scores, grammar, decoder, keep_stray=True, calibration=calibration)
    return with_verdicts(found, scores, grammar, calibration, lists, flat=flat)


def saved_gap_losses(out: Path, split: str, sentences: Sequence[Sentence]) -> list[float]:
    return gap_losses(*load_scores(out, split, sentences), sentences)


def gap_losses(scores: Scores, grammar: TagSet, sentences: Sequence[Sentence]) -> list[float]:
    """For each two neighbours, minus the log of the head's probability that they are joined, or not, as in gold.

    A word is joined to the one before it when its tag is an `I`.
    """
    later = scores.later_words()
    joined = np.array([tag[0] == "I" for sentence in sentences for tag in tags_of(sentence)], dtype=bool)[later]
    agrees = grammar.starting("I") == joined[:, None]
    return (-log_sum_exp(np.where(agrees, scores.log_probabilities[later], -np.inf), 1)).tolist()

"""A teacher's labels on unlabelled text, for a student to learn from."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from spanflow.corpus.codec import label_set
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.prediction import Prediction
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import sample
from spanflow.errors import InputError
from spanflow.files import read_json
from spanflow.progress import Meter
from spanflow.tagger.encoder.sources import locate_encoder, read_tokenizer
from spanflow.tagger.folder import TOKENIZER, Manifest
from spanflow.tagger.tagger import Tagger

log = logging.getLogger(__name__)

_SENTENCES_PER_CALL = 1000
_LOWEST_LOGIT = -100.0  # JSON has no infinity


def label_with_teacher(
    teacher: Path,
    text: Sequence[Sentence],
    gold: Sequence[Sentence],
    count: int | None,
    *,
    logits: bool = False,
    precision: str = "float32",
) -> Iterator[Sentence]:
    """At most `count` different sentences of `text` that are not in `gold`, with the teacher's tags and `logits`."""
    manifest = Manifest.read(teacher)
    given, wanted = manifest.grammar.labels, label_set(gold)
    if foreign := [label for label in given if label not in wanted]:
        raise InputError(
            f"distil.teacher gives tags that this dataset lacks ({', '.join(foreign)}; the dataset has "
            f"{', '.join(wanted)}). Choose a model of the same task"
        )
    chosen, tagger = _new_sentences(text, gold, count), Tagger.load(teacher)
    arithmetic = _arithmetic(precision) if manifest.runtime == "torch" else nullcontext()
    meter = Meter(len(chosen))
    for start in range(0, len(chosen), _SENTENCES_PER_CALL):
        with arithmetic, meter.showing("The teacher is labelling") as advance:
            found = []
            for each in tagger.stream_with_logits(chosen[start : start + _SENTENCES_PER_CALL]):
                found.append(each)
                advance(1)
        for sentence, rows in found:
            # Scores differ a little between machines, so none are kept unless the student learns from them.
            columns = rows.T.astype(float).clip(min=_LOWEST_LOGIT).round(2).tolist()
            taught = Prediction.of(sentence, (replace(span, score=None) for span in sentence.spans))
            yield replace(taught, logits=dict(zip(given, columns, strict=True)) if logits else None)


def softened(sentence: Sentence, temperature: float) -> Sentence:
    if not (isinstance(sentence, Prediction) and sentence.logits):
        return sentence
    logits = {label: [each / temperature for each in column] for label, column in sentence.logits.items()}
    return replace(sentence, logits=logits)


def require_same_encoder(teacher: Path, encoder: str, tokenizer: Path) -> None:
    """Refuse a teacher whose weights can't stand in for those of `encoder`."""
    if Manifest.read(teacher).runtime != "torch":
        raise InputError("distil.start is teacher, but an exported model can't be trained; name the trained one")
    theirs, ours = (read_json(folder / "config.json") for folder in (teacher, locate_encoder(encoder)))
    same_shape = all(theirs.get(key) == ours.get(key) for key in ("model_type", "hidden_size", "vocab_size"))
    if not same_shape or read_tokenizer(teacher / TOKENIZER).get_vocab() != read_tokenizer(tokenizer).get_vocab():
        raise InputError(
            f"distil.start is teacher, but the teacher was not made from {encoder}; "
            "give the student the teacher's encoder, or set distil.start to pretrained"
        )


def _arithmetic(precision: str) -> AbstractContextManager[object]:
    from spanflow.tagger.devices import autocast, pick_device, pick_precision

    device = pick_device()
    return autocast(device, pick_precision(precision, device))


def _new_sentences(text: Sequence[Sentence], gold: Sequence[Sentence], count: int | None) -> list[Sentence]:
    known = set(map(sentence_key, gold))
    keyed = [(sentence_key(sentence), sentence) for sentence in text if sentence]
    new = {key: sentence for key, sentence in keyed if key not in known}
    shared = sum(key in known for key, _ in keyed)
    census = f"{len(keyed)} read, {shared} already in the dataset, {len(keyed) - shared - len(new)} repeated"
    if not new:
        raise InputError(f"distil.sources have no sentence for the teacher to label ({census}); name other text")
    chosen = sample(list(new.values()), count)
    log.info("The teacher labels %d of %d new sentences (%s)", len(chosen), len(new), census)
    return chosen

"""A teacher's labels on unlabelled text, for a student to learn from."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from spanflow.corpus.codec import label_set
from spanflow.corpus.near_copies import apart_from
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.posts import new_to
from spanflow.corpus.prediction import Prediction
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import sample
from spanflow.errors import InputError
from spanflow.files import read_json
from spanflow.progress import Meter
from spanflow.tagger.encoder.sources import TOKENIZER, locate_encoder, read_tokenizer
from spanflow.tagger.folder import Manifest, has_float_weights
from spanflow.tagger.tagger import Tagger

log = logging.getLogger(__name__)

_SENTENCES_PER_CALL = 1000
_LOWEST_LOGIT = -100.0  # JSON has no infinity
_FEWEST_SENTENCES, _ENOUGH_WORDS = 100, 50_000
"""Of the text for a student with no transformer, which knows nothing of the language but what that shows it."""
GOLD_COPIES = 3
"""How often such a student sees each gold sentence in an epoch."""


def require_same_task(teacher: Path, gold: Sequence[Sentence]) -> None:
    given, wanted = Manifest.read(teacher).grammar.labels, label_set(gold)
    if foreign := [label for label in given if label not in wanted]:
        raise InputError(
            f"distil.teacher gives tags that this dataset lacks ({', '.join(foreign)}; the dataset has "
            f"{', '.join(wanted)}). Choose a model of the same task"
        )


def label_with_teacher(
    teacher: Path, chosen: Sequence[Sentence], *, logits: bool = False, precision: str = "float32", device: str = "auto"
) -> Iterator[Sentence]:
    """The sentences with the teacher's spans and, if asked for, its `logits`. Its word lists play no part."""
    tagger = Tagger(teacher, device=device, plain=precision != "float32")
    tagger.lists, given = None, tagger.labels
    arithmetic = nullcontext() if tagger.exported else _arithmetic(precision)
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
    if not has_float_weights(teacher):
        raise InputError("distil.start is teacher, but an exported model can't be trained; name the trained one")
    theirs, ours = (read_json(folder / "config.json") for folder in (teacher, locate_encoder(encoder)))
    same_shape = all(theirs.get(key) == ours.get(key) for key in ("model_type", "hidden_size", "vocab_size"))
    if not same_shape or read_tokenizer(teacher / TOKENIZER).get_vocab() != read_tokenizer(tokenizer).get_vocab():
        raise InputError(
            f"distil.start is teacher, but the teacher was not made from {encoder}; "
            "give the student the teacher's encoder, or set distil.start to pretrained"
        )


def _arithmetic(precision: str) -> AbstractContextManager[object]:
    from spanflow.tagger.encoder.devices import autocast, pick_device, pick_precision

    device = pick_device()
    return autocast(device, pick_precision(precision, device))


def new_sentences(
    text: Sequence[Sentence], gold: Mapping[str, Sequence[Sentence]], count: int | None, *, has_transformer: bool = True
) -> list[Sentence]:
    """At most `count` different sentences of `text` that are not in the splits of `gold`, nor like its dev or test."""
    held_out = [*gold.get("dev", ()), *gold.get("test", ())]
    known = {sentence_key(each) for split in gold.values() for each in split}
    worded = [sentence for sentence in text if sentence]
    fair = apart_from(held_out, new_to(set(map(sentence_key, held_out)), worded))
    keyed = [(key, sentence) for sentence in fair if (key := sentence_key(sentence)) not in known]
    new = list(dict(keyed).values())
    census = f"{len(worded)} read, {len(worded) - len(keyed)} already in the dataset, {len(keyed) - len(new)} repeated"
    if not new:
        raise InputError(f"the text has no sentence for the teacher to label ({census}); name other text")
    if leaked := len(worded) - len(fair):
        message = "%d of the texts repeat a sentence of dev or test, or nearly do; they are left out, for fair scores"
        log.warning(message, leaked)
    chosen = sample(new, count)
    advice = "a student with no transformer wants about 10,000 sentences like those that it will tag"
    if not has_transformer and len(chosen) < _FEWEST_SENTENCES:
        least = f"the least is {_FEWEST_SENTENCES}"
        raise InputError(f"the text is too small, with {len(chosen)} new sentences ({census}); {least}, and {advice}")
    if not has_transformer and (words := sum(map(len, chosen))) < _ENOUGH_WORDS:
        log.warning("the text is small, with %d new sentences of %d words; %s", len(chosen), words, advice)
    log.info("The teacher labels %d of %d new sentences (%s)", len(chosen), len(new), census)
    return chosen

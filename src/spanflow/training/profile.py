"""The profile of a newly trained model's text."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from spanflow.corpus.store import load_sentences
from spanflow.tagger.encoder.subwords import Floats, starts_of
from spanflow.tagger.heads.decoders import Scores
from spanflow.tagger.profile.observations import Observation
from spanflow.tagger.profile.summary import Profile, distinct
from spanflow.training.batches import Example
from spanflow.training.frozen import FrozenNetwork
from spanflow.training.learner import Learner, in_calls
from spanflow.training.loop import Loop
from spanflow.training.prepare import Prepared

_TRAIN_TEXTS, _DEV_TEXTS = 1000, 400


@torch.no_grad()
def text_profile(loop: Loop, data: Prepared, dev_scores: Scores) -> Profile:
    """What the model has learnt shows fairly on dev alone. So train gives states only if the encoder is frozen."""
    train = [sentence for sentence in load_sentences(data.folder / "train.jsonl") if sentence]
    dev = load_sentences(data.folder / "dev.jsonl")
    in_train, in_dev = distinct(train), distinct(dev)[:_DEV_TEXTS]
    sampled = in_train[:_TRAIN_TEXTS]
    if isinstance(loop.network, FrozenNetwork):
        states = _word_states(loop.network, [loop.examples["train"][place] for place in sampled])
        learnt = [Observation.of(train[place], each) for place, each in zip(sampled, states, strict=True)]
    else:
        learnt = [Observation.of(train[place], None) for place in sampled]
    logs = np.split(dev_scores.log_probabilities, starts_of(dev_scores.lengths)[1:])
    states = _word_states(loop.network, [loop.examples["dev"][place] for place in in_dev])
    held_out = [
        Observation.of(dev[place], each, logs[place], data.grammar.labels)
        for place, each in zip(in_dev, states, strict=True)
    ]
    return Profile.of([train[place].text for place in in_train], learnt, held_out)


def _word_states(network: Learner, examples: Sequence[Example]) -> Iterator[Floats]:
    network.eval()
    for batch in in_calls(examples):
        rows = starts_of(batch.context.pieces) if batch.context else batch.words
        yield from np.split(network.read(batch).cpu().numpy()[rows], starts_of(batch.lengths)[1:])

"""The CRF against enumerating every path, and against pytorch-crf."""

from itertools import product

import numpy as np
import pytest
import torch
import torchcrf
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from spanflow.settings.model import CrfHead, Fit
from spanflow.tagger.heads.crf import Crf
from spanflow.tagger.heads.viterbi import best_paths


def random_case(lengths, labels, seed):
    torch.manual_seed(seed)
    head = Crf(CrfHead(), 4, labels)
    for parameter in (head.start, head.transitions, head.end):
        torch.nn.init.normal_(parameter)
    logits, lengths = 2 * torch.randn(sum(lengths), labels), np.array(lengths)
    return head, logits, torch.randint(labels, (len(logits),)), head.readout().scores(logits.numpy(), lengths)


@settings(max_examples=40)
@given(st.lists(st.integers(0, 4), min_size=1, max_size=4).filter(any), st.integers(2, 4), st.integers(0, 999))
def test_likelihood_marginals_and_viterbi_agree_with_enumeration(lengths, labels, seed):
    head, logits, gold, scores = random_case(lengths, labels, seed)
    chain, likelihood, marginals, best = scores.chain, 0.0, [], []
    for words, right in zip(logits.split(lengths), gold.split(lengths), strict=True):
        if not len(words):
            continue
        paths = np.array(list(product(range(labels), repeat=len(words))))
        totals = words.numpy()[np.arange(len(words)), paths].sum(1) + chain.start[paths[:, 0]] + chain.end[paths[:, -1]]
        chances = np.exp((totals + chain.transitions[paths[:, :-1], paths[:, 1:]].sum(1)).astype(float))
        chances /= chances.sum()
        likelihood += np.log(chances[(paths == right.numpy()).all(1)][0])
        marginals += [np.bincount(column, chances, labels) for column in paths.T]
        best += paths[chances.argmax()].tolist()
    assert head.log_likelihood(logits, scores.lengths, gold).item() == pytest.approx(likelihood, abs=1e-4)
    np.testing.assert_allclose(np.exp(scores.log_probabilities), marginals, atol=1e-5)
    assert best_paths(scores.logits, scores.lengths, chain).tolist() == best


def test_long_sentences_and_gradients_agree_with_pytorch_crf():
    lengths = [30, 190, 1, 77]
    head, logits, gold, scores = random_case(lengths, 7, seed=0)
    peer = torchcrf.CRF(7, batch_first=True)
    peer.load_state_dict(
        {"start_transitions": head.start, "transitions": head.transitions, "end_transitions": head.end}
    )
    padded, tags, mask = (
        torch.nn.utils.rnn.pad_sequence(each.split(lengths), batch_first=True) for each in (logits, gold, gold >= 0)
    )
    own = head.log_likelihood(logits.requires_grad_(), scores.lengths, gold)
    expected = peer(padded.requires_grad_(), tags, mask)
    (own + expected).backward()
    assert own.item() == pytest.approx(expected.item(), rel=1e-5)
    for ours, theirs in (
        (logits.grad, torch.cat([rows[:length] for rows, length in zip(padded.grad, lengths, strict=True)])),
        (head.start.grad, peer.start_transitions.grad),
        (head.transitions.grad, peer.transitions.grad),
        (head.end.grad, peer.end_transitions.grad),
    ):
        torch.testing.assert_close(ours, theirs, atol=1e-2, rtol=1e-3)
    paths = [label for path in peer.decode(padded, mask) for label in path]
    assert best_paths(scores.logits, scores.lengths, scores.chain).tolist() == paths


def test_class_weights_are_refused():
    with pytest.raises(ValidationError, match="a CRF scores whole sentences"):
        Fit(head={"kind": "crf"}, training={"class_weights": "inverse_frequency"})

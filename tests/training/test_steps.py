"""The parts of a step: batches, the loss, the optimiser, and the choice of epoch."""

import copy

import numpy as np
import pytest
import torch
from torch.nn import functional

from spanflow.settings.model import Training
from spanflow.tagger.encoder.subwords import Pieces
from spanflow.tagger.encoder.windows import Frame
from spanflow.training.batches import Batch, inverse_frequencies, make_examples, shuffled
from spanflow.training.history import Epoch, History
from spanflow.training.network import Network
from spanflow.training.optimiser import Optimiser, rate_at
from tests.support.models import tiny_fit
from tests.support.tags import from_tags

LABELS = ("B", "I", "O")
FRAME = Frame(prefix=(2,), suffix=(3,), max_length=64, overlap=0.25)


def examples_of(*sentences, every_piece=False):
    """Each sentence is its tags, and its words' numbers of pieces."""
    words = [from_tags(["क"] * len(tags), tags) for tags, _ in sentences]
    pieces = [Pieces(np.arange(sum(counts)) + 5, np.array(counts)) for _, counts in sentences]
    return make_examples(words, pieces, LABELS, FRAME, every_piece=every_piece)


def network_of(encoder, device="cpu", **settings):
    return Network(encoder, tiny_fit(encoder, **settings), 3, np.arange(50), torch.device(device)).eval()


@pytest.mark.parametrize(("every_piece", "tags", "words"), [(False, "BIO", [0, 1, 2]), (True, "BIIIOO", [0, 3, 4])])
def test_later_pieces_continue_their_word(every_piece, tags, words):
    batch = Batch.of(examples_of(("BIO", [3, 1, 2]), every_piece=every_piece))
    assert ("".join(LABELS[label] for label in batch.gold), batch.words.tolist()) == (tags, words)
    assert batch.pack.rows[batch.words].tolist() == [1, 4, 5]


@pytest.mark.parametrize("by_length", [False, True])
def test_an_epoch_has_every_sentence_once(by_length):
    examples = examples_of(*(("O", [size]) for size in range(1, 51)))
    batches = shuffled(examples, 8, np.random.default_rng(0), by_length=by_length)
    sizes = [[example.size for example in batch] for batch in batches]
    assert sorted(size for batch in sizes for size in batch) == list(range(3, 53))
    assert all(max(batch) - min(batch) < 8 for batch in sizes) is by_length


def test_class_weights_are_inverse_frequencies():
    assert inverse_frequencies(examples_of(("BIIOOOOOO", [1] * 9)), 4) == [9 / 4, 9 / 8, 9 / 24, 1]


@pytest.mark.parametrize("every_piece", [False, True])
@pytest.mark.parametrize("weights", [None, torch.tensor([5, 1, 0.2])])
def test_the_softmax_loss_is_the_usual_cross_entropy(tiny_encoder, every_piece, weights):
    network = network_of(tiny_encoder)
    batch = Batch.of(examples_of(("BIO", [3, 1, 2]), ("OO", [1, 2]), every_piece=every_piece))
    logits = network.head.classifier(network.encoder(batch.pack))
    expected = functional.cross_entropy(logits, torch.from_numpy(batch.gold), weights)
    torch.testing.assert_close(network.loss(batch, weights), expected)


@pytest.mark.parametrize("clip_norm", [0, 0.05, 1000])
def test_steps_are_those_of_clipping_and_then_plain_adamw(tiny_encoder, clip_norm):
    network = network_of(tiny_encoder, embeddings="dense")
    twin, optimiser = copy.deepcopy(network), Optimiser(network, Training(clip_norm=clip_norm, weight_decay=0.5))
    groups = [{"params": [each], "weight_decay": 0.5 * (each.ndim > 1)} for each in twin.parameters()]
    plain, batch = torch.optim.AdamW(groups, 1e-3, foreach=False), Batch.of(examples_of(("BIO", [3, 1, 2])))
    for scale in (1, 30, 0.1):
        optimiser.accumulate(scale * network.loss(batch, None))
        optimiser.update(1e-3)
        (scale * twin.loss(batch, None)).backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), clip_norm or float("inf"))
        plain.step()
        plain.zero_grad()
    for (name, own), expected in zip(network.named_parameters(), twin.parameters(), strict=True):
        if not name.endswith("key.bias"):  # its gradient is rounding error
            torch.testing.assert_close(own, expected, atol=2e-5, rtol=0)


def test_a_crfs_transitions_learn_at_their_own_rate(tiny_encoder):
    network = network_of(tiny_encoder, head={"kind": "crf", "rate_factor": 50})
    optimiser = Optimiser(network, Training())
    optimiser.accumulate(network.loss(Batch.of(examples_of(("BIO", [1, 1, 1]))), None))
    optimiser.update(1e-4)
    assert network.head.transitions.abs().max().item() == pytest.approx(50e-4, rel=1e-3)
    assert network.head.classifier.bias.abs().max().item() == pytest.approx(1e-4, rel=1e-3)


def test_the_rate_falls_from_the_head_to_the_embeddings(tiny_encoder):
    network = network_of(tiny_encoder)
    before = copy.deepcopy(network.state_dict())
    optimiser = Optimiser(network, Training(head_rate_factor=30, layer_rate_decay=0.5, weight_decay=0, clip_norm=0))
    optimiser.accumulate(network.loss(Batch.of(examples_of(("BIO", [1, 1, 1]))), None))
    optimiser.update(1e-4)
    moved = {name: (value - before[name]).abs().max().item() / 1e-4 for name, value in network.state_dict().items()}
    layer = "encoder.model.encoder.layer.{}.output.dense.bias"
    names = "head.classifier.bias", layer.format(1), layer.format(0), "encoder.model.embeddings.LayerNorm.bias"
    assert [moved[name] for name in names] == pytest.approx([30, 1, 0.5, 0.25], rel=1e-2)


@pytest.mark.parametrize("head", ["softmax", "flow"])
def test_labels_are_smoothed_in_training_and_not_in_the_dev_loss(tiny_encoder, head):
    own = network_of(tiny_encoder, head=head, label_smoothing=0.3).head
    states, lengths, gold = torch.full((1, 32), 9.0), np.array([1]), torch.tensor([0])
    logs = own.classifier(states).log_softmax(1)[0]
    torch.testing.assert_close(own.loss(states, lengths, gold, None)[0], -logs[0])
    torch.testing.assert_close(own.train().loss(states, lengths, gold, None)[0], -0.7 * logs[0] - 0.3 * logs.mean())


@pytest.mark.parametrize(
    ("schedule", "warmup", "expected"),
    [
        ("linear", 0.4, [3, 6, 6, 4, 2]),
        ("linear", 0, [6, 4.8, 3.6, 2.4, 1.2]),
        ("linear", 1, [1.2, 2.4, 3.6, 4.8, 6]),
        ("constant", 0, [6] * 5),
    ],
)
def test_the_schedule(schedule, warmup, expected):
    training = Training(learning_rate=6, schedule=schedule, warmup=warmup)
    assert [rate_at(step, 5, training) for step in range(5)] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("curve", "kept", "run"),
    [
        ([(0.5, 1), (0.6, 1), (0.5, 0.1), (0.5, 0.1), (0.9, 0.1)], 2, 4),
        ([(0.5, 1), (0.5, 0.9), (0.5, 0.95), (0.5, 0.9), (0.9, 0.1)], 2, 4),
        ([(0, 1), (0, 2), (0, 3), (0, 4), (0.1, 5), (0, 1), (0, 1), (0.9, 1)], 5, 7),
    ],
    ids=["patience", "the loss breaks ties", "no stop before the first span"],
)
def test_which_epoch_is_kept_and_when_training_stops(curve, kept, run):
    history, training = History(), Training(patience=2)
    for number, (f1, loss) in enumerate(curve, 1):
        if not history.is_over(training):
            scores = {"dev_span_f1": f1, "dev_exact_match": 0, "dev_macro_f1": 0}
            history.add(Epoch(epoch=number, train_loss=1, dev_loss=loss, **scores), training)
    assert (history.kept_epoch, len(history.epochs)) == (kept, run)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("head", ["softmax", "flow", "crf"])
def test_a_step_on_a_gpu_waits_for_nothing_and_has_the_cpus_loss(tiny_encoder, head):
    network, batch = network_of(tiny_encoder, "cuda", head=head), Batch.of(examples_of(("BIO", [3, 1, 2]), ("O", [1])))
    expected = network_of(tiny_encoder, head=head).loss(batch, None).item()
    assert network.loss(batch, None).item() == pytest.approx(expected, rel=0.03)
    optimiser = Optimiser(network.train(), Training())
    torch.cuda.set_sync_debug_mode("error")
    try:
        optimiser.accumulate(network.loss(batch, None))
        optimiser.update(1e-4)
    finally:
        torch.cuda.set_sync_debug_mode("default")

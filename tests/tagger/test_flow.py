import numpy as np
import pytest
import torch

from spanflow.settings.model import FlowHead
from spanflow.tagger.heads.flow import Flow

GENERATORS = [[[0, 1, 0], [0, 0, 2], [0, 0, 0]], [[0, 0, 1], [1, 0, 0], [0, 0, 0]]]
LOGITS = torch.tensor([[2, 0, -1], [0, 0.5, 1], [-1, 1, 0]])
COEFFICIENTS = torch.tensor([[0.2, -0.4], [1, 0.5], [-0.6, 0.8]])
REFINED = {
    "taylor": [[2, 0, -1], [0.464062, -0.081250, 0.512500], [-0.606525, 0.678550, 0.317850]],
    "exact": [[2, 0, -1], [0.470065, -0.079945, 0.489795], [-0.612993, 0.678826, 0.323236]],
}
ONE_SENTENCE = np.array([3])


def known_head(**settings):
    """Its states are a word's logits followed by its coefficients."""
    head = Flow(FlowHead(generators=2, strength_min=0.3, **settings), width=5, labels=3)
    with torch.no_grad():
        head.generators.copy_(torch.tensor([GENERATORS]))
        head.classifier.weight.copy_(torch.eye(5)[:3])
        head.coefficients.weight.copy_(torch.eye(5)[3:])
    return head


@pytest.mark.parametrize("exponential", REFINED)
def test_known_refined_logits_in_training_and_in_prediction(exponential):
    head = known_head(exponential=exponential)
    refined, _ = head.flow(LOGITS, COEFFICIENTS[None], ONE_SENTENCE)
    np.testing.assert_allclose(refined.detach(), REFINED[exponential], atol=2e-6)
    readout = head.readout()
    features = readout.project(torch.cat([LOGITS, COEFFICIENTS], 1).numpy())
    np.testing.assert_allclose(readout.scores(features, ONE_SENTENCE).logits, REFINED[exponential], atol=2e-6)


def test_known_regularisers():
    _, regularisers = known_head().flow(LOGITS, COEFFICIENTS[None], ONE_SENTENCE)
    assert [each.item() for each in regularisers] == pytest.approx([0.816667, 0.005020, 2.05], abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, 0.0837217),
        ({"regularisation": 1}, 0.837217),
        ({"regularisation": 1, "magnitude": 0}, 0.0205502),
        ({"regularisation": 1, "temporal": 0}, 0.816717),
        ({"regularisation": 1, "orthogonality": 0}, 0.837167),
    ],
)
def test_known_penalty(settings, expected):
    states, gold = torch.cat([LOGITS, COEFFICIENTS], 1), torch.tensor([0, 1, 2])
    total, penalty = known_head(**settings).loss(states, ONE_SENTENCE, gold, None)
    assert penalty.item() == pytest.approx(expected, abs=1e-6)
    assert total.item() == pytest.approx(-torch.tensor(REFINED["taylor"]).log_softmax(1).trace().item(), abs=1e-5)


def test_a_word_alone_keeps_its_logits_and_has_no_temporal_penalty():
    refined, (_, _, temporal) = known_head().flow(LOGITS, COEFFICIENTS[None], np.array([1, 1, 1]))
    assert torch.equal(refined, LOGITS)
    assert temporal.item() == 0


def test_strength_follows_the_curriculum():
    head, strengths = Flow(FlowHead(), 4, 3), []
    for epoch in range(4):
        head.start_epoch(epoch, 4)
        strengths.append(head.strength.item())
    assert strengths == pytest.approx([0.1, 0.2, 0.3, 0.4])


@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize("labels", [3, 21])
def test_a_batch_agrees_with_the_definition_word_by_word(bidirectional, labels):
    torch.manual_seed(0)
    head = Flow(FlowHead(exponential="exact", bidirectional=bidirectional, strength_min=0.4), 6, labels)
    lengths, states = np.array([4, 1, 0, 2]), 10 * torch.randn(7, 6)
    expected = []
    for sentence in states.split(lengths.tolist()):
        logits, alphas = head.classifier(sentence), head.coefficients(sentence).unflatten(1, (-1, 8))
        for word, own in enumerate(logits):
            carried = []
            for direction, other in enumerate([word - 1, word + 1][: 1 + bidirectional]):
                if 0 <= other < len(logits):
                    pairs = zip(alphas[word, direction], head.generators[direction], strict=True)
                    carried.append(sum(alpha * (g - g.T) / 2 for alpha, g in pairs).matrix_exp() @ logits[other])
            expected.append(0.6 * own + 0.4 * sum(carried) if carried else own)
    expected, gold, readout = torch.stack(expected).detach(), torch.arange(7) % labels, head.readout()
    np.testing.assert_allclose(readout.scores(readout.project(states.numpy()), lengths).logits, expected, atol=1e-4)
    loss = torch.nn.functional.cross_entropy(expected, gold, reduction="sum")
    assert head.loss(states, lengths, gold, None)[0].item() == pytest.approx(loss.item(), rel=1e-5)

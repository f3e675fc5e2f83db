import numpy as np

from spanflow.training.hand_over import hand_overs, least_hand_over


def chosen(sentences, max_share=0.5, max_loss=1):
    """Student and teacher are each right on 80% of the sentences, and disagree on the fifth that it doubts most."""
    place = np.arange(sentences)
    disputed, student, teacher = place < sentences // 5, *np.ones((2, sentences, 1, 3), np.int32)
    student[:, 0, 0] = np.where(disputed, place % 2, place % 8 > 0)
    teacher[:, 0, 0] = np.where(disputed, 1 - place % 2, place % 8 > 0)
    doubts, words = 1 - place / sentences, np.full(sentences, 10)
    return least_hand_over(hand_overs(doubts, words, student, teacher, max_share), max_loss)


def test_a_draw_on_a_large_dev_hands_nothing_over():
    found = chosen(1000)
    assert (found.share, found.loss) == (0, 0)


def test_a_draw_on_a_small_dev_may_be_luck_so_the_disputed_texts_go_to_the_teacher():
    found = chosen(80)
    assert (0.15 <= found.share <= 0.2, found.loss, found.worst <= 4) == (True, 0, True)


def test_a_small_dev_alone_refuses_no_student():
    found = chosen(80, max_share=0.05)
    assert (found.share, found.loss, found.worst > 4) == (0.05, 0, True)
    assert chosen(80, max_share=0).share == 0


def test_a_larger_allowed_loss_needs_less_proof():
    assert chosen(80, max_loss=10).share == 0

from hypothesis import given
from hypothesis import strategies as st

from spanflow.registry.decisions import Decision
from spanflow.registry.ledger import History


@given(st.lists(st.none() | st.integers(1, 4), max_size=30))
def test_rollbacks_undo_promotions_in_reverse(steps):
    """A step is a version to promote, or None for a rollback."""
    history, stack = History(()), []
    for step in steps:
        if step is None and len(stack) > 1:
            stack.pop()
            outcome, champion = "rolled back", history.predecessors()[0]
        elif step is not None and step != history.champion:
            stack.append(step)
            outcome, champion = "promoted", step
        else:
            continue
        move = Decision(
            name="m", version=champion, outcome=outcome, reason="", champion=champion, previous=history.champion
        )
        history = History((*history.moves, Decision.from_json(move.to_json())))
        assert history.champion == stack[-1]
        assert history.predecessors()[:1] == stack[-2:-1]

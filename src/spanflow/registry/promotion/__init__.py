"""Which version is champion: the gate, and the moves that follow from it."""

from spanflow.registry.decisions import Decision
from spanflow.registry.promotion.moves import promote, rollback

__all__ = ["Decision", "promote", "rollback"]

"""Which version is champion: the gate, its decisions, and the ledger of changes."""

from spanflow.registry.promotion.decisions import Decision
from spanflow.registry.promotion.moves import promote, rollback

__all__ = ["Decision", "promote", "rollback"]

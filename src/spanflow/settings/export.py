"""The int8 export that the pipeline registers with each version."""

from spanflow.settings.base import Number, Settings


class Export(Settings):
    enabled: bool = True
    """Register an int8 export with each version, for `serve`."""
    max_loss: Number = 1.0
    """The most points of dev exact match or span F1 that it may cost."""

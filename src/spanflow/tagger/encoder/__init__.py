"""Finding an encoder, splitting words into its pieces, and running it."""

from spanflow.compat import earlier_names

__getattr__ = earlier_names(__name__)

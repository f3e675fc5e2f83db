"""Whether and how rule-labelled sentences join the training data."""

from typing import Annotated, Literal

from pydantic import Field

from spanflow.settings.base import Count, Positive, Settings


class Augment(Settings):
    use: Literal["none", "alone", "mixed", "first"] = "none"
    source: Annotated[str, Field(min_length=1)] = "ltrc"
    """The name of the dataset entry whose files are read."""
    sentences: Positive = 5000
    seed: Count = 1

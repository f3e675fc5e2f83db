"""What a version must show to become champion."""

from typing import Annotated, Literal

from pydantic import Field

from spanflow.settings.base import Metric, Positive, Settings, Share

Floor = Literal[Metric, "span_precision", "span_recall"]


class Promotion(Settings):
    """What a version must show to become champion."""

    floors: dict[Floor, Share] = Field(default_factory=dict)
    """The lowest dev score allowed, by metric, `span_precision` or `span_recall`."""
    confidence: Annotated[Share, Field(ge=0.5, lt=1)] = 0.9
    """The share of resamples that a challenger must win."""
    confidence_for_labels: Annotated[Share, Field(ge=0.5, lt=1)] = 0.8
    """That share on dev and the new training sentences together, for a version that has learnt new ones."""
    resamples: Positive = 2000
    """The number of bootstrap resamples."""
    min_sentences: Positive = 10
    """The fewest dev sentences, and the fewest new training sentences, to decide on."""
    manual: bool = False
    """Runs judge each version, and only `spanflow promote` makes one champion."""

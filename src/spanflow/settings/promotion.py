"""What a version must show to become champion."""

from typing import Annotated

from pydantic import Field

from spanflow.settings.base import Metric, Positive, Settings, Share


class Promotion(Settings):
    floors: dict[Metric, Share] = Field(default_factory=dict)
    confidence: Annotated[Share, Field(ge=0.5, lt=1)] = 0.9
    resamples: Positive = 2000
    min_sentences: Positive = 10

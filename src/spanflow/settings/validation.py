"""The data checks: their grades and their thresholds."""

from spanflow.settings.base import Settings


class Validation(Settings):
    pass

"""Picks a head by its `kind`."""

from spanflow.settings.model import Head
from spanflow.tagger.heads.crf import Crf
from spanflow.tagger.heads.flow import Flow
from spanflow.tagger.heads.softmax import Softmax

_HEADS: dict[str, type[Softmax]] = {"softmax": Softmax, "flow": Flow, "crf": Crf}


def build_head(settings: Head, width: int, labels: int) -> Softmax:
    return _HEADS[settings.kind](settings, width, labels)

"""The last step of tagging: the word lists overrule the model's spans, and each text gets its verdict."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from spanflow.corpus.codec import OUTSIDE
from spanflow.corpus.prediction import Prediction, judged
from spanflow.corpus.record import DIGITS
from spanflow.corpus.sentence import Sentence
from spanflow.scoring.calibration import Calibration
from spanflow.tagger.heads.decoders import Scores, TagSet

if TYPE_CHECKING:
    from spanflow.tagger.lists import WordLists
    from spanflow.tagger.spelling.unmasking import Unmasked


def with_verdicts(
    found: Sequence[Sentence],
    scores: Scores,
    grammar: TagSet,
    calibration: Calibration | None,
    lists: "WordLists | None" = None,
    unmasked: "Sequence[Unmasked] | None" = None,
    *,
    flat: bool = True,
) -> list[Sentence]:
    """`found` was decoded from `scores`, which are of the `unmasked` sentences if there are any.

    A text's score starts as the highest chance that one of its words is in a span. A word of the `never` list does not
    count, and one of the `always` list makes it 1.
    """
    outside = scores.log_probabilities[:, grammar.labels.index(OUTSIDE)].tolist()
    texts = (calibration and calibration.texts) or Calibration(threshold=0.5)
    sentences, lowest, start = [], [], 0
    for place, length in enumerate(scores.lengths.tolist()):
        sentence, own = found[place], outside[start : (start := start + length)]
        sentence = unmasked[place].restored(sentence) if unmasked else sentence
        if lists:
            spans, safe = lists.overrule(sentence, flat=flat)
            for word in safe:
                own[bisect_right(unmasked[place].starts, word) - 1 if unmasked else word] = 0.0
            sentence = Prediction.of(sentence, spans)
        sentences.append(sentence)
        lowest.append(min(own, default=0.0))
    is_listed = [bool(lists) and any(span.found_by == "list" for span in each.spans) for each in sentences]
    chances = np.where(is_listed, 1.0, texts(-np.expm1(lowest)).round(DIGITS)).tolist()
    return [
        judged(each, chance, 0 < chance >= texts.threshold) for each, chance in zip(sentences, chances, strict=True)
    ]

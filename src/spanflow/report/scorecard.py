"""The scores of one file of predictions, for a person or for a script."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from spanflow.corpus.sentence import Sentence
from spanflow.quality.findings import printable
from spanflow.scoring.metrics import TITLES, scores_with_types


def scorecard_json(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> str:
    return json.dumps(scores_with_types(gold, predicted), ensure_ascii=False, indent=2)


def scorecard_text(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> str:
    return scores_text(scores_with_types(gold, predicted))


def scores_text(scores: Mapping[str, Any]) -> str:
    counts = {
        "exact_match": "{exact_sentences} of {sentences} sentences",
        "span_precision": "{correct_spans} of {predicted_spans} predicted spans",
        "span_recall": "{correct_spans} of {gold_spans} gold spans",
        "invalid_transition_rate": "count: {invalid_transitions}; sentences starting with I: {invalid_starts}",
    }
    lines = [
        f"{title:<20}{scores[name]:>8.2%}  {counts.get(name, '').format(**scores)}".rstrip()
        for name, title in TITLES.items()
    ]
    if len(scores["types"]) > 1:
        lines += ["", f"{'Precision':>9}{'Recall':>9}{'F1':>9}{'Gold':>8}  Type"]
        lines += [
            "{precision:>9.2%}{recall:>9.2%}{f1:>9.2%}{gold:>8}  ".format(**hits) + printable(name)
            for name, hits in scores["types"].items()
        ]
    return "\n".join(lines)

"""The scores of one file of predictions, for a person or for a script."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from spanflow.corpus.sentence import Sentence
from spanflow.quality.findings import printable
from spanflow.scoring.metrics import TITLES, score, score_by_type


def scorecard_json(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> str:
    types = {
        name: {"precision": hits.precision, "recall": hits.recall, "f1": hits.f1, **asdict(hits)}
        for name, hits in score_by_type(gold, predicted).items()
    }
    return json.dumps({**score(gold, predicted), "types": types}, ensure_ascii=False, indent=2)


def scorecard_text(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> str:
    scores = score(gold, predicted)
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
    types = score_by_type(gold, predicted)
    if len(types) > 1:
        lines += ["", f"{'Precision':>9}{'Recall':>9}{'F1':>9}{'Gold':>8}  Type"]
        lines += [
            f"{hits.precision:>9.2%}{hits.recall:>9.2%}{hits.f1:>9.2%}{hits.gold:>8}  {printable(name)}"
            for name, hits in types.items()
        ]
    return "\n".join(lines)

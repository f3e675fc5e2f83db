"""The end of a run in words: for the terminal, and as Markdown for Prefect."""

from collections.abc import Mapping
from typing import Any

from spanflow.corpus.sentence import Sentence
from spanflow.corpus.store import load_sentences
from spanflow.pipeline.plan import RegisterPlan
from spanflow.pipeline.run import Summary
from spanflow.quality.findings import printable
from spanflow.quality.wording import bracketed
from spanflow.settings.model import ENCODERS
from spanflow.workspace.layout import Workspace

_COLUMNS = {"exact_match": "Exact match", "span_f1": "Span F1", "macro_f1": "Macro F1"}
_EXAMPLE_WORDS = 12


def _table(summary: Summary) -> str:
    rows = [["Experiment", "Split", *_COLUMNS.values()]]
    rows += [
        [outcome.name, split, *(f"{scores[key]:.1%}" for key in _COLUMNS)]
        for outcome in summary.outcomes
        for split, scores in outcome.scores.items()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def as_markdown(summary: Summary) -> str:
    lines = [f"Trained: {', '.join(summary.trained) or 'nothing'}", *(each.decision for each in summary.outcomes)]
    lines += [f"Skipped {name}: its data or encoder is unavailable" for name in summary.skipped]
    return _table(summary) + "\n\n" + "\n".join(f"- {line}" for line in lines)


def _example(workspace: Workspace, name: str) -> Sentence:
    """A dev sentence of handy length in which the model marks something, rightly or wrongly."""
    predicted = load_sentences(workspace.run(name).predictions("dev"))
    return min(predicted, key=lambda sentence: (not sentence.spans, abs(len(sentence) - _EXAMPLE_WORDS)))


def larger_model(settings: Mapping[str, Any]) -> str | None:
    """The flags that turn a run of MiniLM into one of XLM-R. Any other encoder may be as large already."""
    if settings["encoder"] != ENCODERS["minilm"]:
        return None
    whole = " --set training.layers=null" if "layers" in settings["training"] else ""
    return f"--set encoder=xlm-r --set training.learning_rate=5e-5{whole}"


def as_text(workspace: Workspace, summary: Summary, command: str = "spanflow") -> str:
    parts = [_table(summary)]
    for outcome in summary.outcomes:
        example, credits = _example(workspace, outcome.name), RegisterPlan.load(workspace.run(outcome.name)).credits
        lines = [outcome.decision, *(f"  Data: {each['credit']}" for each in credits if each["credit"])]
        lines.append(f"  Tagged: {printable(bracketed(example.words, example.spans))}")
        if not outcome.scores["dev"]["span_f1"]:
            lines.append(
                "  Caution: this version got no dev span right. It needs more sentences or more epochs; "
                "MiniLM finds rare spans sooner with --set training.layers=6 --set training.head_rate_factor=30"
            )
        parts.append("\n".join(lines))
    parts += [f"Skipped {name}. {reason}" for name, reason in summary.skipped.items()]
    last = summary.outcomes[-1]
    model = last.name if last.champion is not None else f"models:/{last.name}/{last.version}"
    larger = larger_model(RegisterPlan.load(workspace.run(last.name)).settings)
    steps = {
        "Tag text": f"echo 'यह बात सुनकर वह आग बबूला हो गया।' | {command} tag --model {model}",
        "See the errors": f"open {workspace.report / 'index.html'}",
        **({"A larger model": f"{command} run {last.name} {larger}"} if larger else {}),
        "Another corpus": f"{command} init DIR --train FILE --name mine",
    }
    parts.append("Next:" + "".join(f"\n  {title:16}{step}" for title, step in steps.items()))
    return "\n\n".join(parts)

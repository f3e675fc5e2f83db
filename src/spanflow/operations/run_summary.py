"""The end of a run in words: for the terminal, and as Markdown for Prefect."""

from collections.abc import Mapping
from typing import Any

from spanflow.corpus.sentence import Sentence
from spanflow.corpus.store import load_sentences
from spanflow.pipeline.run import Summary
from spanflow.pipeline.stages.promote import unmeasured
from spanflow.pipeline.stages.register import RegisterPlan
from spanflow.quality.findings import bracketed, printable
from spanflow.scoring.lookup import lookup_lines
from spanflow.scoring.thresholds import posts_line, threshold_lines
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
    if len(rows) == 1:
        return "There are no scores yet."
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def as_markdown(summary: Summary) -> str:
    lines = [f"Trained: {', '.join(summary.trained) or 'nothing'}"]
    for outcome in summary.outcomes:
        lines += [outcome.decision, *lookup_lines(outcome.scores, outcome.metric)]
    lines += [f"Skipped {name}: its data or encoder is unavailable" for name in summary.skipped]
    return _table(summary) + "\n\n" + "\n".join(f"- {line}" for line in lines)


def _example(workspace: Workspace, name: str) -> Sentence:
    """A dev sentence of handy length in which the model marks something, rightly or wrongly."""
    predicted = load_sentences(workspace.run(name).predictions("dev"))
    return min(predicted, key=lambda sentence: (not sentence.spans, abs(len(sentence) - _EXAMPLE_WORDS)))


def larger_model(settings: Mapping[str, Any]) -> str | None:
    """The flags that fine-tune a frozen encoder, or turn a run of MiniLM into one of XLM-R."""
    if frozen := settings.get("frozen"):
        return None if frozen["fine_tune"] == "always" else "--set frozen.fine_tune=always"
    if settings["encoder"] != ENCODERS["minilm"]:
        return None
    whole = " --set training.layers=null" if settings["training"].get("layers") else ""
    return f"--set encoder=xlm-r --set training.learning_rate=5e-5{whole}"


def _no_span_advice(settings: Mapping[str, Any]) -> str:
    advice = "this version got no dev span right. It needs more sentences or more epochs"
    if settings["encoder"] == ENCODERS["minilm"] and not settings.get("frozen"):
        advice += "; MiniLM finds rare spans sooner with --set training.layers=6 --set training.head_rate_factor=30"
    return advice


def as_text(workspace: Workspace, summary: Summary, command: str = "spanflow") -> str:
    parts = [_table(summary)]
    for outcome in summary.outcomes:
        if not outcome.scores:
            parts.append(f"{outcome.decision}\n  {unmeasured(outcome)}")
            continue
        example, plan = _example(workspace, outcome.name), RegisterPlan.load(workspace.run(outcome.name))
        lines = [outcome.decision, *(f"  {line}" for line in lookup_lines(outcome.scores, outcome.metric))]
        lines += [f"  {line}" for line in threshold_lines(outcome.scores["dev"], plan.settings.get("target_precision"))]
        if plan.settings.get("lists", {}).get("always") or any(plan.settings.get("flag", {}).values()):
            lines.append(f"  On dev, {posts_line(outcome.scores['dev'])}")
        lines += [f"  Data: {each['credit']}" for each in plan.credits if each["credit"]]
        lines.append(f"  Tagged: {printable(bracketed(example.words, example.spans))}")
        if not outcome.scores["dev"]["span_f1"]:
            lines.append(f"  Caution: {_no_span_advice(plan.settings)}")
        parts.append("\n".join(lines))
    parts += [f"Skipped {name}. {reason}" for name, reason in summary.skipped.items()]
    last = summary.outcomes[-1]
    model = last.name if last.champion is not None else f"models:/{last.name}/{last.version}"
    settings = RegisterPlan.load(workspace.run(last.name)).settings
    larger, title = larger_model(settings), "Fine-tune it" if settings.get("frozen") else "A larger model"
    steps = {
        "Tag text": f"echo 'यह बात सुनकर वह आग बबूला हो गया।' | {command} tag --model {model}",
        "See the errors": f"open {workspace.report / 'index.html'}",
        **({title: f"{command} run {last.name} {larger}"} if larger else {}),
        "Another corpus": f"{command} init DIR --train FILE --name mine",
    }
    if not last.scores:
        steps = {"Tag text": f"{command} tag --model {model} FILE", "Label posts": f"{command} label {last.name} FILE"}
    parts.append("Next:" + "".join(f"\n  {title:16}{step}" for title, step in steps.items()))
    return "\n\n".join(parts)

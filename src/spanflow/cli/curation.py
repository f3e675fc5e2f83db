"""The commands that say which labels to check, which texts to label, and how many."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from spanflow.cli.options import Device, Force, Model, with_read_options
from spanflow.settings.reading import ReadOptions

_SHOWN = 20
SuggestionFormat = Literal["jsonl", "label-studio", "doccano", "xlsx"]


@with_read_options
def audit(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Labelled files, read as one corpus.")],
    options: ReadOptions,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="N", help=f"How many to list: {_SHOWN}, or with --json all.")
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="E", help="A short name, Hugging Face name or folder.", show_default="xlm-r")
    ] = None,
    device: Device = "auto",
) -> None:
    """List probable label errors, likeliest first, by cross-validation. It changes no file."""
    from spanflow.api.curation import audit
    from spanflow.corpus.formats.jsons import write_objects
    from spanflow.report.terminal import audit_text

    rows = audit(files, encoder=encoder, device=device, read=options)
    if as_json:
        write_objects(rows[:top], sys.stdout, as_list=False)
    else:
        print(audit_text(rows, top or _SHOWN))


@with_read_options
def suggest(
    model: Model,
    options: ReadOptions,
    file: Annotated[str, typer.Argument(metavar="FILE", help="Unlabelled text, in any form that tag reads.")],
    count: Annotated[int, typer.Option(metavar="N", help="How many texts to pick.")],
    to: Annotated[SuggestionFormat | None, typer.Option(help="The output's format: that of --out, else jsonl.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")] = None,
    exclude: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Leave out this file's texts too. Repeatable.")
    ] = None,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Pick the texts most worth labelling, tagged for correction: unsure, varied, and in no split yet."""
    from spanflow.api import Tagger
    from spanflow.api.curation import check_count, suggestions
    from spanflow.corpus.writing import check_output
    from spanflow.corpus.writing.suggestions import suggestion_format, write_suggestions

    check_count(count, "--count")
    to = suggestion_format(out, to)
    check_output(out, inputs := [Path(file), *(exclude or [])], force=force)
    tagger, excluded = Tagger.load(model, device=device), exclude or []
    chosen = suggestions(tagger, model, file, count, excluded, options)
    advice = write_suggestions(chosen, out, to, inputs=inputs, labels=tagger.tags, force=force)
    print(f"{advice}\nThen: spanflow add DATASET FILE", file=sys.stderr)


@with_read_options
def label(
    name: Annotated[str, typer.Argument(help="The experiment whose dataset gets the labels.")],
    file: Annotated[
        str | None, typer.Argument(metavar="FILE", help="Unlabelled posts, in any form that tag reads.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="P", help="The port; 0 takes a free one.")] = 8001,
    fair: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of posts that are drawn at random, for dev and test.")
    ] = 0.3,
    review: Annotated[
        bool, typer.Option("--review", help="Go through audit's doubts about train and dev, or about a labelled FILE.")
    ] = False,
    *,
    options: ReadOptions,
) -> None:
    """Label posts in the browser, while a model learns from your answers and suggests the next."""
    from spanflow.api.labelling import label

    print(label(name, file, port=port, fair=fair, review=review, read=options))


@with_read_options
def drift(
    model: Model,
    file: Annotated[str, typer.Argument(metavar="FILE", help="New text, as `tag` takes it.")],
    options: ReadOptions,
    reference: Annotated[
        str | None, typer.Option(metavar="FILE", help="Text to compare with, instead of the training text.")
    ] = None,
    threshold: Annotated[float, typer.Option(metavar="X", help="The score past which text has drifted.")] = 1.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    device: Device = "auto",
) -> None:
    """Compare new text with the model's training text, and list the words that are rising."""
    from spanflow.api import Tagger
    from spanflow.api.curation import drift
    from spanflow.report.terminal import drift_text

    found = drift(Tagger.load(model, device=device), file, reference=reference, threshold=threshold, read=options)
    print(json.dumps(found, ensure_ascii=False, indent=2) if as_json else drift_text(found))


def curve(
    name: Annotated[str, typer.Argument(help="The experiment.")],
    more: Annotated[int, typer.Option(min=1, metavar="N", help="Say what this many more sentences would gain.")] = 100,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Draw the score against the number of labelled sentences, and say what more labels are likely to gain."""
    from spanflow.api.curation import curve
    from spanflow.report.terminal import curve_text

    found = curve(name, more=more)
    print(json.dumps(found, indent=2) if as_json else curve_text(found))

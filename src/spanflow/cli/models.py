"""The commands that load a model."""

import io
import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from spanflow.cli.options import Device, Force, MinScore, Model, Models, Output, with_read_options
from spanflow.libraries import threads_each
from spanflow.settings.model import Decoder
from spanflow.settings.reading import ReadOptions


@with_read_options
def tag(
    model: Models,
    options: ReadOptions,
    file: Annotated[
        str, typer.Argument(metavar="[FILE]", help="Plain text, a sentence a line, or any corpus file.")
    ] = "-",
    to: Annotated[Output | None, typer.Option(help="The output's format: that of --out, else jsonl.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")] = None,
    decoder: Annotated[Decoder | None, typer.Option(help="Instead of the model's own decoder.")] = None,
    device: Device = "auto",
    min_score: MinScore = None,
    only_flagged: Annotated[bool, typer.Option("--only-flagged", help="Write only the flagged texts.")] = False,
    jobs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Use N cores, with a process on each. By default all are used."),
    ] = None,
    force: Force = False,
) -> None:
    """Tag text, from a file or standard input. The columns of a table and the keys of JSON are kept."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    with threads_each(1 if jobs else None):
        from spanflow.api.tagging import tag_file

        tag_file(
            model,
            file,
            out,
            read=options,
            to=to,
            decoder=decoder,
            device=device,
            min_score=min_score,
            only_flagged=only_flagged,
            jobs=jobs,
            force=force,
        )


@with_read_options
def evaluate(
    model: Model,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A labelled corpus file.")],
    options: ReadOptions,
    against: Annotated[str | None, typer.Option(metavar="M2", help="A model to compare it with.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with the scores as fractions.")] = False,
    device: Device = "auto",
    min_score: MinScore = None,
    train: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="The training corpus, to score spans that it lacks apart. The default is the workspace's.",
        ),
    ] = None,
) -> None:
    """Score a model on a labelled file and list its errors, or compare two models."""
    from spanflow.api import Tagger
    from spanflow.report.terminal import evaluation_text

    tagger = Tagger.load(model, device=device)
    other = None if against is None else Tagger.load(against, device=device)
    found = tagger.evaluate(file, against=other, train=train, read=options, min_score=min_score)
    print(json.dumps(found, ensure_ascii=False, indent=2) if as_json else evaluation_text(found, model, against))


@with_read_options
def export(
    model: Model,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or an earlier export to replace.")],
    options: ReadOptions,
    dev: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Labelled sentences for the check; else the experiment's dev split."),
    ] = None,
    max_loss: Annotated[
        float, typer.Option(metavar="POINTS", min=0, help="The most exact match or span F1 that exporting may cost.")
    ] = 1.0,
    device: Device = "auto",
    to: Annotated[
        Literal["onnx", "student", "hf"],
        typer.Option(help="student teaches a far faster model with no transformer; hf is for transformers."),
    ] = "onnx",
    text: Annotated[
        str | None, typer.Option(metavar="FILE", help="Unlabelled text for a student to learn from.")
    ] = None,
    train: Annotated[
        str | None, typer.Option(metavar="FILE", help="Labelled sentences for it too; else the experiment's.")
    ] = None,
    max_share: Annotated[
        float, typer.Option(metavar="SHARE", min=0, max=1, help="The most of the words that it may hand to the model.")
    ] = 0.5,
    sentences: Annotated[int, typer.Option(metavar="N", min=1, help="The most sentences of --text to use.")] = 20_000,
    force: Force = False,
) -> None:
    """Write a fast model for CPUs, in int8 or as a student, which `tag --model DIR` loads."""
    from spanflow.api.exporting import export

    lesson: dict[str, Any] = {"text": text, "train": train, "max_share": max_share, "sentences": sentences}
    outcome = export(
        model, folder, to=to, dev=dev, max_loss=max_loss, device=device, read=options, force=force, **lesson
    )
    print(f"Wrote {folder}: {outcome}.", file=sys.stderr)


def serve(
    model: Models,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="P", help="The port; 0 takes a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="The address. Beyond loopback it needs SPANFLOW_TOKEN.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", envvar="SPANFLOW_ALLOW_HOST", help="A further host name, such as a proxy's."),
    ] = None,
    device: Device = "auto",
    plain: Annotated[bool, typer.Option("--plain", help="Serve the float weights, not the int8 form.")] = False,
    keep_sample: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the latest texts in this .jsonl, for drift and suggest.")
    ] = None,
    sample_size: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="How many of them.")] = 10_000,
) -> None:
    """Serve a model over HTTP, and follow its promotions and rollbacks."""
    with threads_each(None):
        from spanflow.serving.sample import TextSample
        from spanflow.serving.server import serve

        sample = TextSample(keep_sample, sample_size) if keep_sample else None
        serve(model, host=host, port=port, device=device, plain=plain, sample=sample, allowed_hosts=allow_host or ())

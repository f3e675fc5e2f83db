"""The commands that work on corpus files alone."""

import json
from pathlib import Path
from typing import Annotated

import typer

from spanflow.cli.options import Force, Format, with_read_options
from spanflow.settings.reading import ReadOptions, Scheme


@with_read_options
def check(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Labelled files, each one a split.")],
    options: ReadOptions,
    encoder: Annotated[
        str | None, typer.Option(metavar="E", help="Also look for unknown pieces, with this encoder's tokenizer.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="M", help="Also rank the gold labels most likely to be wrong, by this model.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many of those labels to list.")] = 20,
    json_output: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Validate labelled files as the pipeline would, and say what is wrong with the data."""
    from spanflow.api import Tagger
    from spanflow.quality.check_files import review_files
    from spanflow.quality.findings import as_json_text, as_text, raise_on_errors
    from spanflow.settings.loading import load_params
    from spanflow.settings.validation import Validation
    from spanflow.workspace.layout import Workspace

    workspace = Workspace.nearest()
    settings = load_params(workspace.params).validation if workspace else Validation()
    tagger = None if model is None else Tagger.load(model)
    findings = review_files(files, options, settings, encoder=encoder, tagger=tagger, top=top)
    print(as_json_text(findings) if json_output else as_text(findings), flush=True)
    raise_on_errors([finding for finding in findings if finding.grade == "error"])


@with_read_options
def convert(
    source: Annotated[str, typer.Argument(metavar="IN", help="A corpus file, or - for standard input.")],
    target: Annotated[str, typer.Argument(metavar="OUT", help="The file to write, or - to print JSON Lines.")],
    options: ReadOptions,
    to: Annotated[Format | None, typer.Option(help="The output's format, instead of its extension's.")] = None,
    to_scheme: Annotated[Scheme, typer.Option(help="The tag scheme of CoNLL output.")] = "iob2",
    force: Force = False,
) -> None:
    """Convert a corpus from one format to another."""
    from spanflow.corpus.reading import read_corpora
    from spanflow.corpus.writing import write_corpus

    sentences = read_corpora([source], options, "optional", bad_rows_folder=Path())[0].sentences
    write_corpus(
        sentences, None if target == "-" else Path(target), to, inputs=[Path(source)], scheme=to_scheme, force=force
    )


@with_read_options
def score(
    gold: Annotated[str, typer.Argument(metavar="GOLD", help="The labelled corpus file.")],
    predicted: Annotated[str, typer.Argument(metavar="PRED", help="The predictions, or - for standard input.")],
    options: ReadOptions,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with the scores as fractions.")] = False,
    train: Annotated[
        str | None, typer.Option(metavar="FILE", help="The training corpus, to score spans that it lacks apart.")
    ] = None,
) -> None:
    """Score predictions against a gold file. The two may be in different formats."""
    from spanflow.corpus.reading import read_corpus
    from spanflow.report.terminal import scores_text
    from spanflow.scoring.alignment import read_aligned
    from spanflow.scoring.breakdown import scorecard

    learnt = None if train is None else read_corpus(train, options).sentences
    found = scorecard(*read_aligned(gold, predicted, options), learnt)
    print(json.dumps(found, ensure_ascii=False, indent=2) if as_json else scores_text(found))

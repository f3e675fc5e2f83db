from pathlib import Path
from typing import Annotated

import typer

from spanflow.cli.reading import with_read_options
from spanflow.settings.reading import Format, ReadOptions, Scheme


@with_read_options
def command(
    source: Annotated[str, typer.Argument(metavar="IN", help="A corpus file, or - for standard input.")],
    target: Annotated[str, typer.Argument(metavar="OUT", help="The file to write, or - to print JSON Lines.")],
    options: ReadOptions,
    to: Annotated[Format | None, typer.Option(help="The output's format, instead of its extension's.")] = None,
    to_scheme: Annotated[Scheme, typer.Option(help="The tag scheme of CoNLL output.")] = "iob2",
) -> None:
    """Convert a corpus from one format to another."""
    from spanflow.corpus.reading import read_corpora
    from spanflow.corpus.writing import write_corpus

    sentences = read_corpora([source], options, "optional", bad_rows_folder=Path())[0].sentences
    write_corpus(sentences, None if target == "-" else Path(target), to, inputs=[Path(source)], scheme=to_scheme)

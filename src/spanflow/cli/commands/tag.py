import io
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from spanflow.cli.options import Device, MinScore, Model
from spanflow.cli.reading import with_read_options
from spanflow.settings.model import Decoder
from spanflow.settings.reading import Format, ReadOptions

Output = Literal[Format, "html", "spans", "masked"]


@with_read_options
def command(
    model: Model,
    options: ReadOptions,
    file: Annotated[
        str, typer.Argument(metavar="[FILE]", help="Plain text, a sentence a line, or any corpus file.")
    ] = "-",
    to: Annotated[Output | None, typer.Option(help="The output's format: that of --out, else jsonl.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")] = None,
    decoder: Annotated[Decoder | None, typer.Option(help="Instead of the model's own decoder.")] = None,
    device: Device = "auto",
    min_score: MinScore = None,
) -> None:
    """Tag text, from a file or standard input. The columns of a table and the keys of JSON are kept."""
    from spanflow.api import Tagger
    from spanflow.corpus.reading import stream_batches
    from spanflow.corpus.views import write_masked, write_spans
    from spanflow.corpus.writing import open_output, write_corpus

    tagger = Tagger.load(model, decoder=decoder, device=device)
    batches = stream_batches(file, options, word_rules=tagger.word_rules)
    tagged = (sentence for batch in batches for sentence in tagger.stream(batch, min_score=min_score))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    if to == "html" or (to is None and out is not None and out.suffix.lower() in (".html", ".htm")):
        from spanflow.report.highlight import write_tagged_html

        with open_output(out, [Path(file)]) as page:
            lowest = tagger.threshold if min_score is None else min_score
            write_tagged_html(tagged, page, model, calibrated=tagger.calibrated, threshold=lowest)
    elif to == "spans":
        write_spans(tagged, out, inputs=[Path(file)])
    elif to == "masked":
        write_masked(tagged, out, inputs=[Path(file)])
    else:
        write_corpus(tagged, out, to, inputs=[Path(file)], labels=tagger.labels)

"""What `spanflow tag` does: a file or a pipe in, tagged text out."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from spanflow.api import located
from spanflow.corpus.bad_rows import BadRow, count_by_cause, write_sheet
from spanflow.corpus.prediction import Prediction, verdict_of
from spanflow.corpus.reading import stream_batches
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.writing import check_output, open_output, write_corpus
from spanflow.corpus.writing.span_tables import write_masked, write_spans
from spanflow.errors import InputError
from spanflow.settings.reading import ReadOptions
from spanflow.tagger.bulk import Jobs, Journal, Tagging

log = logging.getLogger(__name__)


def tag_file(
    models: Sequence[str],
    file: str,
    out: Path | None,
    *,
    read: ReadOptions,
    to: str | None = None,
    decoder: str | None = None,
    device: str = "auto",
    min_score: float | None = None,
    only_flagged: bool = False,
    jobs: int | None = None,
    force: bool = False,
) -> None:
    """Tag `file`, or standard input for `-`, into `out` or standard output.

    Work on a file `out` goes on from where an earlier call stopped. Bad rows are listed in a sheet beside the output,
    and raise an InputError once the rest is written. Only between two pipes does the first of them stop the work.
    """
    if jobs and device not in ("auto", "cpu"):
        raise InputError(f"--jobs counts a CPU's cores, so it doesn't go with --device {device}")
    check_output(out, inputs := [Path(file)], force=force)
    to_a_file = out is not None and (out.is_file() or not out.exists())
    rejects: list[BadRow] | None = [] if to_a_file or (file != "-" and Path(file).is_file()) else None
    with ExitStack() as stack:
        with ExitStack() as checks:
            folders = {name: checks.enter_context(located(name).checking()) for name in dict.fromkeys(models)}
            tagging = Tagging(folders, decoder, "cpu" if jobs else device, min_score)
            workers = stack.enter_context(Jobs.of(tagging, jobs))
        journal = stack.enter_context(Journal.beside(out, tagging.key)) if out and to_a_file else None
        parts = stack.enter_context(
            closing(stream_batches(file, read, word_rules=tagging.traits().word_rules, rejects=rejects))
        )
        answers = _with_share_noted(workers.tagged(parts, journal))
        tagged = _flagged(answers) if only_flagged else answers
        _write(tagged, tagging, out, to, inputs=inputs, force=force)
    if rejects:
        sheet = write_sheet(rejects, out.parent if out and to_a_file else Path())
        message = f"{rejects[0].message}. The other rows are tagged, without {count_by_cause(rejects)}. {sheet}"
        if not read.skip_bad_rows:
            raise InputError(message, rejects[0].origin)
        log.warning("%s: %s", rejects[0].origin, message)


def _with_share_noted(answers: Iterable[Prediction]) -> Iterator[Prediction]:
    words = handed = 0
    for each in answers:
        words, handed = words + len(each), handed + len(each) * bool(each.by_teacher)
        yield each
    if handed:
        log.info("The student handed %.1f%% of the words to its teacher", 100 * handed / words)


def _flagged(answers: Iterable[Prediction]) -> Iterator[Prediction]:
    texts = flagged = 0
    for each in answers:
        texts += 1
        if verdict_of(each)["flagged"]:
            flagged += 1
            yield each
    log.info("%s of the %s texts are flagged", f"{flagged:,}", f"{texts:,}")


def _write(
    tagged: Iterable[Sentence],
    tagging: Tagging,
    out: Path | None,
    to: str | None,
    *,
    inputs: Sequence[Path],
    force: bool,
) -> None:
    traits = tagging.traits()
    if to == "html" or (to is None and out is not None and out.suffix.lower() in (".html", ".htm")):
        from spanflow.report.highlight import write_tagged_html

        with open_output(out, inputs, force=force) as page:
            lowest = traits.threshold if tagging.min_score is None else tagging.min_score
            names = " and ".join(tagging.folders)
            write_tagged_html(tagged, page, names, calibrated=traits.calibrated, threshold=lowest)
    elif to == "spans":
        write_spans(tagged, out, inputs=inputs, flat=traits.flat, with_model=len(tagging.folders) > 1, force=force)
    elif to == "masked":
        write_masked(tagged, out, inputs=inputs, force=force)
    else:
        write_corpus(tagged, out, to, inputs=inputs, labels=traits.labels, flat=traits.flat, force=force)

"""`spanflow.audit`: probable label errors, with no workspace."""

from dataclasses import replace

from spanflow.api.inputs import Labelled, Reading, default_fit, sentences_of
from spanflow.api.notebook import Records
from spanflow.corpus.record import Record, to_record
from spanflow.curation.audit import Suspect, find_suspects
from spanflow.installation import explaining_missing_libraries


@explaining_missing_libraries("auditing")
def audit(data: Labelled, *, encoder: str | None = None, device: str = "auto", read: Reading = None) -> Records:
    """The sentences that a model which has not seen them reads otherwise, the likeliest errors first.

    Each is a record with its given labels, and with `file`, `line`, the `suggested` spans and `doubt`, which orders
    them and is no probability. For records, `line` is the place in `data`, from 1.
    """
    fit = default_fit({"training.device": device} | ({} if encoder is None else {"encoder": encoder}))
    return Records(map(_row, find_suspects(sentences_of(data, "data", read), fit)))


def _row(suspect: Suspect) -> Record:
    origin = suspect.given.origin
    return Record(
        file=origin and origin.file,
        line=origin and origin.line,
        doubt=round(suspect.doubt, 2),
        suggested=to_record(suspect.suggested).spans,
        **to_record(replace(suspect.given, kept=None)),
    )

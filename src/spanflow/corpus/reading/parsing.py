"""An open file as sentences, and what is said about it once it has been read to its end."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from spanflow.corpus.bad_rows import SKIPPED, BadRowsError, count_by_cause, one_per_row
from spanflow.corpus.codec import OUTSIDE, with_label
from spanflow.corpus.formats.catalogue import FORMATS
from spanflow.corpus.formats.detection import detect_format
from spanflow.corpus.limits import check_sentence_text
from spanflow.corpus.offsets import UNTYPED, refuse_word_offsets
from spanflow.corpus.prediction import Prediction, raw_tags, strays_of
from spanflow.corpus.schemes import resolve_tags, without_prefixes
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source
from spanflow.corpus.tags import refuse_guessed_types
from spanflow.errors import InputError


def _finish(source: Source, count: int, with_spans: int) -> None:
    refuse_word_offsets(source)
    rows = source.bad_rows = one_per_row(source.bad_rows)
    if rows and not (source.options.skip_bad_rows and count):
        raise BadRowsError(rows, ending="No other row is left" if source.options.skip_bad_rows else None)
    refuse_guessed_types(source)
    if not count and source.role != "text":
        notes = source.notes.all()
        causes = "".join(f"; {note.message}" + f" ({note.count:,} cases)" * (note.count > 1) for note in notes)
        raise InputError(f"there is no sentence in this file{causes}", source.at())
    broken = next((note for note in source.notes.all() if note.rule == "broken-tag"), None)
    if broken and not with_spans:
        raise InputError("--repair would leave no span. For types without a prefix, pass --scheme io", broken.origin)
    if not with_spans and source.role == "gold":
        source.notes.add("no-spans", source.at(), "no sentence of this file has a span")
    if rows and not source.sets_rows_aside:
        message = f"{rows[0].message}. Left out with their sentences: {count_by_cause(rows)}"
        source.notes.add(SKIPPED, rows[0].origin, message, len(rows))
    source.notes.warn()


def sentences_of(source: Source) -> Iterator[Sentence]:
    """After a bad row that is not to be skipped, the rest is read only for its faults."""
    options, count, with_spans = source.options, 0, 0
    try:
        sentences = resolve_tags(FORMATS[detect_format(source)].read(source), source)
        sentences = checked(without_prefixes(sentences, source), source)
        if source.role != "text" and (options.relabel or options.one_type):
            sentences = relabelled(sentences, source)
        for sentence in sentences:
            count, with_spans = count + 1, with_spans + bool(sentence.spans or strays_of(sentence))
            if options.skip_bad_rows or not source.bad_rows:
                yield sentence.with_spans(()) if sentence.spans and source.role == "text" else sentence
    except InputError as error:
        if options.skip_bad_rows or not source.bad_rows:
            raise
        raise BadRowsError(one_per_row(source.bad_rows), ending=f"The reading stopped here:\n{error}") from None
    _finish(source, count, with_spans)


def relabelled(sentences: Iterable[Sentence], source: Source) -> Iterator[Sentence]:
    options = source.options
    renamed = {old.casefold(): new for old, new in options.relabel.items()}
    unused = dict(zip(renamed, options.relabel, strict=True))

    def rename(old: str) -> str:
        unused.pop(old.casefold(), None)
        return renamed.get(old.casefold()) or options.one_type or old

    for sentence in sentences:
        if strays_of(sentence):
            yield Prediction.from_tags(sentence, [with_label(tag, rename) for tag in raw_tags(sentence)])
        else:
            spans = (replace(span, label=rename(span.label)) for span in sentence.spans)
            yield sentence.with_spans(span for span in spans if span.label != OUTSIDE)
    for old in unused.values():
        source.notes.add(
            "unused-relabel", source.at(), f"--relabel names the type {old!r}, which the file doesn't have"
        )


def _note_damage(sentence: Sentence, source: Source) -> None:
    """Hindi that went through a Western code page is valid UTF-8, and can't be restored here."""
    text = sentence.text
    lost = text.isascii() and "??" in text and text.count("?") > len(text) / 2 and len(sentence) > 1
    if lost or "à¤" in text or "\ufffd" in text:
        source.notes.add(
            "damaged-text", sentence.origin, "the text has ??, à¤ or �: a wrong encoding may have damaged it"
        )


def _without_blank_words(sentence: Sentence, source: Source) -> Sentence:
    """spaCy and Prodigy make a token of extra white space."""
    text = sentence.text
    blank = {
        n for n, (start, end) in enumerate(sentence.offsets) if text[start].isspace() and text[start:end].isspace()
    }
    if not blank:
        return sentence
    source.notes.add("blank-word", sentence.origin, "a token of white space is no word, and is left out", len(blank))
    places = {old: new for new, old in enumerate(n for n in range(len(sentence)) if n not in blank)}
    moved = ((tuple(places[n] for n in span.words if n in places), span) for span in sentence.spans)
    spans = tuple(replace(span, words=words) for words, span in moved if words)
    cleaned = replace(sentence, offsets=tuple(sentence.offsets[n] for n in places), spans=spans)
    if isinstance(cleaned, Prediction):
        return replace(cleaned, strays={places[n]: tag for n, tag in cleaned.strays.items() if n in places})
    return cleaned


def _without_null_type(sentence: Sentence, source: Source) -> Sentence:
    """INCEpTION writes `B-null` for a span that was given no type."""
    if not (untyped := [span for span in sentence.spans if span.label == "null"]):
        return sentence
    source.notes.add("null-type", sentence.origin, f"the type null means none, and is read as {UNTYPED}", len(untyped))
    return sentence.with_spans(replace(s, label=UNTYPED) if s.label == "null" else s for s in sentence.spans)


def checked(sentences: Iterable[Sentence], source: Source) -> Iterator[Sentence]:
    for sentence in sentences:
        with source.row([sentence.text]):
            cells = sentence.kept.cells.values() if sentence.kept else ()
            source.check_bytes(chain([sentence.text], cells), sentence.origin)
            check_sentence_text(sentence.text, sentence.origin)
            _note_damage(sentence, source)
            yield _without_null_type(_without_blank_words(sentence, source), source)

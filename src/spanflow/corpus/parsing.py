"""An open file as sentences, and what is said about it once it has been read to its end."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from spanflow.corpus.bad_rows import SKIPPED, BadRowsError, count_by_cause, one_per_row
from spanflow.corpus.formats import file_formats
from spanflow.corpus.formats.detection import detect_format
from spanflow.corpus.limits import check_sentence_text
from spanflow.corpus.offsets import refuse_word_offsets
from spanflow.corpus.schemes import resolve_tags
from spanflow.corpus.sentence import GROUP, OUTSIDE, Sentence
from spanflow.corpus.source import Source
from spanflow.errors import InputError


def _finish(source: Source, count: int, with_spans: int) -> None:
    refuse_word_offsets(source)
    rows = source.bad_rows = one_per_row(source.bad_rows)
    if rows and not (source.options.skip_bad_rows and count):
        raise BadRowsError(rows, ending="No other row is left" if source.options.skip_bad_rows else None)
    if not count and source.role != "text":
        notes = source.notes.all()
        causes = "".join(f"; {note.message}" + f" ({note.count:,} cases)" * (note.count > 1) for note in notes)
        raise InputError(f"there is no sentence in this file{causes}", source.at())
    broken = next((note for note in source.notes.all() if note.rule == "broken-tag"), None)
    if broken and not with_spans:
        raise InputError("--repair would leave no span. For types without a prefix, pass --scheme io", broken.origin)
    if not with_spans and source.role == "gold":
        source.notes.add("no-spans", source.at(), "no sentence of this file has a span")
    if rows:
        message = f"{rows[0].message}. Left out with their sentences: {count_by_cause(rows)}"
        source.notes.add(SKIPPED, rows[0].origin, message, len(rows))
    source.notes.warn()


def sentences_of(source: Source, extension: str) -> Iterator[Sentence]:
    """After a bad row that is not to be skipped, the rest is read only for its faults."""
    options, count, with_spans = source.options, 0, 0
    try:
        sentences = resolve_tags(file_formats()[detect_format(source, extension)].read(source), source)
        if source.role != "text" and (options.relabel or options.one_type):
            sentences = relabelled(sentences, source)
        for sentence in checked(sentences, source):
            tagged = sentence.tags.count(OUTSIDE) < len(sentence)
            count, with_spans = count + 1, with_spans + tagged
            if options.skip_bad_rows or not source.bad_rows:
                yield sentence.with_tags((OUTSIDE,) * len(sentence)) if tagged and source.role == "text" else sentence
    except InputError as error:
        if options.skip_bad_rows or not source.bad_rows:
            raise
        raise BadRowsError(one_per_row(source.bad_rows), ending=f"The reading stopped here:\n{error}") from None
    _finish(source, count, with_spans)


def relabelled(sentences: Iterable[Sentence], source: Source) -> Iterator[Sentence]:
    options = source.options
    renamed = {old.casefold(): new for old, new in options.relabel.items()}
    unused = dict(zip(renamed, options.relabel, strict=True))

    def rename(tag: str) -> str:
        if tag == OUTSIDE:
            return tag
        old = tag[2:] or GROUP
        unused.pop(old.casefold(), None)
        new = renamed.get(old.casefold()) or options.one_type or old
        return new if new == OUTSIDE else tag[0] if new == GROUP else f"{tag[0]}-{new}"

    for sentence in sentences:
        yield sentence.with_tags([rename(tag) for tag in sentence.tags])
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
    text, tags = sentence.text, list(sentence.tags)
    blank = {
        n for n, (start, end) in enumerate(sentence.offsets) if text[start].isspace() and text[start:end].isspace()
    }
    if not blank:
        return sentence
    source.notes.add("blank-word", sentence.origin, "a token of white space is no word, and is left out", len(blank))
    for index in sorted(blank):
        if tags[index][0] == "B" and tags[index + 1 : index + 2] == ["I" + tags[index][1:]]:
            tags[index + 1] = tags[index]
    kept = [index for index in range(len(sentence)) if index not in blank]
    return replace(sentence, offsets=tuple(sentence.offsets[n] for n in kept), tags=tuple(tags[n] for n in kept))


def checked(sentences: Iterable[Sentence], source: Source) -> Iterator[Sentence]:
    for sentence in sentences:
        with source.row([sentence.text]):
            check_sentence_text(sentence.text, sentence.origin)
            _note_damage(sentence, source)
            yield _without_blank_words(sentence, source)

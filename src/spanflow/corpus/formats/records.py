"""A table's rows or JSON records, with their fields recognised, as sentences."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from spanflow.compat import earlier_names
from spanflow.corpus.bad_rows import each_of
from spanflow.corpus.formats.annotators import Merger
from spanflow.corpus.formats.entries import Entry, unlabelled
from spanflow.corpus.formats.labellings import fit_to_tags, read_labels
from spanflow.corpus.formats.marked_rows import adjacent, marks_one_span, read_marked, tag_count
from spanflow.corpus.groups import parse_grouped, read_pair
from spanflow.corpus.schemes import Tagged
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source

__getattr__ = earlier_names(__name__)


def _sentence(entry: Entry, source: Source) -> Sentence:
    """With its groups, if it has any, but without other labels."""
    if entry.fault:
        raise entry.fault
    if "grouped" in entry.values:
        grouped = entry.string("grouped") or ""
        if entry.text is None:
            return parse_grouped(grouped, entry.origin, strict=source.role in ("gold", "optional"))
        return read_pair(entry.text, grouped, entry.origin, source)
    sentence = unlabelled(entry, source)
    if source.role == "text" and (count := tag_count(entry)) > 1:
        return fit_to_tags(sentence, entry, count)
    return sentence


def _read(entry: Entry, source: Source) -> Sentence | Tagged:
    sentence = _sentence(entry, source)
    return sentence if source.role == "text" or "grouped" in entry.values else read_labels(sentence, entry, source)


def _by_sentence(entries: Iterable[Entry], source: Source) -> Iterator[list[Entry]]:
    """An annotation tool's records of one text may be anywhere in the file, so from the first on, all are held."""
    held: dict[object, list[Entry]] = {}
    for group in adjacent(entries, source):
        entry, answer = group[0], group[0].answer
        if answer is None or source.role == "text" or (answer.annotator and marks_one_span(entry, source)):
            if held:
                held[len(held)] = group
            else:
                yield group
        elif answer.annotator is None:
            message = "a record that was skipped, rejected or never annotated is left out"
            source.notes.add("not-annotated", entry.origin, message)
        else:
            held.setdefault((answer.task, str(entry.content)), []).append(entry)
    yield from held.values()


def read_entries(entries: Iterable[Entry], source: Source) -> Iterator[Sentence | Tagged]:
    if source.keeps_rows:
        for entry in entries:
            with source.row([entry.content]):
                yield replace(_sentence(entry, source), kept=entry.kept)
        return
    merger = Merger(source)
    for group in _by_sentence(entries, source):
        first = group[0]
        with source.row([first.content]):
            if marks_one_span(first, source):
                yield read_marked(group, source)
            elif len(group) == 1:
                yield _read(first, source)
            else:
                items = each_of(lambda entry: _read(entry, source), group)
                yield merger.merge([entry.answer for entry in group if entry.answer], items, first.origin)
    merger.note_agreement()

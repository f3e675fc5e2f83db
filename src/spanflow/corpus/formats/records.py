"""A table's rows or JSON records, with their fields recognised, as sentences."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from spanflow.corpus.bad_rows import each_of
from spanflow.corpus.codec import is_flat
from spanflow.corpus.formats.adjudication import Merger
from spanflow.corpus.formats.annotation_tools import read_extents
from spanflow.corpus.formats.cells import parse_list
from spanflow.corpus.formats.entries import Entry, unlabelled
from spanflow.corpus.formats.fields import GAPS
from spanflow.corpus.formats.label_columns import fit_to_tags, read_labels
from spanflow.corpus.formats.marked_rows import adjacent, marks_one_span, read_marked, tag_count
from spanflow.corpus.formats.phrase_cells import read_cells
from spanflow.corpus.groups import parse_grouped, read_pair
from spanflow.corpus.offsets import spans_at
from spanflow.corpus.provenance import ACCEPT, MARK, REJECTED, UNCHECKED, differs_from_mark, with_marks, yes_or_no
from spanflow.corpus.schemes import Tagged, marked
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.source import Source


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
    with source.counting(entry.unit):
        sentence = _sentence(entry, source)
        if source.role == "text" or "grouped" in entry.values:
            return sentence
        item = read_labels(sentence, entry, source)
    return _with_suggested_gaps(item, entry, source) if entry.given.get(GAPS) and isinstance(item, Sentence) else item


def _with_suggested_gaps(sentence: Sentence, entry: Entry, source: Source) -> Sentence:
    """A tool that has no gaps shows a span over its gap. If the person left its ends alone, the gap is still meant."""
    listed = parse_list(cell, entry.origin) if isinstance(cell := entry.given[GAPS], str) else cell
    extents = read_extents(listed if isinstance(listed, list) else [], sentence, entry.origin, source)
    gapped = [span for extent in extents for span in spans_at(sentence, extent, entry.origin, source)]

    def restored(span: Span) -> list[Span]:
        alike = [each for each in gapped if (each.start, each.end) == (span.start, span.end)]
        is_alone = sum(each.words == span.words for each in sentence.spans) == 1
        return [replace(each, label=span.label) for each in alike if is_alone or each.label == span.label] or [span]

    return sentence.with_spans(each for span in sentence.spans for each in restored(span))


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


def _resolved(item: Sentence | Tagged, source: Source) -> Sentence:
    if isinstance(item, Sentence):
        return item
    if item.spans != item.decode("discard"):
        source.notes.add("repaired", item.sentence.origin, "the tags are not IOB2; each run of them is read as a span")
    return item.sentence.with_spans(item.spans)


def _read_suggestion(entry: Entry, source: Source) -> Sentence:
    """A record has both tags and spans, and a person need correct only one of them."""
    if [each.name for each in entry.labels] == ["tags", "spans"]:
        both = [_resolved(_read(entry._replace(labels=[each]), source), source) for each in entry.labels]
        # The tags of spans that are not flat differ from them anyway.
        corrected = [each for each in both[not is_flat(both[1].spans) :] if differs_from_mark(each, entry.values[MARK])]
        if len(corrected) == 1:
            return corrected[0]
    return _resolved(_read(entry, source), source)


def _if_accepted(entry: Entry, read: Callable[[Entry, Source], Sentence], source: Source) -> Iterator[Sentence]:
    """A suggestion is gold only if a person accepted or corrected it. A rejected one's faults don't matter."""
    if (answer := yes_or_no(entry.values.get(ACCEPT), entry.origin)) is False:
        source.notes.add(REJECTED, entry.origin, "a suggestion that was rejected is left out")
        return
    sentence = read(entry, source)
    if differs_from_mark(sentence, entry.values.get(MARK)) or answer or source.options.accept_unchanged:
        yield with_marks(sentence.with_provenance(picked=True), entry.given, source.options)
    else:
        advice = f"If it is right, write yes under {ACCEPT}; if you have checked them all, pass --accept-unchanged"
        message = f"a suggestion that nobody accepted or corrected is left out. {advice}"
        source.notes.add(UNCHECKED, entry.origin, message)


def _read_group(group: Sequence[Entry], merger: Merger, source: Source) -> Sentence | Tagged:
    if marks_one_span(group[0], source):
        return read_marked(group, source)
    if len(group) == 1:
        return _read(group[0], source)
    items = each_of(lambda entry: _read(entry, source), group)
    return merger.merge([entry.answer for entry in group if entry.answer], items, group[0].origin)


def read_entries(entries: Iterable[Entry], source: Source) -> Iterator[Sentence | Tagged]:
    if source.keeps_rows:
        for entry in entries:
            with source.row([entry.content]):
                yield marked(replace(_sentence(entry, source), kept=entry.kept), entry.given, source)
        return
    merger = Merger(source)
    for group in _by_sentence(entries, source):
        first = group[0]
        with source.row([first.content]):
            if MARK not in first.values or source.role in ("text", "predicted"):
                yield marked(_read_group(group, merger, source), first.given, source)
            elif first.answer:  # submitting it in an annotation tool accepts it
                sentence = _resolved(_read_group(group, merger, source), source)
                yield marked(sentence.with_provenance(picked=True), first.given, source)
            else:
                yield from _if_accepted(first, _read_suggestion, source)
    merger.note_agreement()


def read_sheet_of_suggestions(entries: Iterable[Entry], types: Sequence[str], source: Source) -> Iterator[Sentence]:
    """`types` are those of the columns of phrases."""

    def read(entry: Entry, source: Source) -> Sentence:
        cells = list(zip(types, entry.values["phrase"], strict=True))
        return read_cells(_sentence(entry, source), cells, entry.origin, source)

    for entry in entries:
        if "empty" not in entry.values:
            with source.row([entry.content]):
                yield from [read(entry, source)] if source.role == "predicted" else _if_accepted(entry, read, source)

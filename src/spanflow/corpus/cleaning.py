"""What is done to every sentence that is read, whatever its format."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from spanflow.corpus.limits import check_sentence_text
from spanflow.corpus.sentence import GROUP, OUTSIDE, Sentence
from spanflow.corpus.source import Source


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

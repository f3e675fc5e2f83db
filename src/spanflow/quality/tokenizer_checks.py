"""How well a corpus suits an encoder's window and vocabulary."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from spanflow.corpus.sentence import Sentence
from spanflow.quality.findings import Example, Finding, counted, graded, quote, shorten
from spanflow.settings.model import Subwords
from spanflow.settings.validation import Validation
from spanflow.tagger.encoder.inspection import TokenizerFindings, inspect_tokenizer

SPECIAL_TOKENS = 2


def encoder_findings(
    sentences: Sequence[Sentence], settings: Validation, encoder: str | None, subwords: Subwords
) -> Iterator[Finding]:
    if encoder is None:
        too_many_words = [sentence for sentence in sentences if len(sentence) > subwords.max_length - SPECIAL_TOKENS]
        yield from _over_window(too_many_words, settings, subwords, " by word count alone")
        return

    found = inspect_tokenizer(encoder, sentences, subwords)
    yield from _over_window(found.over_window, settings, subwords)
    if found.unknown_share > settings.max_unknown_share:
        yield from _unknown_pieces(sentences, settings, found)
    if found.strips_vowel_signs:
        message = "without vowel signs, different words read alike. Choose another encoder"
        yield from graded("stripped_vowel_signs", settings, message, [encoder], _stripping)


def _stripping(encoder: str) -> Example:
    return Example(None, f"the tokenizer of {encoder} drops Devanagari vowel signs")


def _unknown_pieces(sentences: Sequence[Sentence], settings: Validation, found: TokenizerFindings) -> list[Finding]:
    def first_use(word: str) -> Example:
        origin = next(sentence.origin for sentence in sentences if word in sentence.words)
        return Example(origin, "a word with an unknown piece", shorten(word))

    message = (
        f"{found.unknown_share:.2%} of subwords are unknown to the encoder, above {settings.max_unknown_share:.2%} "
        "(max_unknown_share). Check the file's encoding, or choose an encoder that knows this script"
    )
    findings = graded("unknown_pieces", settings, message, found.unknown_examples, first_use)
    return [replace(finding, data={"unknown_share": round(found.unknown_share, 6)}) for finding in findings]


def _over_window(
    sentences: Sequence[Sentence], settings: Validation, subwords: Subwords, measure: str = ""
) -> list[Finding]:
    message = (
        f"{counted(len(sentences), 'sentence')} over the window of at most {subwords.max_length} subwords{measure}. "
        "Nothing is cut: a long sentence is read in overlapping windows, each with less context"
    )
    return graded("over_window", settings, message, sentences, lambda each: quote(each, counted(len(each), "word")))

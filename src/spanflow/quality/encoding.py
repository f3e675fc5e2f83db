"""How well a corpus suits an encoder's window and vocabulary."""

from collections.abc import Iterator, Sequence

from spanflow.corpus.sentence import Sentence
from spanflow.quality.findings import Finding
from spanflow.quality.grading import graded
from spanflow.quality.wording import counted, quote
from spanflow.settings.model import Subwords
from spanflow.settings.validation import Validation

SPECIAL_TOKENS = 2


def encoder_findings(
    sentences: Sequence[Sentence], settings: Validation, encoder: str | None, subwords: Subwords
) -> Iterator[Finding]:
    if encoder is None:
        too_many_words = [sentence for sentence in sentences if len(sentence) > subwords.max_length - SPECIAL_TOKENS]
        yield from _over_window(too_many_words, settings, subwords, " by word count alone")
        return

    from spanflow.tagger.inspection import inspect_tokenizer

    found = inspect_tokenizer(encoder, sentences, subwords)
    yield from _over_window(found.over_window, settings, subwords)


def _over_window(
    sentences: Sequence[Sentence], settings: Validation, subwords: Subwords, measure: str = ""
) -> list[Finding]:
    message = (
        f"{counted(len(sentences), 'sentence')} over the window of {subwords.max_length} subwords{measure}. "
        "Nothing is cut: a long sentence is read in overlapping windows, each with less context"
    )
    return graded("over_window", settings, message, sentences, lambda each: quote(each, counted(len(each), "word")))

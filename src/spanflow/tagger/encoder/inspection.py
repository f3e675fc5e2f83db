"""What an encoder's tokenizer would do to a corpus."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tokenizers import Tokenizer

from spanflow.corpus.sentence import Sentence
from spanflow.settings.model import Subwords
from spanflow.tagger.encoder.sources import load_tokenizer, locate_encoder
from spanflow.tagger.encoder.subwords import Splitter
from spanflow.tagger.encoder.windows import Frame, frame_for

_SYLLABLES = ("का", "कि", "की", "कु", "कू", "कृ", "के", "कै", "को", "कौ", "कं", "क्")
_EXAMPLES = 5


@dataclass(frozen=True)
class TokenizerFindings:
    """How well a tokenizer suits some sentences."""

    strips_vowel_signs: bool
    unknown_share: float
    """Unknown pieces over all pieces."""
    unknown_examples: list[str]
    """The commonest words that have an unknown piece."""
    over_window: list[Sentence]
    """The sentences that need more than one window."""


def strips_vowel_signs(tokenizer: Tokenizer) -> bool:
    normalizer = tokenizer.normalizer
    return normalizer is not None and any(text[-1] not in normalizer.normalize_str(text) for text in _SYLLABLES)


def examine(splitter: Splitter, frame: Frame, sentences: Sequence[Sentence]) -> TokenizerFindings:
    words = Counter(word for sentence in sentences for word in sentence.words)
    pieces = {word: splitter.split_word(word) for word in words}
    unknown = Counter({word: count * pieces[word].count(splitter.unknown) for word, count in words.items()})
    total = sum(count * len(pieces[word]) for word, count in words.items())
    return TokenizerFindings(
        strips_vowel_signs(splitter.tokenizer),
        unknown.total() / max(total, 1),
        [word for word, count in unknown.most_common(_EXAMPLES) if count],
        [sentence for sentence in sentences if sum(len(pieces[word]) for word in sentence.words) > frame.room],
    )


def open_encoder(encoder: str, subwords: Subwords) -> tuple[Splitter, Frame]:
    folder = locate_encoder(encoder)
    tokenizer = load_tokenizer(folder)
    return Splitter(tokenizer, normalise=subwords.normalise), frame_for(folder, tokenizer, subwords)


def inspect_tokenizer(encoder: str, sentences: Sequence[Sentence], subwords: Subwords) -> TokenizerFindings:
    return examine(*open_encoder(encoder, subwords), sentences)

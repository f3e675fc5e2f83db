"""Where the sentences of a post end, and which of them a model reads together."""

from bisect import bisect_left
from collections.abc import Container, Iterable
from itertools import pairwise
from typing import Self

import regex

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.sentence import Sentence
from spanflow.settings.base import Positive, Settings

_END = regex.compile(
    r"""
    (?: (?<!\.) (?P<stop>\.) (?=[\s"'\p{Pe}\p{Pf}]) (?!\s*+\.) | (?P<cry>[?!]++) | [।॥|]++ | \n\s*+ )
    (?: \s*+ (?: [।॥|?!.\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\p{Cf}\uFE0F]
               | (?P<closer>[\p{Pe}\p{Pf}]) ) )*+
    """,
    regex.VERBOSE,
)
_ABBREVIATION = regex.compile(
    r"""
    (?<= (?<![\p{L}\p{M}])
         (?: \p{N}{1,2} | \p{Latin} | (?i: mrs? | ms | dr | prof | st | sr | jr | no | rs | vs | etc | inc | ltd | pvt )
           # One syllable, unless it is a verb; or the name of a Latin letter.
           | (?!(?:है|हैं|हो|हों|हूँ|हूं|था|थी|थे|थीं|दी|दीं|की|कीं|ली|लीं|दो|लो|दे|दें|ले|लें|न|ना|छ)\b)
             (?:\p{Devanagari}\u094D)? (?=\p{L})\p{Devanagari} \p{M}{0,3}
           | ए(?:फ़?|च|ल|म|न|स|क्स) | आर | वाई | ज़?ेड | डब्ल(?:्य)?ू | किमी )
         \ ? )
    """,
    regex.VERBOSE,
)
_LETTER = regex.compile(r"\p{L}")
_FEWEST_WORDS = 3
_WORDS_PER_SENTENCE = 20
_UNUSUAL = 0.02
"""The share of the training texts, those with the most sentences, that are taken for exceptions."""


def sentence_starts(post: Sentence) -> list[int]:
    """The words at which the post's second and later sentences start.

    A sentence ends at a danda, a question or exclamation mark, a line break, or a full stop after a word that is no
    abbreviation, and takes the emoji and closing marks that follow. One of under three words stays with a neighbour.
    """
    text, offsets, starts = post.text, post.offsets, [0]
    reached = words = quotes = 0
    for end in _END.finditer(text):
        word = bisect_left(offsets, (end.end(),))
        if word == len(offsets):
            break
        if word == 0 or offsets[word - 1][1] > end.end() + 1:
            continue  # inside a word, such as an address
        passed = [text[start:stop] for start, stop in offsets[reached:word]]
        words += sum(bool(_LETTER.search(each)) for each in passed)
        quotes += sum(each.count('"') for each in passed)
        reached = word
        closed = bool(quotes % 2) and text[slice(*offsets[word])] == '"'
        quoted = closed or end["closer"] or offsets[word - 1][1] > end.end()
        if (end["stop"] and _ABBREVIATION.match(text, end.start())) or (end["cry"] and quoted):
            continue  # a quoted question is mostly followed by who asked it
        if words >= _FEWEST_WORDS:
            starts.append(word + closed)
            words = 0
    if starts[-1] and sum(bool(_LETTER.search(text, *each)) for each in offsets[starts[-1] :]) < _FEWEST_WORDS:
        starts.pop()
    return starts[1:]


def new_to(keys: Container[str], posts: Iterable[Sentence]) -> list[Sentence]:
    """The posts of which neither the whole nor any one sentence has its `sentence_key` among `keys`."""

    def is_known(post: Sentence) -> bool:
        starts = sentence_starts(post)
        parts = pairwise([0, *starts, len(post)]) if starts else ()
        sentences = (Sentence(post.text, post.offsets[start:end]) for start, end in parts)
        return any(sentence_key(each) in keys for each in (post, *sentences))

    return [post for post in posts if not (post and is_known(post))]


class Passages(Settings):
    """How many sentences a model reads at once. A passage is the part of a post that the encoder sees in one go.

    A model that learnt from single sentences does worse on several together, and one that learnt from posts may need
    the neighbours. So a text is read whole if the training texts were like it, and else cut into ones that are.
    """

    most: Positive = 1
    """A text of up to so many sentences is one passage."""
    usual: Positive = 1
    """The sentences in each passage of a longer text."""

    @classmethod
    def like(cls, texts: Iterable[Sentence]) -> Self:
        """Those of a model that is trained on these texts."""
        counts = sorted(len(sentence_starts(text)) + 1 for text in texts if text)
        return cls(most=counts[-1 - int(_UNUSUAL * len(counts))], usual=counts[len(counts) // 2])

    @classmethod
    def for_lengths(cls, usual_words: float, most_words: float) -> Self:
        """A guess for a model that recorded only how many words its training texts had."""
        most, usual = (max(1, round(words / _WORDS_PER_SENTENCE)) for words in (most_words, usual_words))
        return cls(most=most, usual=usual)

    def lengths(self, post: Sentence) -> list[int]:
        """The number of words in each of the post's passages."""
        starts = sentence_starts(post)
        cuts = starts[self.usual - 1 :: self.usual] if len(starts) >= self.most else []
        return [end - start for start, end in pairwise([0, *cuts, len(post)])]

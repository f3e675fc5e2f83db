"""Toy corpora that the tiny encoder learns in a second, and models trained on them."""

import random
from pathlib import Path

from spanflow.corpus.sentence import Sentence, Span
from spanflow.settings.model import Fit
from tests.support.tags import from_tags, tags_in, with_tags

NOUNS = ["राम", "सीता", "मोहन", "गीता", "घर", "बाज़ार", "स्कूल", "गाँव", "किताब", "दोस्त", "नदी", "पहाड़"]
POSTPOSITIONS = ["ने", "को", "से", "में", "पर"]
FILLERS = ["आज", "कल", "फिर", "बहुत", "और", "लेकिन", "वह", "यह", "हम", "नहीं"]
VERBS = ["जा", "आ", "खा", "पढ़", "देख"]
IDIOMS = [["नौ", "दो", "ग्यारह"], ["हवा", "हवाई"], ["चूना", "लगाया"], ["टाँग", "खींची"]]
QUICK = {"epochs": 4, "learning_rate": 5e-3, "patience": None}
SMALL_CONTEXT = {"width": 32, "members": 2, "spelling": 4, "dropout": 0.1, "fine_tune": "never"}


def _phrase(chance, task):
    """Some words, and the suffix of their tags if they are a span."""
    draw = chance.random()
    if draw < 0.45:
        return [chance.choice(FILLERS)], None
    if task == "slang":
        return (chance.choice(IDIOMS), "-INF") if draw < 0.6 else ([chance.choice(NOUNS + VERBS)], None)
    if draw < 0.8:
        return [chance.choice(NOUNS), chance.choice(POSTPOSITIONS)], "" if task == "groups" else "-NP"
    return [chance.choice(VERBS), "रहा", "है"], "" if task == "groups" else "-VP"


def toy_splits(task="groups", *, train=96, dev=24, test=24, seed=0):
    """Splits that share no sentence. `groups` has bare tags, `slang` has INF spans, and `chunks` NP and VP spans."""
    chance, found = random.Random(seed), {}
    while len(found) < train + dev + test:
        words, tags = [], []
        for _ in range(chance.randint(3, 6)):
            phrase, suffix = _phrase(chance, task)
            words += phrase
            tags += ["O"] if suffix is None else ["B" + suffix] + ["I" + suffix] * (len(phrase) - 1)
        found[tuple(words)] = from_tags([*words, "।"], [*tags, "O"])
    sentences = list(found.values())
    return {"train": sentences[:train], "dev": sentences[train : train + dev], "test": sentences[train + dev :]}


def tangled_splits():
    """Toy slang that tags can't say: an idiom with a gap, a name inside a phrase, and two labels on the same words."""
    chance, found = random.Random(0), {}
    phrases = [
        (["चूना", "लगाया"], [((0, 1), "IDIOM")]),
        (["चूना", "भी", "लगाया"], [((0, 2), "IDIOM")]),
        (["टाँग", "भी", "नहीं", "खींची"], [((0, 3), "IDIOM")]),
        (["हवा", "हवाई"], [((0, 1), "IDIOM"), ((0, 1), "SLANG")]),
        *(([name, "ने"], [((0,), "NAME"), ((0, 1), "PHRASE")]) for name in NOUNS[:2]),
        *(([word], []) for word in FILLERS[:6]),
    ]
    while len(found) < 144:
        words, spans = [], []
        for phrase, own in chance.sample(phrases, chance.randint(3, 5)):
            spans += [Span(tuple(len(words) + place for place in places), label) for places, label in own]
            words += phrase
        found[tuple(words)] = Sentence.from_words([*words, "।"], spans)
    sentences = list(found.values())
    return {"train": sentences[:96], "dev": sentences[96:120], "test": sentences[120:]}


def with_doubtful_spans(splits):
    """Word groups in which half of the groups that end in को or से are not marked, so that no model can be sure."""
    chance = random.Random(0)

    def doubtful(sentence):
        tags = list(tags_in(sentence))
        for span in sentence.spans:
            if sentence.words[span.end - 1] in ("को", "से") and chance.random() < 0.5:
                tags[span.start : span.end] = "O" * len(span)
        return with_tags(sentence, tags)

    return {split: list(map(doubtful, sentences)) for split, sentences in splits.items()}


def chunked_text():
    """A file of words with their parts of speech and chunks, as augmentation reads it."""
    chance = random.Random(0)
    rows = [
        f"{noun}\tN_NN\tB-NP\n{postposition}\tPSP\tI-NP\n{chance.choice(VERBS)}\tV_VM\tB-VGF\nहै\tV_VAUX\tI-VGF\n"
        for noun in NOUNS
        for postposition in POSTPOSITIONS
    ]
    return "\n".join(rows)


def tiny_fit(encoder, *, head="softmax", subwords=None, seed=1, frozen=None, **training):
    """`head` is a kind or a head's settings; other keywords are training settings."""
    head = {"kind": head} if isinstance(head, str) else head
    frozen = None if frozen is None else {**SMALL_CONTEXT, **frozen}
    training = {**QUICK, **training}
    return Fit(encoder=str(encoder), head=head, subwords=subwords or {}, training=training, seed=seed, frozen=frozen)


def train_tiny_model(folder, encoder, splits=None, **settings):
    """Train in `folder` on `splits` (toy word groups by default), with `tiny_fit`'s keywords.

    Returns the model folder. Its parent is `train`'s output, with history.json and the saved scores.
    """
    from spanflow.training.prepare import prepare
    from spanflow.training.run import train

    folder, fit = Path(folder), tiny_fit(encoder, **settings)
    prepare(splits or toy_splits(), fit.encoder, fit.subwords, folder / "prepared")
    train(folder / "prepared", fit, folder / "trained", folder / "checkpoints")
    return folder / "trained" / "model"

"""How well the rules fit IndicWG's train split: python tests/augment/measure_rules.py MIRROR

IndicWG has no part-of-speech or chunk tags, so two linear taggers trained on LTRC supply them. Their mistakes count
against the rules.
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import SGDClassifier

from spanflow.augment.rules import RULES, Token, group_tags
from spanflow.corpus.columns import read_columns
from spanflow.corpus.normalise import normalise_word
from spanflow.corpus.reading import read_corpus
from spanflow.scoring.metrics import plain_words, score
from tests.support.tags import tags_in, with_tags


def windows(values):
    padded = ["<", "<", *values, ">", ">"]
    return [padded[at : at + 5] for at in range(len(values))]


def pos_features(words):
    for _, before, word, after, later in windows(words):
        shape = word[:1].isdigit(), word[:1].isalnum()
        yield (
            word,
            word[-1:],
            word[-2:],
            word[-3:],
            word[:2],
            before,
            after,
            later,
            before[-2:] + word,
            word + after,
            shape,
        )


def chunk_features(words, tags):
    for near, pos in zip(windows(words), windows(tags), strict=True):
        yield *near[1:4], pos[2], pos[1:3], pos[2:4], pos[1:4], pos[:3], pos[1] + near[2], near[1] + pos[2]


def tagger(features, labels):
    def hashed(rows):
        named = ([f"{at}={value}" for at, value in enumerate(row)] for row in rows)
        return FeatureHasher(2**18, input_type="string").transform(named)

    model = SGDClassifier(alpha=2e-6, max_iter=5, tol=None, random_state=0).fit(hashed(features), labels)
    model.coef_ = np.asfortranarray(model.coef_)  # or each prediction copies the weights
    return lambda rows: model.predict(hashed(rows)).tolist()


def main(mirror):
    ltrc = [
        list(zip(*((normalise_word(row.cells[0]), row.cells[1], row.cells[-1]) for row in rows), strict=True))
        for path in sorted((mirror / "ltrc-hindi").iterdir())
        for rows in read_columns(path)
    ]
    pos_of = tagger((row for one in ltrc for row in pos_features(one[0])), [tag for one in ltrc for tag in one[1]])
    chunks_of = tagger(
        (row for one in ltrc for row in chunk_features(*one[:2])), [tag for one in ltrc for tag in one[2]]
    )
    gold, predicted = read_corpus(mirror / "indicwg" / "train.csv").sentences, []
    joins = {rule: [] for rule in RULES}
    for sentence in gold:
        words = plain_words(sentence)
        pos = pos_of(pos_features(words))
        tokens = list(map(Token, words, pos, chunks_of(chunk_features(words, pos))))
        predicted.append(with_tags(sentence, group_tags(tokens)))
        for rule, agreed in joins.items():
            agreed += [
                tag == "I" for pair, tag in zip(pairwise(tokens), tags_in(sentence)[1:], strict=True) if rule(*pair)
            ]
    for rule, agreed in joins.items():
        print(f"{rule.__name__.strip('_')}: {len(agreed)} joins, {np.mean(agreed):.0%} of them in gold")
    print("span F1 {span_f1:.1%}, exact match {exact_match:.1%}".format(**score(gold, predicted)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Small corpora that pass every data check, for tests to spoil."""

from itertools import count

from spanflow.errors import Origin
from tests.support.tags import from_tags, tags_in


def sentence(tagged, file="train.conll", line=1):
    """From words such as `राम/B-PER`; a bare word is `O`."""
    pairs = [word.rsplit("/", 1) if "/" in word else (word, "O") for word in tagged.split()]
    return from_tags([word for word, _ in pairs], [tag for _, tag in pairs], Origin(file, line))


def clean_splits(size=30):
    numbers = count()
    return {
        name: [
            sentence(f"राम/B-PER लाल/I-PER कल {next(numbers)} बजे पटना/B-LOC गया", f"{name}.conll", 8 * index + 1)
            for index in range(size)
        ]
        for name in ("train", "dev", "test")
    }


def write_conll(path, sentences):
    blocks = ("".join(f"{w}\t{t}\n" for w, t in zip(each.words, tags_in(each), strict=True)) for each in sentences)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(blocks), encoding="utf-8")
    return path

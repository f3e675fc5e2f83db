"""Random sequences of changes to a dataset, against a simple model of it."""

import random
import subprocess
from copy import deepcopy
from dataclasses import dataclass, field

import pytest

import spanflow
from spanflow.corpus.sentence import Span
from spanflow.corpus.words import sentence_from_text
from spanflow.corpus.writing import write_corpus
from spanflow.dataset.additions import History
from spanflow.dataset.splits import current_splits
from spanflow.settings.loading import load_params
from spanflow.workspace.create import create_workspace
from tests.support.workspaces import commit_all

FORMS = ("{}", "RT @a: {} 😂", "अरे {}")
"""A post, its retweet, and a light edit of it."""
POSTS, MODELS_WORD = 36, 4
STEPS = ("add", "add", "pick", "weak", "correct", "undo", "erase", "commit", "checkout")


def example(post, form, word):
    """Its label is the place of its one span, counted from the post's number."""
    sentence = sentence_from_text(FORMS[form].format(f"{post} लोगों ने मिलकर बेचारे मोहन की टाँग खींची"), None)
    return sentence.with_spans([Span((sentence.words.index(str(post)) + word,), "INF")])


KNOWN = {
    example(*key, word): (key, word)
    for post in range(POSTS)
    for form in range(3)
    for key in [(post, form)]
    for word in range(5)
}


@dataclass
class Model:
    """Batches of labels by example. A person's latest label holds, and else a model's."""

    batches: list = field(default_factory=list)
    splits: dict = field(default_factory=dict)

    def labels(self, erased, weak=False):
        merged = {key: word for batch in self.batches for key, word in batch.items() if (word == MODELS_WORD) == weak}
        return {key: word for key, word in merged.items() if key[0] not in erased}


@pytest.mark.parametrize("seed", range(3))
def test_no_example_changes_its_split_and_no_models_label_reaches_dev_or_test(tmp_path, seed):
    chance, erased, commits = random.Random(seed), set(), []
    first = {(post, form): 0 for post in range(14) for form in chance.sample(range(3), chance.choice([1, 2]))}
    write_corpus([example(*key, 0) for key in first], tmp_path / "first.jsonl")
    workspace = create_workspace(tmp_path / "work", {"train": tmp_path / "first.jsonl"}, papers=False)
    params, model, at = load_params(workspace.params), Model([first]), {"workspace": workspace.root}

    def git(*arguments):
        done = subprocess.run(["git", *arguments], cwd=workspace.root, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit():
        if git("status", "--porcelain"):
            commit_all(workspace.root)
        commits.append((git("rev-parse", "HEAD"), deepcopy(model)))

    def add(batch, **options):
        if spanflow.add("mine", [example(*key, word) for key, word in batch.items()], yes=True, **at, **options).file:
            model.batches.append(batch)

    for step in ["commit", *chance.sample(STEPS * 2, 2 * len(STEPS))]:
        gold = model.labels(erased)
        held_out = {post for (post, _), split in model.splits.items() if split != "train" and post not in erased}
        keys = [(chance.randrange(POSTS), chance.randrange(3)) for _ in range(8)]
        keys = [key for key in keys if key[0] not in erased]
        if step in ("add", "correct"):
            wanted = {key: chance.randrange(4) for key in (keys if step == "add" else chance.sample(sorted(gold), 4))}
            add({key: word for key, word in wanted.items() if gold.get(key) != word} or wanted)
        elif step == "pick":
            add({key: 1 for key in keys if key not in gold and key[0] not in held_out}, train_only=True)
        elif step == "weak":
            known = gold.keys() | model.labels(erased, weak=True)
            stored = {key: MODELS_WORD for key in keys if key not in known and key[0] not in held_out}
            assert bool(
                spanflow.add("mine", [example(*key, MODELS_WORD) for key in keys], weak=True, **at).file
            ) == bool(stored)
            model.batches += [stored] * bool(stored)
        elif step == "undo" and len(model.batches) > 1:
            place = chance.randrange(1, len(model.batches))
            spanflow.undo("mine", History.load(workspace, "mine").batches[place - 1], **at)
            del model.batches[place]
        elif step == "erase":
            erased.add(post := chance.choice(sorted(gold))[0])
            spanflow.erase("mine", text=example(post, 0, 0).text, yes=True, **at)
        elif step == "commit":
            commit()
        elif step == "checkout":
            commit()
            revision, model = deepcopy(chance.choice(commits[:-1]))
            git("checkout", "--quiet", "-b", f"branch-{len(commits)}", revision)

        found = current_splits(workspace, params, "mine")
        weak = [KNOWN[each] for each in found.pop("weak")]
        splits = {KNOWN[each][0]: split for split, own in found.items() for each in own}
        assert dict(KNOWN[each] for own in found.values() for each in own) == model.labels(erased), step
        assert all(splits.get(key, split) == split for key, split in model.splits.items()), step
        assert len({(post, split) for (post, _), split in splits.items()}) == len({post for post, _ in splits}), step
        held_out = {post for (post, _), split in splits.items() if split != "train"}
        usable = {key for key in model.labels(erased, weak=True) if key not in splits and key[0] not in held_out}
        assert sorted(weak) == [(key, MODELS_WORD) for key in sorted(usable)], step
        assert step != "pick" or {splits[key] for key in splits.keys() - gold} <= {"train"}
        model.splits = splits
        if step == "commit":
            commits[-1] = commits[-1][0], deepcopy(model)

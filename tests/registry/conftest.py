import shutil
from types import SimpleNamespace

import pytest

from spanflow.registry.register import register
from tests.support.models import VERBS, train_tiny_model
from tests.support.registry import SPLITS, candidate, client_of
from tests.support.tags import tags_in, with_tags


def _without_verb_groups(sentence):
    verbal = {*VERBS, "रहा", "है"}
    return with_tags(
        sentence, ["O" if word in verbal else tag for word, tag in zip(sentence.words, tags_in(sentence), strict=True)]
    )


def _spoiled(sentence):
    """Every word is a group of its own, but for the verb groups, since a champion must get some span right."""
    return with_tags(sentence, ["I" if word in ("रहा", "है") else "B" for word in sentence.words])


@pytest.fixture(scope="session")
def models(tmp_path_factory, tiny_encoder):
    """Three models, from worst to best: `spoiled`, `fair` and `good`."""

    def train(relabel):
        splits = {name: [relabel(sentence) for sentence in split] for name, split in SPLITS.items()}
        return train_tiny_model(tmp_path_factory.mktemp("model"), tiny_encoder, splits)

    return SimpleNamespace(spoiled=train(_spoiled), fair=train(_without_verb_groups), good=train(lambda same: same))


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    state = tmp_path_factory.mktemp("migrated")
    client_of(state)
    return state


@pytest.fixture(scope="session")
def stocked(tmp_path_factory, migrated, models):
    state = shutil.copytree(migrated, tmp_path_factory.mktemp("stocked") / "state")
    for model in (models.spoiled, models.fair, models.good):
        register(state, candidate(model))
    return state


@pytest.fixture
def state(tmp_path, migrated):
    """An empty embedded registry."""
    return shutil.copytree(migrated, tmp_path / ".spanflow")


@pytest.fixture
def three(tmp_path, stocked):
    """A registry in which `toy` has no champion, and versions 1 to 3 from worst to best."""
    return shutil.copytree(stocked, tmp_path / ".spanflow")

"""A workspace that starts from a word list, and edits to an experiment's lists."""

import pytest

import spanflow
from spanflow.corpus.store import load_sentences
from spanflow.corpus.writing import write_corpus
from spanflow.errors import InputError
from spanflow.files import read_json
from spanflow.operations.status import describe_models
from spanflow.registry.overview import list_models
from spanflow.workspace.create import create_workspace
from spanflow.workspace.experiments import Outcome
from tests.support.models import toy_splits
from tests.support.workspaces import FROZEN, TOY_SETTINGS, edit_params, run_stages

SPLITS = toy_splits("slang", train=120, dev=40)
TEXT = "आज h.a.w.a hawai और चूना लगाया किताब ।"


def start(folder, encoder, **given):
    (folder / "words.csv").write_text("word\nहवा हवाई\nटाँग खींची\n")
    workspace = create_workspace(folder / "w", {}, words=folder / "words.csv", encoder=str(encoder), **given)
    edit_params(workspace, TOY_SETTINGS | FROZEN | {"recipes.default.export.enabled": False})
    return workspace


def champion(workspace):
    spans = spanflow.Workspace(workspace.root).load("mine").tag(TEXT)[0].spans
    return list_models(workspace.state)[0].champion, {span.text: span.found_by for span in spans}


def append(path, line):
    path.write_text(f"{path.read_text()}{line}\n")


@pytest.mark.slow
def test_from_a_list_and_posts_to_a_measured_model_that_the_lists_overrule(tmp_path, tiny_encoder, log):
    (tmp_path / "posts.txt").write_text("".join(f"{each.text}\n" for each in SPLITS["train"][:60]))
    workspace = start(tmp_path, tiny_encoder, posts=tmp_path / "posts.txt")
    always, never = (workspace.root / "sources/mine" / name for name in ("always.csv", "never.txt"))

    # The list is champion. A model has learnt from its labels, and nothing has a score.
    run_stages(workspace)
    assert champion(workspace) == (1, {"h.a.w.a hawai": "list"})
    assert [version.scores for version in list_models(workspace.state)[0].versions] == [{}, {}]
    assert spanflow.Workspace(workspace.root).load("models:/mine/2").has_learnt
    assert read_json(workspace.run("mine").history)["epochs"][-1]["dev_span_f1"] is None
    for said in (describe_models(workspace), (workspace.report / "index.html").read_text()):
        assert "champion is unmeasured" in said
        assert "spanflow label mine" in said

    # An edit reaches the champion, although the newest weights are refused.
    append(always, "किताब")
    always.with_suffix(".txt").write_text("किताब\n")
    assert "train@mine" not in run_stages(workspace)
    assert "always.txt: not read, as params.yaml names neither it nor its folder. That list is in sources/" in log.text
    assert champion(workspace) == (3, {"h.a.w.a hawai": "list", "किताब": "list"})

    # With gold, the gate prefers the model, which finds what the list lacks.
    always.write_text("हवा हवाई\n")
    for split in ("train", "dev"):
        write_corpus(SPLITS[split], workspace.root / f"sources/{split}.conll")
        edit_params(workspace, {f"datasets.mine.{split}": f"sources/{split}.conll"})
    settings = {"flag.recall": 0.9, "augment.respell": 0.2, "training.weak_weight": 0.1, "training.epochs": 6}
    edit_params(workspace, {f"experiments.mine.{key}": value for key, value in settings.items()})
    run_stages(workspace)
    learnt, found = champion(workspace)
    assert found == {"h.a.w.a hawai": "list", "चूना लगाया": "model"}
    dev = Outcome.load(workspace, "mine").scores["dev"]
    assert dev["post_recall"] >= 0.9
    assert dev["recall_under_dots"] > 0.8
    assert spanflow.Workspace(workspace.root).load("mine").evaluate(SPLITS["dev"]).post_f1 == dev["post_f1"]
    assert "Recall under spelling tricks" in (workspace.report / "index.html").read_text()
    data = workspace.data("mine")
    copies = len(load_sentences(data.prepared / "train.jsonl")) - len(load_sentences(data.corpus("train")))
    assert 5 < copies < len(load_sentences(data.augmented))

    # An edit that does no harm on dev is promoted, and one that does is refused and shown.
    append(never, "दो सौ")
    assert "train@mine" not in run_stages(workspace)
    assert champion(workspace) == (learnt + 1, found)
    append(never, "चूना लगाया")
    run_stages(workspace)
    assert champion(workspace) == (learnt + 1, found)
    assert "is detectably worse" in Outcome.load(workspace, "mine").decision
    assert "The edit changes sources/dev.conll:" in log.text
    assert "चूना" not in workspace.outcome("mine").read_text()


@pytest.mark.parametrize(
    ("words", "posts", "message"),
    [("word\n\n", None, "words.txt: this list is empty"), ("साला\n", "नमस्ते\n", "posts.txt: the list finds nothing")],
)
def test_a_list_that_can_do_nothing_makes_no_workspace(tmp_path, words, posts, message):
    (tmp_path / "words.txt").write_text(words)
    (tmp_path / "posts.txt").write_text(posts or "")
    with pytest.raises(InputError, match=message):
        create_workspace(tmp_path / "w", {}, words=tmp_path / "words.txt", posts=posts and tmp_path / "posts.txt")
    assert not [path for path in (tmp_path / "w").rglob("*") if path.is_file()]

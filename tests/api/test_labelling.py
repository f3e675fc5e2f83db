"""`spanflow label` from a word list to a measured champion, with a script in the browser's place."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from spanflow.corpus.normalise import sentence_key
from spanflow.dataset.splits import current_splits
from spanflow.registry.overview import list_models
from spanflow.settings.loading import load_params
from spanflow.workspace.create import create_workspace
from spanflow.workspace.experiments import Outcome
from tests.support.models import toy_splits
from tests.support.serving import running
from tests.support.workspaces import FROZEN, TOY_SETTINGS, edit_params, run_stages

GOLD = {sentence_key(each): each for each in toy_splits("slang", train=260)["train"]}


def answering(monkeypatch, count, spans_of):
    """The next server gets so many answers, and is then told to finish. Gives the posts that it showed."""
    shown = []

    def work(app):
        with running(app) as client:
            client.headers["Authorization"] = f"Bearer {Path('.spanflow/labelling/token').read_text()}"
            reply = client.post("/label/next", json={"tab": "a"}).json()
            while (post := reply["post"]) and len(shown) < count:
                shown.append(post)
                spans = [{"words": span.words, "label": span.label} for span in spans_of(post["key"])]
                said = {"tab": "a", "key": post["key"], "draw": post["draw"], "spans": spans}
                reply = client.post("/label/answer", json=said).json()
            client.post("/label/finish", json={"tab": "a"}).raise_for_status()

    def server(app):
        return SimpleNamespace(run=lambda _: work(app), handle_exit=print)

    monkeypatch.setattr("spanflow.api.labelling.http_server", server)
    return shown


@pytest.mark.slow
def test_from_a_word_list_to_a_measured_champion_and_a_review(tmp_path, tiny_encoder, cli, monkeypatch):
    (tmp_path / "words.csv").write_text("word,type\nहवा हवाई,INF\n", encoding="utf-8")
    (tmp_path / "posts.csv").write_text("id,text\n" + "".join(f"p{key},{each.text}\n" for key, each in GOLD.items()))
    workspace = create_workspace(tmp_path / "w", {}, words=tmp_path / "words.csv", encoder=str(tiny_encoder))
    edit_params(workspace, TOY_SETTINGS | FROZEN | {"recipes.default.export.enabled": False})
    monkeypatch.chdir(workspace.root)

    def gold():
        return current_splits(workspace, load_params(workspace.params), "mine")

    slip = []

    def with_one_slip(key):
        if not slip and GOLD[key].spans:
            slip.append(key)
        return () if key in slip else GOLD[key].spans

    shown = answering(monkeypatch, 150, with_one_slip)
    done = cli("label", "mine", "../posts.csv", "--port", 0)
    assert done.out.endswith("Next:\n  spanflow run\n"), done
    assert {span["text"] for span in shown[0]["spans"]} == {"हवा हवाई"}
    assert (len(gold()["dev"]), len(gold()["test"])) == (30, 15)
    assert all(each.provenance.id == f"p{sentence_key(each)}" for each in gold()["train"])
    run_stages(workspace)
    assert list_models(workspace.state)[0].champion
    assert Outcome.load(workspace, "mine").scores["dev"]["span_f1"] > 0.8

    doubted = answering(monkeypatch, 10, lambda key: GOLD[key].spans)
    assert "Replaced the labels of 1 sentence" in cli("label", "mine", "--review", "--port", 0).out
    assert slip[0] in [post["key"] for post in doubted if post["doubted"] and not post["spans"]]
    assert all(each == GOLD[sentence_key(each)] for each in gold()["train"])

    later = answering(monkeypatch, 1, lambda key: GOLD[key].spans)
    assert cli("label", "mine", "../posts.csv", "--port", 0).status == 0
    assert later[0]["key"] not in {post["key"] for post in shown}
    assert all(span["found_by"] in ("model", "list") for span in later[0]["spans"])


@pytest.mark.parametrize(("arguments", "message"), [([], "name the FILE"), (["a.txt", "--fair", "nan"], "from 0 to 1")])
def test_bad_arguments_are_refused(cli, arguments, message):
    done = cli("label", "mine", *arguments)
    assert (done.status, message in done.err) == (2, True)

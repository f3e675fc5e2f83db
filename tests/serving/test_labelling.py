"""The labelling server below its page: the answers on disk, the queue, the advice and the guards."""

import shutil
import subprocess
from collections import Counter
from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest

import spanflow
from spanflow.api.labelling import draw_of
from spanflow.corpus.formats.word_lists import read_word_list
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.sentence import Span
from spanflow.curation.advice import Advice, Adviser
from spanflow.curation.suggest import new_texts
from spanflow.dataset.answers import Answer, Answers, only_labelling, review_key
from spanflow.dataset.splits import current_splits
from spanflow.errors import InputError
from spanflow.scoring.metrics import score
from spanflow.serving.guards import Guard
from spanflow.serving.labelling.app import Types, build_app
from spanflow.serving.labelling.desk import REFIT_AFTER, Desk
from spanflow.serving.labelling.refits import Refits
from spanflow.settings.data import Split
from spanflow.settings.loading import load_params
from spanflow.tagger.lists import WordLists
from spanflow.workspace.layout import Workspace
from tests.conftest import ROOT
from tests.support.models import tangled_splits, tiny_fit, toy_splits
from tests.support.serving import running
from tests.support.workspaces import make_workspace, room_for

SPLITS = toy_splits("slang", train=300, dev=30, test=30)
GOLD = {sentence_key(each): each for each in SPLITS["train"]}


@pytest.fixture
def desk_of(tmp_path):
    def make(workspace=None, shares=None):
        pool = held.enter_context(new_texts((each.with_spans(()) for each in GOLD.values()), ()))
        answers = Answers(workspace or Workspace(tmp_path), "mine")
        return Desk(pool, answers, partial(draw_of, shares or Split(), ()), 0.3)

    with ExitStack() as held:
        yield make


def label(desk, count):
    shown = []
    for _ in range(count):
        shown.append(post := desk.next_post("tab"))
        assert desk.answer(post["key"], 0, post["draw"], GOLD[post["key"]].spans)
    return shown


def test_fair_draws_have_no_suggestion_are_not_learnt_and_reach_their_splits(desk_of, tmp_path, tiny_encoder):
    workspace = make_workspace(tmp_path, tiny_encoder, splits={"train": SPLITS["dev"]})
    params = load_params(workspace.params)
    desk = desk_of(workspace, params.datasets["mine"].split)
    desk.advice = Advice(dict.fromkeys(reversed(GOLD), (Span((0,), "X"),)))
    shown = label(desk, 40)
    assert Counter(each["draw"] for each in shown) == {"pick": 28, "dev": 8, "test": 4}
    assert all(bool(each["spans"]) == (each["draw"] == "pick") for each in shown)
    picks = [each["key"] for each in shown if each["draw"] == "pick"]
    assert picks == [key for key in reversed(GOLD) if key in picks]
    due = desk.next_round()
    assert (list(map(sentence_key, due.picks)), len(due.fair)) == (picks, 8)
    spanflow.add("mine", desk.answers.gold(), workspace=workspace.root)
    placed = {
        sentence_key(each): name for name, own in current_splits(workspace, params, "mine").items() for each in own
    }
    assert Counter((each["draw"], placed.get(each["key"])) for each in shown if each["draw"] != "pick") == {
        ("dev", "dev"): 8,
        ("test", "test"): 4,
    }
    assert {placed.get(key, "train") for key in picks} == {"train"}


def test_every_post_is_shown_once_across_restarts(desk_of):
    first = desk_of()
    total = first.progress()["left"]
    shown = label(first, 7)
    waiting, second = first.next_post("tab"), desk_of()
    shown += label(second, total - 7)
    assert shown[7] == waiting
    assert len({each["key"] for each in shown}) == total
    assert second.next_post("tab") is None


def test_a_refit_is_due_at_first_and_after_every_few_answers(desk_of):
    desk = desk_of()
    assert desk.next_round(widen=False)
    label(desk, REFIT_AFTER - 1)
    assert not desk.next_round(widen=False)
    label(desk, 1)
    assert desk.next_round(widen=False)


def test_a_write_that_is_cut_short_costs_only_its_own_answer(tmp_path):
    answers, (one, two, three) = Answers(Workspace(tmp_path), "mine"), tangled_splits()["train"][:3]
    answers.save(Answer(one, "pick"))
    with room_for(answers.path.stat().st_size + 50), pytest.raises(OSError, match=r"mine\.jsonl"):
        answers.save(Answer(two, "pick"))
    for each in (answers, Answers(Workspace(tmp_path), "mine")):
        assert each.gold() == [one]
    answers.save(Answer(three, "dev"))
    answers.path.write_bytes(answers.path.read_bytes().rstrip())
    Answers(Workspace(tmp_path), "mine").save(Answer(two, "pick"))
    assert Answers(Workspace(tmp_path), "mine").gold() == [one, three, two]


def test_finishing_keeps_no_text_but_remembers_what_was_skipped_or_reviewed(tmp_path):
    answers, (one, two, three) = Answers(Workspace(tmp_path), "mine"), SPLITS["dev"][:3]
    for each in (Answer(one, "pick", skipped=True), Answer(two, "review"), Answer(three, "pick")):
        answers.save(each)
    answers.close()
    assert Answers(Workspace(tmp_path), "mine").passed == {sentence_key(one), review_key(two)}
    assert all(path.read_text().isascii() for path in answers.path.parent.iterdir())


def test_git_leaves_the_answers_out_and_erase_clears_them(tmp_path, tiny_encoder):
    workspace = make_workspace(tmp_path, tiny_encoder)
    answers, (going, staying) = Answers(workspace, "mine"), sorted(SPLITS["dev"], key=len)[-2:]
    for each in (Answer(going.with_spans(()), "pick"), Answer(staying, "dev"), Answer(going, "pick", revision=2)):
        answers.save(each)
    assert subprocess.run(["git", "check-ignore", "-q", answers.path], cwd=tmp_path, check=False).returncode == 0
    erase = partial(spanflow.erase, "mine", text=going.text, workspace=tmp_path, yes=True)
    with only_labelling(workspace), pytest.raises(InputError, match="Stop it first"):
        erase()
    assert not erase().left
    assert going.text not in answers.path.read_text()
    assert Answers(workspace, "mine").gold() == [staying]


@pytest.fixture(scope="module")
def fit(tiny_encoder):
    return tiny_fit(tiny_encoder, frozen={}, epochs=2, learning_rate=2e-2)


def test_from_nothing_a_head_learns_the_answers_and_is_scored_on_the_fair_draws(fit):
    adviser, posts = Adviser(fit, [], []), SPLITS["test"]
    assert not any(adviser.advise(posts).spans.values())
    advice = adviser.advise(posts, SPLITS["train"][:100], SPLITS["dev"])
    assert score(posts, [each.with_spans(advice.spans[sentence_key(each)]) for each in posts])["span_f1"] > 0.7
    assert (advice.learnt, advice.scored_on) == (100, 30)
    assert advice.span_f1 > 0.7


def test_a_champion_that_is_clearly_better_stays_until_the_answers_have_a_new_type(fit):
    right = {each.text: each for each in (*SPLITS["dev"], *SPLITS["test"])}
    adviser = Adviser(
        fit, SPLITS["train"][:2], SPLITS["dev"], lambda asked: [(right[s.text], np.zeros((len(s), 1))) for s in asked]
    )
    for name, source in (("INF", "the champion"), ("NEW", "a quick model")):
        picks = [each.with_spans([Span((0,), name)]) for each in SPLITS["train"][2:8]]
        advice = adviser.advise(SPLITS["test"], picks)
        assert (advice.source, advice.span_f1 == 1) == (source, name == "INF")


def test_a_word_list_suggests_and_puts_its_matches_first(fit, tmp_path):
    (tmp_path / "words.txt").write_text("हवा हवाई\n", encoding="utf-8")
    lists = WordLists.of(read_word_list(tmp_path / "words.txt"))
    advice = Adviser(fit, [], [], lists=lists).advise(SPLITS["test"])
    found, matching = list(map(bool, advice.spans.values())), sum("हवा हवाई" in each.text for each in SPLITS["test"])
    assert (advice.source, sum(found), found[0]) == ("the word list", matching, True)


def test_the_server_refuses_other_sites_and_bad_answers(desk_of):
    desk = desk_of()
    with running(build_app("mine", desk, Types(["INF"], fixed=True), Refits(desk), str, Guard("secret"))) as client:
        assert client.post("/label/next", json={"tab": "a"}).status_code == 401
        client.headers["Authorization"] = "Bearer secret"
        key = client.post("/label/next", json={"tab": "a"}).json()["post"]["key"]

        def answer(words=(0,), name="INF", key=key, **headers):
            said = {"tab": "a", "key": key, "spans": [{"words": words, "label": name}]}
            return client.post("/label/answer", json=said, headers=headers).status_code

        assert [
            answer(Origin="https://example.org"),
            answer(Host="example.org", Authorization=""),
            answer(key="other"),
        ] == [
            403,
            403,
            404,
        ]
        assert [answer([999]), answer([-1]), answer([]), answer(name="NEW")] == [400] * 4
        assert not desk.answers.latest
        assert answer() == 200
        client.post("/label/finish", json={"tab": "b"})
        assert answer([1]) == 503


def test_answers_of_the_first_format_are_read(tmp_path):
    shutil.copytree(ROOT / "tests/fixtures/answers-1", tmp_path / ".spanflow/labelling")
    *picks, fair = Answers(Workspace(tmp_path), "slang").gold()
    assert [each.picked for each in (*picks, fair)] == [True, True, True, False]
    assert (str(fair.origin), fair.spans) == ("posts.txt:50", (Span((5, 6, 7, 8), "INF"),))

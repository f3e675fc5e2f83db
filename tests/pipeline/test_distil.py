"""A teacher and its student, with the stages' work done in this process."""

import shutil

import numpy as np
import pytest
import torch

from spanflow import Tagger
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.store import load_sentences
from spanflow.errors import InputError, SpanflowError, UnavailableError
from spanflow.files import read_json, read_versioned, write_versioned
from spanflow.pipeline.run import PipelineRun
from spanflow.pipeline.stages import distil, evaluate, ingest, plan, prepare, train
from spanflow.pipeline.stages.distil import DistilPlan
from spanflow.pipeline.stages.register import RegisterPlan
from spanflow.tagger.encoder.pretrained import load_pretrained
from spanflow.tagger.export.run import export
from spanflow.tagger.folder import TRAINED_ON
from spanflow.training.batches import make_examples
from spanflow.training.prepare import Prepared
from spanflow.workspace.experiments import Outcome
from tests.support.encoders import make_encoder
from tests.support.models import toy_splits, train_tiny_model
from tests.support.workspaces import edit_params, make_workspace, run_in_process
from tests.training.test_run import weights

pytestmark = pytest.mark.slow

SPLITS = toy_splits()
GOLD = [each.text for split in SPLITS.values() for each in split]
UNLABELLED = [each for each in toy_splits(train=150, seed=5)["train"] if each.text not in GOLD]
STUDENT = {
    "dataset": "mine",
    "recipe": "default",
    "train_sentences": 4,
    "training": {"layers": 1, "first_phase_epochs": 4},
    "distil": {"teacher": "mine", "sources": "text"},
}


def workspace_in(folder, encoder):
    workspace = make_workspace(folder, encoder, splits=SPLITS)
    lines = [each.text for each in UNLABELLED]
    (workspace.root / "text.txt").write_text("\n".join([*lines, "", lines[0], *GOLD[-30:]]))
    text = {"train": "text.txt", "credit": "A toy."}
    edit_params(workspace, {"datasets.text": text, "experiments.student": STUDENT})
    return workspace


@pytest.fixture(scope="module")
def taught(tmp_path_factory, tiny_encoder):
    workspace = workspace_in(tmp_path_factory.mktemp("distil"), tiny_encoder)
    run = PipelineRun.plan(workspace, ["student"])
    run_in_process(workspace, run.stages)
    return run


@pytest.fixture
def workspace(tmp_path, tiny_encoder, taught):
    """A new one, whose teacher is a folder."""
    workspace = workspace_in(tmp_path / "workspace", tiny_encoder)
    shutil.copytree(taught.workspace.run("mine").trained / "model", workspace.root / "teacher")
    shutil.copytree(taught.workspace.state / "mlflow", workspace.state / "mlflow")  # a new database takes seconds
    edit_params(workspace, {"experiments.student.distil.teacher": "teacher"})
    return workspace


def label(workspace):
    for stage in (plan, ingest, distil):
        stage.run(workspace, "student")
    return load_sentences(workspace.data("student").distilled)


def test_a_student_learns_from_the_teacher_what_its_gold_does_not_show(taught, monkeypatch):
    outcome = Outcome.load(taught.workspace, "student")
    assert (outcome.champion, outcome.scores["test"]["span_f1"] > 0.9) == (1, True)
    monkeypatch.chdir(taught.workspace.root)
    assert [span.text for span in Tagger.load("student").tag("आज राम ने देख रहा है ।")[0].spans] == ["राम ने", "देख रहा है"]
    assert [each["name"] for each in RegisterPlan.load(taught.workspace.run("student")).credits] == ["mine", "text"]


def test_the_teacher_labels_each_new_sentence_once_and_none_of_the_datasets(taught):
    data = taught.workspace.data("student")
    assert [each.text for each in load_sentences(data.distilled)] == [each.text for each in UNLABELLED]
    assert len(read_versioned(data.trained_on)["keys"]) == len(UNLABELLED) + len(SPLITS["train"])  # the teacher's too


def test_a_teacher_runs_first_only_while_it_has_no_champion(taught):
    items = [stage.item for stage in taught.stages]
    assert items == sorted(items, key=["mine", "student", None].index)
    assert taught.experiments == ["mine", "student"]
    assert PipelineRun.plan(taught.workspace, ["student"]).experiments == ["student"]
    assert PipelineRun.plan(taught.workspace, ["student", "mine"]).experiments == ["mine", "student"]


def test_a_teacher_that_was_not_asked_for_does_not_get_the_students_overrides(tmp_path, tiny_encoder):
    overrides = ["training.epochs=9", "datasets.mine.split.seed=2"]
    assert PipelineRun.plan(workspace_in(tmp_path, tiny_encoder), ["student"], overrides).unasked == {
        "mine": overrides[1:]
    }


def test_what_the_teacher_was_trained_on_is_left_out_of_the_students_scores(workspace):
    def teacher_saw(sentences):
        write_versioned(workspace.root / "teacher" / TRAINED_ON, {"keys": list(map(sentence_key, sentences))})
        label(workspace)
        workspace.data("student").augmented.write_text("")
        prepare.run(workspace, "student")

    edit_params(workspace, {"experiments.student.training": {"first_phase_epochs": 1, "epochs": 1}})
    teacher_saw([*SPLITS["dev"][:3], *SPLITS["test"][:5]])
    for stage in (train, evaluate):
        stage.run(workspace, "student")
    run = workspace.run("student")
    assert [(each["left_out"], each["sentences"]) for each in read_json(run.metrics).values()] == [(3, 21), (5, 19)]
    assert Tagger.load(run.trained / "model").evaluate(SPLITS["test"]).left_out == 5
    with pytest.raises(InputError, match="every sentence of dev"):
        teacher_saw(SPLITS["dev"])


def test_mixed_use_of_a_sample(workspace):
    edit_params(workspace, {"experiments.student.distil": {"use": "mixed", "sentences": 10}})
    assert len(label(workspace)) == 10
    workspace.data("student").augmented.write_text("")
    prepare.run(workspace, "student")
    assert len(load_sentences(workspace.data("student").prepared / "train.jsonl")) == 14


@pytest.mark.parametrize("temperature", [1, 3])
def test_with_a_temperature_the_student_gets_evened_probabilities_and_gold_stays_certain(workspace, temperature):
    edit_params(workspace, {"experiments.student.distil": {"use": "mixed", "temperature": temperature}})
    labelled = label(workspace)
    workspace.data("student").augmented.write_text("")
    prepare.run(workspace, "student")
    data = Prepared.read(workspace.data("student").prepared)
    examples = make_examples(*data.load("train"), data.grammar.labels, data.frame, every_piece=False)
    for example in examples[:4]:
        assert np.array_equal(example.shares, np.eye(3)[example.gold])
    evened = np.concatenate(Tagger.load(workspace.root / "teacher").probabilities(labelled)) ** (1 / temperature)
    found = np.concatenate([example.shares for example in examples[4:]])
    np.testing.assert_allclose(found, evened / evened.sum(1, keepdims=True), atol=0.005)


def test_another_temperature_needs_no_new_labels(workspace):
    plans = []
    for temperature in (None, 1, 2):
        edit_params(workspace, {"experiments.student.distil.temperature": temperature})
        plan.run(workspace, "student")
        plans.append(DistilPlan.load(workspace.data("student")))
    assert plans[0] != plans[1] == plans[2]


def test_a_teacher_in_bfloat16_gives_nearly_the_same_logits(workspace, monkeypatch):
    monkeypatch.setattr("spanflow.tagger.encoder.devices._has_bfloat16", lambda _: True)
    found = []
    for precision in ("float32", "bfloat16"):
        edit_params(workspace, {"experiments.student.distil": {"temperature": 1, "precision": precision}})
        found.append(np.concatenate([each.logits["O"] for each in label(workspace)]))
    assert 0 < np.abs(found[0] - found[1]).max() < 0.3


def train_student(workspace, settings):
    edit_params(workspace, {"experiments.student": settings})
    label(workspace)
    workspace.data("student").augmented.write_text("")
    for stage in (prepare, train):
        stage.run(workspace, "student")
    return weights(workspace.run("student").trained / "model")


@pytest.mark.parametrize("start", ["teacher", "pretrained"])
def test_a_student_starts_from_the_weights_that_it_names(workspace, tiny_encoder, start):
    still = {"epochs": 1, "first_phase_epochs": 1, "frozen_layers": 1, "weight_decay": 0}
    found = train_student(workspace, {"distil": {"start": start, "sentences": 8}, "training": still})
    for name, folder in {"teacher": workspace.root / "teacher", "pretrained": tiny_encoder}.items():
        lowest = load_pretrained(folder).state_dict()
        assert all(torch.equal(found[key], lowest[key]) for key in found.keys() & lowest.keys()) == (name == start)


def test_a_student_cannot_start_from_another_encoder_or_an_export(workspace, tmp_path):
    settings = {"distil": {"start": "teacher", "sentences": 8}}
    with pytest.raises(InputError, match="the teacher was not made from"):
        train_student(workspace, settings | {"encoder": str(make_encoder(tmp_path / "other", "xlm-roberta"))})
    export(workspace.root / "teacher", workspace.root / "fast", SPLITS["dev"], max_loss=100)
    with pytest.raises(InputError, match="an exported model can't be trained"):
        train_student(workspace, {"distil": {"teacher": "fast"}})


def test_a_student_with_no_transformer_is_scored_as_it_is_registered_with_its_teacher(workspace, monkeypatch):
    frozen = {"layers": [0], "members": 1, "width": 4, "context": [], "spelling": 0}
    own = {"frozen": frozen, "head": {"kind": "auto"}, "export": {"max_share": 1}, "train_sentences": None}
    edit_params(workspace, {"experiments.student": own | {"training": {"epochs": 1, "learning_rate": 1e-7}}})
    run_in_process(workspace, PipelineRun.plan(workspace, ["student"]).stages)
    monkeypatch.chdir(workspace.root)
    student, scored = Tagger.load("student@challenger"), load_sentences(workspace.run("student").predictions("test"))
    found = list(student.stream(SPLITS["test"]))
    assert (found, any(each.by_teacher for each in found), student.teacher.exported) == (scored, True, True)
    assert RegisterPlan.load(workspace.run("student")).settings["distil"]["temperature"] == 1
    assert "(a loss of" in read_versioned(workspace.run("student").history)["form"]


def test_a_crf_cannot_learn_probabilities(workspace):
    edit_params(workspace, {"experiments.student": {"head": {"kind": "crf"}, "distil": {"temperature": 2}}})
    with pytest.raises(InputError, match=r"set distil\.temperature to null"):
        label(workspace)


def test_another_teacher_is_another_plan_and_one_swapped_after_planning_is_refused(workspace):
    plan.run(workspace, "student")
    before = DistilPlan.load(workspace.data("student"))
    manifest = workspace.root / "teacher" / "spanflow.json"
    manifest.write_text(manifest.read_text().replace("viterbi", "argmax"))
    with pytest.raises(SpanflowError, match="has changed since"):
        distil.run(workspace, "student")
    plan.run(workspace, "student")
    assert DistilPlan.load(workspace.data("student")) != before


def test_a_teacher_of_another_task_is_refused(workspace, tiny_encoder, tmp_path):
    other = train_tiny_model(tmp_path / "other", tiny_encoder, toy_splits("slang"), epochs=1)
    edit_params(workspace, {"experiments.student.distil.teacher": str(other)})
    with pytest.raises(InputError, match=r"tags that this dataset lacks \(B-INF, I-INF"):
        label(workspace)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"teacher": "absent"}, UnavailableError, "distil.teacher: .*absent"),
        ({"sources": "mine"}, InputError, "no sentence for the teacher to label .*144 already in the dataset"),
        ({"sources": ["txet"]}, InputError, r"params\.yaml:\d+: .*no dataset 'txet'"),
    ],
)
def test_bad_settings_name_their_cause(workspace, settings, error, message):
    edit_params(workspace, {"experiments.student.distil": settings})
    with pytest.raises(error, match=message):
        label(workspace)


def test_a_model_cannot_follow_its_own_champion(workspace):
    with pytest.raises(InputError, match="models:/student/1"):
        PipelineRun.plan(workspace, ["student"], ["distil.teacher=student"])


def test_a_workspace_from_before_the_stage_is_told_to_upgrade(workspace):
    for stage in (plan, ingest):
        stage.run(workspace, "student")
    workspace.data("student").augmented.write_text("")
    with pytest.raises(InputError, match=r"dvc\.yaml has no distil stage"):
        prepare.run(workspace, "student")

import os
import signal
import sys
from contextlib import nullcontext

import pytest

from spanflow.files import read_json
from spanflow.registry.register import register
from spanflow.registry.tracking import training_run
from spanflow.training.history import Epoch
from tests.support.registry import candidate, client_of, forked, killed_at, runs_of, whole_versions

pytestmark = pytest.mark.slow


@pytest.fixture
def history(models):
    return models.good.parent / "history.json"


@pytest.fixture
def epochs(history):
    return [Epoch(**epoch) for epoch in read_json(history)["epochs"]]


@pytest.fixture
def training(state, history):
    def start(seed=1):
        settings = {"encoder": "tiny", "seed": seed, "decoder": "argmax"}
        data = {"dataset": "idioms", "data_hashes": {"train": "a" * 64}}
        return training_run(state, "toy", settings=settings, device="cpu, float32", history=history, **data)

    return start


def curve(state, run, key="epoch/train_loss"):
    return sorted((point.step, point.value) for point in client_of(state).get_metric_history(run.info.run_id, key))


def test_a_run_is_live_during_training_and_registration_uses_it(state, models, training, epochs):
    with training() as on_epoch:
        on_epoch(epochs[0], "first_phase")
        on_epoch(epochs[0], "epochs")
        (run,) = runs_of(state)
        assert (run.info.status, run.data.tags["spanflow.device"]) == ("RUNNING", "cpu, float32")
        assert curve(state, run) == curve(state, run, "first_phase/train_loss") == [(1, epochs[0].train_loss)]
    (used,) = client_of(state).get_run(run.info.run_id).inputs.dataset_inputs
    assert (used.dataset.name, used.dataset.digest) == ("idioms train", "a" * 32)

    registration = register(state, candidate(models.good, settings={"seed": 1, "decoder": "viterbi"}))
    (run,) = runs_of(state)
    assert (registration.run_id, registration.created, run.info.status) == (run.info.run_id, True, "FINISHED")
    assert (run.data.params["decoder"], run.data.metrics["dev_span_f1"]) == ("viterbi", 0.75)
    assert curve(state, run) == [(epoch.epoch, epoch.train_loss) for epoch in epochs]
    assert register(state, candidate(models.good, decoder="argmax")).run_id != run.info.run_id
    assert whole_versions(state) == [1, 2]


def fail():
    raise RuntimeError("out of memory")


@pytest.mark.parametrize(
    ("stop", "status"),
    [
        (fail, "FAILED"),
        (lambda: signal.raise_signal(signal.SIGINT), "KILLED"),
        (lambda: sys.exit(143), "KILLED"),  # as the command and the stage process answer SIGTERM
        (lambda: signal.raise_signal(signal.SIGKILL), "RUNNING"),
    ],
)
def test_a_stopped_training_says_so_and_continues_its_run(state, training, epochs, stop, status):
    def stopped():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with training() as on_epoch:
            on_epoch(epochs[0], "epochs")
            stop()

    process = forked(stopped)
    process.join()
    (run,) = runs_of(state)
    assert (run.info.status, bool(process.exitcode)) == (status, True)
    assert run.data.tags.get("spanflow.error") == ("out of memory" if status == "FAILED" else None)
    with training() as on_epoch:
        assert runs_of(state)[0].info.status == "RUNNING"
        for epoch in epochs[:2]:
            on_epoch(epoch, "epochs")
    (run,) = runs_of(state)
    assert (run.info.status, "spanflow.error" in run.data.tags) == ("FINISHED", False)
    assert [step for step, _ in curve(state, run)] == [epoch.epoch for epoch in epochs]


def test_another_training_closes_an_abandoned_run_but_not_a_live_one(state, training):
    def killed():
        with training(1):
            os.kill(os.getpid(), signal.SIGKILL)

    forked(killed).join()
    with training(2), training(3):
        statuses = {run.data.params["seed"]: run.info.status for run in runs_of(state)}
    assert statuses == {"1": "KILLED", "2": "RUNNING", "3": "RUNNING"}


def test_a_registration_that_is_killed_again_and_again_still_ends_in_the_trainings_run(state, models, training):
    with training():
        (run,) = runs_of(state)
    write = 1
    while killed_at(write, lambda: register(state, candidate(models.good))):
        write += 1
    assert write > 5
    assert register(state, candidate(models.good)).run_id == run.info.run_id
    assert (whole_versions(state), len(runs_of(state))) == ([1], 1)


@pytest.mark.parametrize("fails", [False, True])
def test_a_registry_that_is_down_does_not_stop_training_or_hide_its_error(state, training, epochs, caplog, fails):
    (state / "mlflow" / "mlflow.db").write_text("not a database" * 100)
    with pytest.raises(RuntimeError, match="memory") if fails else nullcontext(), training() as on_epoch:
        on_epoch(epochs[0], "epochs")
        if fails:
            fail()
    assert caplog.text.count("not shown live") == 1

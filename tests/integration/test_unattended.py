"""One workspace's life on the team's servers. The steps build on each other, because each run costs a minute."""

import json
import random
import subprocess
from contextlib import ExitStack

import psutil
import pytest
from anyascii import anyascii

from infra.processes import alive
from spanflow import Tagger
from spanflow.corpus.writing import write_corpus
from spanflow.pipeline.dvc_cache import push
from spanflow.pipeline.graph import read_stages
from spanflow.registry.store import open_store
from spanflow.storage import s3
from spanflow.workspace.experiments import Outcome
from tests.support.models import toy_splits
from tests.support.operations import Connections, PrefectApi
from tests.support.stack import wait_for
from tests.support.startup.preloading import fork_of
from tests.support.tags import from_tags
from tests.support.workspaces import command, edit_params, make_workspace, run_in_process, run_stages

pytest_plugins = ["tests.support.stack"]
pytestmark = pytest.mark.slow

SPLITS = toy_splits(train=200, dev=60)
TEXT = "आज राम ने किताब को पढ़ रहा है ।"
ROMANISED = "\n".join(anyascii(sentence.text) for sentence in SPLITS["test"])
GROUPS = ["राम ने", "किताब को", "पढ़ रहा है"]


def spoiled(sentences):
    chance = random.Random(0)
    for sentence in sentences:
        start = chance.randrange(len(sentence) - 1)
        yield from_tags(sentence.words, ["O"] * start + ["B", "I"] + ["O"] * (len(sentence) - start - 2))


class Team:
    def __init__(self, folder, encoder, prefix, stack):
        self.folder, self.prefix, self.stack, self.prefect = folder, prefix, stack, PrefectApi()
        self.workspace = make_workspace(folder / "workspace", encoder, splits=SPLITS)
        (self.workspace.root / "sources/train.conll").unlink()
        inbox = {"kind": "tag", "model": "mine", "source": f"{prefix}/inbox", "target": f"{prefix}/tagged"}
        edit_params(
            self.workspace,
            {
                "datasets.mine.train": f"{prefix}/train",
                "promotion.floors.span_f1": 0,
                "operations": {"retries": 200, "retry_seconds": 3, "deployments": {"inbox": inbox}},
            },
        )
        self.run("dvc", "remote", "add", "--default", "storage", f"{prefix}/dvc")

    def run(self, *arguments, **options):
        return command(self.workspace.root, *arguments, **options)

    def put(self, name, sentences=None, content=None):
        path = self.folder / name.rpartition("/")[2]
        write_corpus(sentences, path) if sentences else path.write_bytes(content)
        s3.upload(path, f"{self.prefix}/{name}")

    def schedule(self, cron):
        edit_params(self.workspace, {"operations.deployments.retrain.cron": cron})
        return self.run("spanflow", "deploy").stdout

    def standing(self):
        outcome = Outcome.load(self.workspace, "mine")
        return outcome.version, outcome.champion

    def start_with_a_weak_champion(self):
        self.put("train/first.conll", SPLITS["train"][:10])
        run_in_process(self.workspace, read_stages(self.workspace, ["mine"]))
        assert self.standing() == (1, 1)

    def a_schedule_finds_new_data_and_promotes(self):
        self.put("train/second.conll", SPLITS["train"][10:])
        assert "spanflow-pipeline/retrain: * * * * * (UTC)" in self.schedule("* * * * *")
        run = wait_for(self.prefect.fired, "the first firing", seconds=1800, pause=2)[0]
        self.prefect.expect(run, "COMPLETED")
        assert all(part in self.prefect.summary(run) for part in ("Span F1", "Trained: mine", "version 2, promoted"))
        assert self.standing() == (2, 2)

    def the_next_firing_trains_nothing(self):
        run = wait_for(lambda: self.prefect.fired()[1:], "the next firing", seconds=1800, pause=1)[0]
        assert "retrain: only when asked" in self.schedule(None)
        self.prefect.expect(run, "COMPLETED")
        assert "Trained: nothing" in self.prefect.summary(run)
        assert self.standing() == (2, 2)
        stages = {stage.name for stage in read_stages(self.workspace, ["mine", None])}
        wait_for(lambda: set(self.prefect.tasks(run)) == {*stages, "push"}, "a task for each stage")
        self.prefect.wait_until_idle()

    def a_fresh_clone_has_nothing_to_rerun(self):
        def git(*arguments):
            author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
            subprocess.run(["git", *author, *arguments], cwd=self.workspace.root, check=True, capture_output=True)

        clone = self.folder / "clone"
        run_stages(self.workspace, until="plan")  # params.yaml has lost its schedule since the last run
        git("add", "--all")
        git("commit", "--message", "Retrain")
        git("clone", ".", clone)
        assert not (clone / "runs/mine/trained").exists()
        command(clone, "dvc", "pull")
        status = json.loads(command(clone, "dvc", "status", "--json").stdout)
        assert status == {f"{kind}@mine": ["always changed"] for kind in ("register", "promote")}
        # DVC does not watch S3, and planning would show a change there.
        command(clone, "spanflow", "stage", "plan", "mine")
        assert subprocess.check_output(["git", "status", "--porcelain"], cwd=clone) == b""
        assert self.groups(clone / "runs/mine/trained/model") == GROUPS

    def groups(self, model):
        return [span.text for span in Tagger.load(model).tag([TEXT])[0].spans]

    def spoiled_labels_are_refused_and_a_failed_upload_loses_nothing(self):
        self.put("train/second.conll", list(spoiled(SPLITS["train"][10:])))
        config = self.workspace.root / ".dvc" / "config"
        good = config.read_text()
        config.write_text(good.replace(self.prefix, "s3://absent"))
        run = self.prefect.start("retrain")
        assert "there is no bucket 'absent'" in self.prefect.expect(run, "FAILED")
        assert "version 3, refused" in self.prefect.summary(run)
        assert (self.standing(), self.groups("mine")) == ((3, 2), GROUPS)
        assert wait_for(lambda: self.prefect.tasks(run).get("push"), "the task's record") == 1
        config.write_text(good)
        assert push(self.workspace) > 0
        assert "in sync" in self.run("dvc", "status", "--cloud").stdout

    def tagging_goes_on_beside_a_training_until_that_is_cancelled(self):
        edit_params(self.workspace, {"recipes.default.training.epochs": 1_000_000})
        endless = self.prefect.start("retrain")
        wait_for(lambda: any(self.workspace.state.glob("checkpoints/mine/*/state.json")), "training", seconds=1800)
        family = self.stack.processes["worker"].running().children(recursive=True)
        started = [each.pid for each in family if "spanflow.pipeline.processes" in " ".join(each.cmdline())]
        training = [psutil.Process(fork_of(pid)) for pid in started]
        assert training
        with ExitStack() as paused:  # or it would take a core while the test waits
            for process in training:
                process.suspend()
                paused.callback(process.resume)
            self.put("inbox/a {1}.txt", content=TEXT.encode())
            self.put("inbox/bad.jsonl", content='{"text": "x"}\n'.encode("utf-16"))
            self.put("inbox/more/z.txt", content=TEXT.encode())
            self.put("inbox/roman.txt", content=ROMANISED.encode())
            self.stack.stop("s3")
            self.tagging_outlasts_an_outage_and_a_bad_file(self.prefect.start("inbox"))
        assert self.prefect.state(endless)["type"] == "RUNNING"
        self.prefect.cancel(endless)
        self.prefect.expect(endless, "CANCELLED")
        wait_for(lambda: not any(map(alive, training)), "the training to end", seconds=60)

    def tagging_outlasts_an_outage_and_a_bad_file(self, run):
        wait_for(lambda: self.prefect.tasks(run).get("list", 0) > 1, "a retry", pause=2)
        self.stack.start("s3")
        assert f"{self.prefix}/inbox/bad.jsonl:1: " in self.prefect.expect(run, "FAILED")
        assert all(part in self.prefect.summary(run) for part in ("Tagged: 3", "Failed: 1", "Drifted: "))
        for name in ("a {1}.txt", "more/z.txt"):
            s3.download(f"{self.prefix}/tagged/{name}.jsonl", self.folder / "out")
            assert [span["text"] for span in json.loads((self.folder / "out").read_text())["spans"]] == GROUPS

    def drift_is_announced_and_logged_and_a_failure_there_loses_nothing(self):
        def alarms():
            return self.prefect.post("/events/filter", filter={"event": {"name": ["spanflow.drift.detected"]}})[
                "events"
            ]

        [alarm] = wait_for(alarms, "the event")
        assert (alarm["resource"]["prefect.resource.id"], alarm["payload"]["texts"]) == ("spanflow.model.mine", 26)
        with open_store(self.workspace.state) as store:
            [logged] = store.runs(experiment := store.experiment("drift-mine"), "spanflow.model", "mine")
            store.client.delete_experiment(experiment)
        assert (logged.data.metrics["score"], logged.data.metrics["script_new"]) == (alarm["payload"]["score"], 0.96)

        self.put("inbox/later.txt", content=ROMANISED.encode())
        self.prefect.expect(run := self.prefect.start("inbox"), "COMPLETED")
        assert all(part in self.prefect.summary(run) for part in ("Tagged: 1", "'drift-mine' was deleted"))
        s3.download(f"{self.prefix}/tagged/later.txt.jsonl", self.folder / "out")
        wait_for(lambda: len(alarms()) == 2, "the second event")


def test_a_workspace_runs_unattended(tmp_path, tiny_encoder, stack, use_servers, s3_prefix, monkeypatch):
    connections = Connections(tmp_path / "connections", monkeypatch)
    monkeypatch.setenv("PREFECT_WORKER_QUERY_SECONDS", "3")
    use_servers("worker")
    team = Team(tmp_path, tiny_encoder, s3_prefix, stack)
    monkeypatch.chdir(team.workspace.root)

    team.start_with_a_weak_champion()
    team.a_schedule_finds_new_data_and_promotes()
    team.the_next_firing_trains_nothing()
    team.a_fresh_clone_has_nothing_to_rerun()
    team.spoiled_labels_are_refused_and_a_failed_upload_loses_nothing()
    team.tagging_goes_on_beside_a_training_until_that_is_cancelled()
    team.drift_is_announced_and_logged_and_a_failure_there_loses_nothing()
    assert connections.of_kind("outside") == []

import pytest

from spanflow.settings.grid import expand
from spanflow.settings.loading import Configuration, load_params
from spanflow.settings.model import ENCODERS

SLANG = "क्या\tO\nबकवास\tB-INF\n"
GROUPS = "Input Sentence,Output Sentence\nराम ने कहा,राम__ने कहा\n"


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_without_files_the_workspace_runs_the_samples(cli, tmp_path):
    assert cli("init", "new", "--encoder", "xlm-r").status == 0
    params = load_params(tmp_path / "new/params.yaml")
    assert params.default_experiments == ["slang-sample", "grouping-sample"]
    assert params.experiments["slang-sample"].encoder == ENCODERS["xlm-r"]


@pytest.mark.parametrize(
    ("file", "text", "metric"), [("a b.conll", SLANG, "span_f1"), ("g.csv", GROUPS, "exact_match")]
)
def test_the_users_file_is_the_only_dataset_and_experiment(cli, tmp_path, file, text, metric):
    (tmp_path / file).write_text(text)
    assert cli("init", "new", "--train", file, "--name", "ours").status == 0
    configuration = Configuration.load(tmp_path / "new/params.yaml")
    params = configuration.params
    assert list(params.datasets) == list(params.experiments) == params.default_experiments == ["ours"]
    assert params.datasets["ours"].metric == metric
    assert (tmp_path / "new" / params.datasets["ours"].train[0]).read_text() == text
    datasets = {cell.experiment.dataset for name in params.sweeps for cell in expand(configuration, name).cells}
    assert datasets == {"ours"}


def test_reading_flags_are_kept_for_the_pipeline(cli, tmp_path):
    (tmp_path / "a.conll").write_text(SLANG, encoding="utf-16")
    assert cli("init", "new", "--train", "a.conll", "--encoding", "utf-16").status == 0
    assert load_params(tmp_path / "new/params.yaml").datasets["mine"].read.encoding == "utf-16"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--train", "bad.conll"], "bad.conll:2: "),
        (["--train", "good.conll", "--dev", "gone.conll"], "gone.conll: "),
        (["--dev", "good.conll"], "--dev, --test and --name go with --train"),
        (["--train", "good.conll", "--name", "a; rm"], "--name: 'a; rm' is not allowed"),
    ],
)
def test_bad_input_makes_nothing(cli, tmp_path, arguments, message):
    (tmp_path / "good.conll").write_text(SLANG)
    (tmp_path / "bad.conll").write_text("यह\tO\nबकवास\tSLANG\n")
    done = cli("init", "new", *arguments)
    assert (done.status, done.err[: len(message)]) == (2, message)
    assert not (tmp_path / "new").exists()


def test_init_overwrites_nothing(cli, tmp_path):
    (tmp_path / "params.yaml").write_text("mine: 1")
    assert cli("init", ".").status == 2
    assert (tmp_path / "params.yaml").read_text() == "mine: 1"


@pytest.mark.parametrize("arguments", [["run"], ["sweep", "heads"], ["report"]])
def test_outside_a_workspace_commands_say_how_to_make_one(cli, arguments):
    done = cli(*arguments)
    assert done.status == 2
    assert "spanflow init DIR" in done.err

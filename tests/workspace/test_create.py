import pytest

from spanflow.corpus.reading import read_corpora, read_corpus
from spanflow.corpus.splitting import complete_splits
from spanflow.dataset.sources import locate, unread_files
from spanflow.settings.grid import expand
from spanflow.settings.loading import Configuration, load_params
from spanflow.settings.model import ENCODERS
from spanflow.settings.params import Recipe
from spanflow.workspace.layout import Workspace
from tests.conftest import ROOT

SLANG = "क्या\tO\nबकवास\tB-INF\n"
GROUPS = "Input Sentence,Output Sentence\nराम ने कहा,राम__ने कहा\n"


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_without_files_the_workspace_runs_the_samples(cli, tmp_path):
    assert cli("init", "new", "--encoder", "muril").status == 0
    params = load_params(tmp_path / "new/params.yaml")
    assert params.default_experiments == ["slang-sample", "grouping-sample"]
    assert params.experiments["slang-sample"].encoder == ENCODERS["muril"]


@pytest.mark.parametrize("arguments", [[], ["--train", "a.conll"]])
def test_the_short_file_fits_a_screen_and_means_what_the_long_one_does(cli, tmp_path, arguments):
    (tmp_path / "a.conll").write_text(SLANG)
    assert cli("init", "short", *arguments).status == cli("init", "long", "--papers", *arguments).status == 0
    short, long = (tmp_path / name / "params.yaml" for name in ("short", "long"))
    assert len(short.read_text().splitlines()) <= (45 if arguments else 55)
    assert "hi-semflow" in long.read_text()
    assert "hi-semflow" not in short.read_text()
    assert load_params(short).model_copy(update={"built_in": ()}) == load_params(long)
    assert load_params(short).recipes["default"] == load_params(ROOT / "params.yaml").recipes["default"]


def test_a_short_file_can_name_the_papers_recipes_and_sweeps(cli, tmp_path, monkeypatch):
    (tmp_path / "a.conll").write_text(SLANG)
    cli("init", "new", "--train", "a.conll")
    monkeypatch.chdir("new")
    listed = cli("sweep", "heads", "--list", "--set", "recipe=hi-semflow")
    assert listed.out.startswith("dataset=mine encoder=muril head.kind=softmax")
    assert "idea=plain" in cli("sweep", "confirmation", "--list").out
    more = Configuration.load(tmp_path / "new/params.yaml", ["built_in=[recipes, datasets]", "augment.use=first"])
    assert more.experiment("mine").datasets == ["mine", "ltrc"]
    assert "built_in" in edit_and_fail(cli, tmp_path / "new/params.yaml", "[recipes, sweeps]", "[recipes, swoops]")
    assert "no sweep 'heads'" in edit_and_fail(cli, tmp_path / "new/params.yaml", "[recipes, swoops]", "[recipes]")


def edit_and_fail(cli, params, old, new):
    params.write_text(params.read_text().replace(old, new))
    done = cli("sweep", "heads", "--list")
    assert done.status == 2
    return done.err


def test_the_users_recipe_takes_nothing_from_the_built_in_one_of_its_name(cli, tmp_path):
    cli("init", "new")
    params = tmp_path / "new/params.yaml"
    params.write_text(params.read_text().replace("\nrecipes:\n", "\nrecipes:\n  horizon: {seed: 7}\n"))
    assert load_params(params).recipes["horizon"] == Recipe(seed=7)


def test_on_400_rows_there_is_a_floor_and_a_dev_split_that_the_gate_can_use(cli, tmp_path):
    rows = [f"बात {number} तो बकवास है,{'बकवास' if number % 3 else ''}\n" for number in range(400)]
    (tmp_path / "a.csv").write_text("sentence,phrase\n" + "".join(rows))
    cli("init", "new", "--train", "a.csv")
    params = load_params(tmp_path / "new/params.yaml")
    splits = complete_splits({"train": read_corpus("a.csv").sentences}, params.datasets["mine"].split)
    assert len(splits["dev"]) >= 60
    assert sum(len(sentence.spans) for sentence in splits["dev"]) >= 40
    assert len(splits["test"]) >= params.validation.min_sentences
    assert len(splits["train"]) >= 240
    assert params.experiments["mine"].promotion.floors["span_f1"] >= 0.1


@pytest.mark.parametrize(("first", "read"), [("a.conll", ["a.conll", "b.conll"]), ("a.labels", ["a.labels"])])
def test_a_file_beside_the_first_is_read_if_a_folder_can_stand_for_them(cli, tmp_path, first, read):
    (tmp_path / first).write_text(SLANG)
    cli("init", "new", "--train", first, "--format", "conll")
    workspace = Workspace(tmp_path / "new")
    (workspace.root / "sources/mine/train/b.conll").write_text(SLANG)
    dataset = load_params(workspace.params).datasets["mine"]
    assert [file.name for file in locate(workspace, dataset)] == [f"sources/mine/train/{name}" for name in read]
    assert unread_files(workspace, [dataset]) == ([] if "b.conll" in read else ["sources/mine/train/b.conll"])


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
    assert (tmp_path / "new" / params.datasets["ours"].train[0] / file).read_text() == text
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


@pytest.mark.parametrize("arguments", [["run"], ["sweep", "heads"], ["report"], ["upgrade"], ["forget", "a.csv"]])
def test_outside_a_workspace_commands_say_how_to_make_one(cli, arguments):
    done = cli(*arguments)
    assert done.status == 2
    assert "spanflow init DIR" in done.err


@pytest.mark.parametrize("name", ["brat-folder", "compressed.conll.gz", "hugging-face.parquet"])
def test_a_folder_or_a_packed_file_can_be_the_corpus(cli, tmp_path, name):
    assert cli("init", "new", "--train", ROOT / "tests/corpus/inputs" / name, "--name", "mine").status == 0
    workspace = Workspace(tmp_path / "new")
    files = locate(workspace, load_params(workspace.params).datasets["mine"])
    corpora = read_corpora([workspace.root / file.name for file in files])
    found = [sentence for corpus in corpora for sentence in corpus.sentences]
    assert found == read_corpus(ROOT / "tests/corpus/inputs" / name).sentences

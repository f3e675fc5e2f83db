import pytest

from spanflow.api.inputs import default_fit
from spanflow.errors import InputError
from spanflow.settings.loading import Configuration, load_params
from spanflow.settings.model import ENCODERS, CrfHead
from tests.conftest import ROOT

CLEAN = """\
default_experiments: [mine]
recipes:
  base:
    head: {kind: flow, generators: 4}
    training:
      learning_rate: 3e-5
datasets:
  mine: {train: train.conll}
experiments:
  mine:
    dataset: mine
    recipe: base
    training:
      epochs: 2
promotion: {floors: {span_f1: 0.5}, confidence: 0.8}
"""


@pytest.fixture
def load(tmp_path):
    def load(text=CLEAN, *overrides):
        path = tmp_path / "params.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return Configuration.load(path, overrides).experiment("mine")

    return load


def test_an_experiment_is_its_recipe_with_its_own_keys_on_top(load):
    experiment = load()
    assert (experiment.training.learning_rate, experiment.training.epochs) == (3e-5, 2)
    assert (experiment.head.generators, experiment.promotion.floors) == (4, {"span_f1": 0.5})


def test_overrides_win_over_the_experiment_and_may_name_a_section(load):
    experiment = load(CLEAN, "training.epochs=7", "recipes.base.head.generators=16", "encoder=XLM-R")
    assert (experiment.training.epochs, experiment.head.generators, experiment.encoder) == (7, 16, ENCODERS["xlm-r"])
    assert load(CLEAN, "promotion.confidence=0.99").promotion.floors == {"span_f1": 0.5}


def test_the_encoder_learns_at_the_default_recipes_rate_only_if_that_is_asked_for():
    def rate(*overrides):
        return Configuration.load(ROOT / "params.yaml", overrides).experiment("slang-sample").training.learning_rate

    assert (rate(), rate("frozen=null"), rate("frozen=null", "training.learning_rate=2e-3")) == (2e-3, 5e-5, 2e-3)
    assert rate("frozen=null", "recipes.default.training.learning_rate=5e-3") == 5e-3
    assert default_fit({"frozen": None}).training.learning_rate == 5e-5
    with pytest.raises(InputError, match=r"params.yaml:\d+: .*learning_rate.*change it to 5e-5"):
        rate("recipes.default.frozen=null")


def test_another_kind_of_head_leaves_the_old_kinds_keys_behind(load):
    assert load(CLEAN, "head.kind=crf").head == CrfHead()


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n\n"),
        "---\n" + CLEAN.rstrip(),
        'format: "1"\n' + CLEAN.replace("train.conll}", "train.conll, credit: }"),
        CLEAN.replace("3e-5", '"3e-5"').replace("epochs: 2", "epochs: 2.0"),
    ],
)
def test_the_file_as_editors_save_it_gives_the_same_settings(load, saved):
    assert load(saved) == load()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("epochs: 2", "epoch: 2", r":14: experiments.mine.training.epoch: unknown key; did you mean 'epochs'"),
        ("learning_rate", "Learning_Rate", r":6: recipes.base.training.Learning_Rate: .*did you mean 'learning_rate'"),
        ("generators", "generator", r":4: recipes.base.head.generator: unknown key; did you mean 'generators'"),
        ("kind: flow", "kind: flwo", r":4: recipes.base.head.kind: 'flwo' is no kind; did you mean 'flow'"),
        ("epochs: 2", "schedule: liner", r":14: .*'liner' is not allowed; did you mean 'linear'"),
        ("epochs: 2", "epochs: 0", r":14: .*epochs: 0 is not allowed: should be greater than or equal to 1"),
        ("epochs: 2", "epochs: true", r":14: .*should be a number"),
        ("3e-5", "0,001", r":6: .*'0,001' is not allowed"),
        ("3e-5", ".nan", r":6: .*learning_rate"),
        (
            "recipe: base",
            "recipe: bsae",
            r":12: experiments.mine.recipe: there is no recipe 'bsae'; did you mean 'base'",
        ),
        ("dataset: mine", "dataset: mien", r":11: .*no dataset 'mien'; did you mean 'mine'"),
        ("[mine]", "[nine]", r":1: .*no experiment 'nine'; did you mean 'mine'"),
        ("span_f1", "spanf1", r":15: promotion.floors.spanf1: .*did you mean 'span_f1'"),
        ("{train:", "{trian:", r":8: datasets.mine.trian: unknown key; did you mean 'train'"),
        ("train.conll", "{path: a, url: 'http://127.0.0.1/a', sha: b}", r":8: .*did you mean 'sha256'"),
        ("promotion:", "promotions:", r":15: promotions: unknown key; did you mean 'promotion'"),
        ("      epochs: 2\n", "", r":13: experiments.mine.training: should hold indented keys, not nothing"),
        ("epochs: 2", "epochs:\u00a02", r":14: there is a no-break space"),
        ("      epochs", "    \u00a0 epochs", r":14: there is a no-break space"),
        ("promotion:", "format: 2\npromotion:", r":15: format: .*upgrade spanflow"),
        ("      epochs: 2", "\tepochs: 2", r":14: not valid YAML.*spaces"),
        ("epochs: 2", "epochs: 2\n      epochs: 3", r":15: not valid YAML.*duplicate key"),
        ("  mine: {train", "  'a;b': {train", r":8: .*a name starts with a Latin letter"),
    ],
)
def test_a_mistake_names_its_line_and_what_was_meant(load, old, new, message):
    with pytest.raises(InputError, match="^params.yaml" + message):
        load(CLEAN.replace(old, new))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("training.epoch=3", r"--set training.epoch: unknown key; did you mean 'epochs'"),
        ("trainig.epochs=3", r"--set trainig.epochs: unknown key; did you mean 'training'"),
        ("epochs=3", r"--set epochs: unknown key; it belongs under training"),
        ("decoder=vitrebi", r"--set decoder: 'vitrebi' is not allowed; did you mean 'viterbi'"),
        ("experiments.mine.seed=-1", r"--set experiments.mine.seed: -1 is not allowed"),
        ("experiments.mien.seed=1", r"--set experiments.mien.seed: the key 'dataset' is missing"),
        ("training.epochs", r"--set training.epochs: write KEY=VALUE"),
        ("seed=[1", r"--set seed=\[1: the value is not valid YAML"),
    ],
)
def test_a_bad_override_names_itself(load, override, message):
    with pytest.raises(InputError, match="^" + message):
        load(CLEAN, override)


@pytest.mark.parametrize(
    ("content", "message"),
    [(CLEAN.encode("utf-16"), "not UTF-8"), (b"", "should hold keys"), (b"#" * 1_000_001, "larger than the limit")],
    ids=["utf-16", "empty", "huge"],
)
def test_a_file_that_cannot_be_settings_is_refused(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_the_papers_recipes_have_the_papers_hyperparameters():
    recipes = load_params(ROOT / "params.yaml").recipes
    flow, horizon = recipes["hi-semflow"], recipes["horizon"]
    assert (flow.training.learning_rate, flow.training.batch_size, flow.training.epochs) == (2e-5, 32, 10)
    assert (flow.training.schedule, flow.training.warmup, flow.subwords.max_length) == ("constant", 0, 128)
    assert (flow.head.generators, flow.head.strength_min, flow.head.strength_max) == (8, 0.1, 0.5)
    assert (flow.head.regularisation, flow.head.orthogonality, flow.head.temporal) == (0.1, 0.01, 0.01)
    assert (horizon.training.learning_rate, horizon.training.batch_size, horizon.training.epochs) == (3e-5, 8, 20)
    assert (horizon.training.weight_decay, horizon.training.class_weights) == (0.01, "inverse_frequency")

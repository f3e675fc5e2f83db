"""The order of the stages, with a user's own among them."""

import pytest

from spanflow.pipeline.run import PipelineRun
from spanflow.workspace.create import create_workspace

OWN = """
  clean:
    foreach: [a, b]
    do: {cmd: "echo ${item} > ${item}.txt", outs: ["${item}.txt"]}
  join: {cmd: cat a.txt b.txt > sources/all.txt, deps: [a.txt, b.txt], outs: [sources/all.txt]}
  lexicon: {cmd: touch lexicon, deps: [data/slang-sample/corpus], outs: [lexicon]}
  publish: {cmd: "true", deps: [report]}
"""


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = create_workspace(tmp_path_factory.mktemp("graph"), {})
    path, last = workspace.root / "dvc.yaml", "        - runs/${item}/plan/train.json\n"
    path.write_text(path.read_text().replace(last, f"{last}        - lexicon\n") + OWN)
    return workspace


@pytest.mark.parametrize("names", [[], ["slang-sample", "parseme"]])
def test_every_stage_runs_after_those_that_it_reads_from(workspace, names):
    stages = PipelineRun.plan(workspace, names).stages
    order = [stage.name for stage in stages]
    assert order[:3] == ["clean@a", "clean@b", "join"]
    assert order[-2:] == ["report", "publish"]
    assert len(order) == len(set(order)) == 2 * 10 + 6
    for index, stage in enumerate(stages):
        assert set(stage.upstream) <= {earlier.address for earlier in stages[:index]}
    kinds = [stage.kind for stage in stages]
    assert {"lexicon", "prepare"}.isdisjoint(kinds[kinds.index("train") :])

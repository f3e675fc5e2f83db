"""Measures spanflow beside the stock Hugging Face recipe. docs/performance.md has the method."""

import argparse
import logging
import os
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    accuracy,
    audit,
    calibration,
    ceiling,
    curve,
    default_recipe,
    drift,
    elsewhere,
    flow_figure,
    gate,
    grouping_student,
    growth,
    inside_flow,
    labelling,
    labelling_page,
    lists,
    pipeline,
    posts,
    quantisers,
    record,
    scaling,
    serving,
    span_head,
    student,
    tagging,
    training,
)
from benchmarks.bench import ROOT, Bench
from benchmarks.encoders import SHAPES
from benchmarks.tables import describe_machine
from benchmarks.workers import once
from spanflow.errors import SpanflowError
from spanflow.libraries import thread_count

TIMED = {
    "train": training.against_trainer,
    "heads": training.cost_of_heads,
    "tag": tagging.against_pipeline,
    "startup": tagging.first_result,
}
PARTS = TIMED | {
    "precision": training.gain_of_bfloat16,
    "stages": scaling.of_stages,
    "memory": tagging.memory,
    "seeds": accuracy.against_plain_training,
    "export": accuracy.after_export,
    "pipeline": pipeline.against_first_release,
    "disk": pipeline.disk_of_versions,
    "growth": growth.of_the_default,
    "default": default_recipe.of_the_default,
    "states": default_recipe.of_int8_states,
    "screening": default_recipe.screening,
    "spans": span_head.on_whole_gold,
    "spans-flat": span_head.on_flat_corpora,
    "spans-cost": span_head.cost,
    "posts": posts.against_sentences,
    "list": lists.of_a_list,
    "list-and-gold": lists.beside_gold,
    "list-cost": lists.cost,
    "tricks": lists.of_a_model,
    "calibration": calibration.on_test,
    "calibrators": calibration.methods_on_dev,
    "quantisers": quantisers.against_onnx_runtime,
    "serving": serving.against_mlflow,
    "ceiling": ceiling.of_exact_match,
    "drift": drift.alarm_rates,
    "audit": audit.of_spoiled_labels,
    "gate": gate.on_other_weeks,
    "gate-rules": gate.of_rules,
    "gate-cost": gate.cost,
    "curve": curve.from_half,
    "student": student.against_teachers,
    "student-grouping": grouping_student.against_its_teacher,
    "student-speed": student.whole_commands,
    "student-server": serving.of_a_student,
    "suggest": labelling.against_random,
    "suggest-rules": labelling.of_rules,
    "refits": labelling_page.against_fixed,
    "next-post": labelling_page.next_post,
    "elsewhere": elsewhere.in_clean_environments,
    "flow": flow_figure.against_softmax,
    "inside-flow": inside_flow.on_parseme,
    "record": record.beyond_the_sweep,
}

log = logging.getLogger("benchmarks")


def _arguments(given: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: {' '.join(TIMED)})")
    add(
        "--encoders", nargs="+", choices=SHAPES, default=["minilm", "xlm-r"], help="seeds has the first, train the last"
    )
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--threads", type=int, default=thread_count(), help="for every contender (default: all cores)")
    add("--runs", type=int, default=3)
    add("--sentences", type=int, default=64, help="in each timed run")
    add("--from-config", action="store_true", help="build untrained encoders of the same shapes; needs no network")
    add("--work", type=Path, help="keep the models here, and reuse those that are there")
    add("--out", type=Path, default=ROOT / "benchmarks" / "results")
    arguments = parser.parse_args(given)
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}; choose among {', '.join(PARTS)}")
    if min(arguments.threads, arguments.runs, arguments.sentences) < 1:
        parser.error("--threads, --runs and --sentences must be at least 1")
    return arguments


def main(given: list[str] | None = None) -> None:
    arguments = _arguments(given)
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(arguments.threads)
    if arguments.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    machine = once(describe_machine, arguments.device)
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        options = (arguments.device, arguments.runs, arguments.sentences, arguments.from_config)
        bench = Bench(work, tuple(arguments.encoders), *options)
        for part in arguments.parts or TIMED:
            log.info("Measuring: %s", part)
            table = PARTS[part](bench)
            table.save(arguments.out / part, machine)
            print(table.markdown(machine), flush=True)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    try:
        main()
    except SpanflowError as error:
        print(error, file=sys.stderr)
        sys.exit(error.status)

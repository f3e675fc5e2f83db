# The pipeline. `dvc repro` runs it for params.yaml's default experiments; `spanflow run` runs the same stages.
# `plan` cuts params.yaml into one file per stage, so a stage reruns only when a setting that it uses changes.

vars:
  # Finds the command even when its virtual environment is not activated, and from a DVC experiment's copy.
  - spanflow: env PATH="$PATH:$DVC_ROOT/.venv/bin:$DVC_ROOT/.spanflow/bin" spanflow stage

stages:
  plan:
    foreach: ${default_experiments}
    do:
      cmd: ${spanflow} plan ${item}
      deps:
        - params.yaml
        - sources
      outs:
        - data/${item}/plan: {cache: false, persist: true}
        - runs/${item}/plan: {cache: false, persist: true}

  ingest:
    foreach: ${default_experiments}
    do:
      cmd: ${spanflow} ingest ${item}
      deps:
        - data/${item}/plan/ingest.json
      outs:
        - data/${item}/raw
        - data/${item}/corpus

  validate:
    foreach: ${default_experiments}
    do:
      cmd: ${spanflow} validate ${item}
      deps:
        - data/${item}/plan/validate.json
        - data/${item}/corpus
      outs:
        - data/${item}/findings.json

  augment:
    foreach: ${default_experiments}
    do:
      cmd: ${spanflow} augment ${item}
      deps:
        - data/${item}/plan/augment.json
        - data/${item}/corpus
        - data/${item}/findings.json
      outs:
        - data/${item}/augmented.jsonl

  distil:
    foreach: ${default_experiments}
    do:
      cmd: ${spanflow} distil ${item}
      deps:
        - data/${item}/plan/distil.json
        - data/${item}/corpus
        - data/${item}/findings.json
      outs:
        - data/${item}/distilled.jsonl

  prepare:
    foreach: ${default_experiments}
    do:
      cmd: ${spanflow} prepare ${item}
      deps:
        - data/${item}/plan/prepare.json
        - data/${item}/corpus
        - data/${item}/augmented.jsonl
        - data/${item}/distilled.jsonl
      outs:
        - data/${item}/prepared
        - data/${item}/trained-on.json

  train:
    foreach: ${default_experiments}
    do:
      cmd: ${spanflow} train ${item}
      deps:
        - runs/${item}/plan/train.json
        - data/${item}/prepared
      outs:
        - runs/${item}/trained

  evaluate:
    foreach: ${default_experiments}
    do:
      cmd: ${spanflow} evaluate ${item}
      deps:
        - runs/${item}/plan/evaluate.json
        - runs/${item}/trained
        - data/${item}/corpus
        - data/${item}/prepared
      outs:
        - runs/${item}/predictions
        - runs/${item}/metrics.json: {cache: false}
      metrics:
        - runs/${item}/scores.json: {cache: false}
      plots:
        - runs/${item}/plots/loss.json: {x: epoch, y: dev_loss, title: Dev loss}
        - runs/${item}/plots/score.json: {x: epoch, y: dev_span_f1, title: Dev span F1}
        - runs/${item}/plots/tags.json: {template: confusion, x: gold, y: predicted, title: Dev tags}

  register:
    foreach: ${default_experiments}
    do:
      cmd: ${spanflow} register ${item}
      always_changed: true  # the registry is outside DVC's view; the stage adds nothing that is already there
      deps:
        - runs/${item}/plan/register.json
        - runs/${item}/trained
        - runs/${item}/metrics.json
        - data/${item}/trained-on.json
      params:
        - runs/${item}/plan/set.json:  # what `--set` changed, for `dvc params diff`
      outs:
        - runs/${item}/registration.json: {cache: false}

  promote:
    foreach: ${default_experiments}
    do:
      cmd: ${spanflow} promote ${item}
      always_changed: true
      deps:
        - runs/${item}/plan/promote.json
        - runs/${item}/registration.json
        - data/${item}/corpus
      outs:
        - results/experiments/${item}.json: {cache: false, persist: true}

  report:
    cmd: ${spanflow} report
    deps:
      - results
    outs:
      - report: {persist: true}

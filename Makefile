PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run check unit test reference tools collect lint bench gpu-check stack-up stack-down

run: .venv/.installed
	$(BIN)/spanflow run --skip-unavailable $(ARGS)

# Lint, types and the tests that start no server or pipeline.
check:
	$(MAKE) --no-print-directory --jobs 2 lint unit

unit: .venv/.installed-dev
	$(BIN)/pytest -m 'not slow' --numprocesses 2 --dist loadfile $(ARGS)

# Three workers on two cores, since the tests of servers spend part of their time waiting.
test:
	$(MAKE) --no-print-directory --jobs 2 tools lint collect
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

tools:
	infra/install-tools.sh

# Compiles the tests' imports once, beside the linters, instead of once in each worker.
collect: .venv/.installed-dev
	$(BIN)/pytest --collect-only -qq

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

reference: .venv/.installed
	$(BIN)/python docs/reference.py

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

# Needs no .venv: a GPU machine brings its own torch.
gpu-check:
	PYTHONPATH=$(CURDIR)/src $(PYTHON) -m benchmarks.gpu_check $(ARGS)

stack-up: .venv/.installed-dev tools
	$(BIN)/python -m infra.stack up

stack-down: .venv/.installed-dev
	$(BIN)/python -m infra.stack down

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(PIP) --upgrade pip  # the one that Python 3.11 bundles takes minutes longer to resolve

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing spanflow into .venv; the first time takes a few minutes."
	$(PIP) --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing spanflow and its development tools into .venv; the first time takes a few minutes."
	$(PIP) --editable '.[dev,servers]'
	@touch $@ .venv/.installed

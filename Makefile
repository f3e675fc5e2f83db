PYTHON ?= python3
# Linux only: `auto` takes torch's CPU build unless there is an NVIDIA GPU. TORCH_INDEX names a mirror of that build.
TORCH ?= auto
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --constraint constraints.txt
INSTALL_TORCH = $(BIN)/python -m infra.install torch --build '$(TORCH)' --index '$(TORCH_INDEX)'
PYTEST := $(BIN)/pytest --preload --dist loadfile --no-loadscope-reorder

# Compiling every installed module takes minutes, so the development install leaves each to its first import.
unexport PYTHONDONTWRITEBYTECODE

ifeq ($(origin PYTHON),file)
lint unit suite: PYTHON = "$$(infra/optimised-python.sh)"
endif

.PHONY: run check unit test suite reference tools lint bench gpu-check stack-up stack-down compose-up

run: .venv/.installed
	$(BIN)/spanflow run --skip-unavailable $(ARGS)

# Lint, types and the tests that start no server or pipeline.
check:
	$(MAKE) --no-print-directory --jobs 2 lint unit

unit: .venv/.installed-dev
	$(PYTEST) --numprocesses 2 -m 'not slow' $(ARGS)

test:
	$(MAKE) --no-print-directory --jobs 2 lint suite

# Three workers on two cores, since the tests of servers spend part of their time waiting.
suite: .venv/.installed-dev tools
	$(PYTEST) --numprocesses 3 --durations 15 $(ARGS)

tools:
	infra/install-tools.sh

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

compose-up: .venv/.installed
	$(BIN)/python -m infra.stack secrets
	docker compose --file infra/compose.yaml $(or $(ARGS),--profile cpu) up --detach

$(BIN)/python:
	@$(PYTHON) -m infra.install check
	$(PYTHON) -m venv .venv
	$(PIP) --quiet --upgrade pip  # the one that Python 3.11 bundles takes minutes longer to resolve

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing spanflow into .venv; the first time takes a few minutes."
	@$(INSTALL_TORCH)
	$(PIP) --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing spanflow and its development tools into .venv; the first time takes a few minutes."
	@$(INSTALL_TORCH)
	$(PIP) --no-compile --editable '.[dev,servers]'
	@touch $@ .venv/.installed

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint pretrain

demo: .venv/installed-package
	@mkdir -p build
	$(BIN)/firstcause simulate --example factory --out build/factory.csv
	$(BIN)/firstcause discover build/factory.csv --target defect_rate --batch line --out build/factory --force

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# For example: make pretrain ARGS="--jobs 2". Run it again to resume.
pretrain: .venv/installed-package
	$(BIN)/python -m firstcause.research.pretraining $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-package: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ .venv/installed-package

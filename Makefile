# Every target sets up what it needs in .venv, and nothing outside this folder.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: lab test lint notebooks figures bench

lab: .venv/.course  # JupyterLab's own flags go in ARGS, as in `make lab ARGS=--no-browser`
	$(BIN)/dagkit lab $(ARGS)

test: .venv/.dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadscope --nbval --nbval-current-env tests notebooks

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python tools/size.py

notebooks: .venv/.dev
	$(BIN)/python tools/lessons.py $(ARGS)

figures: .venv/.dev
	$(BIN)/python tools/figures.py

bench: .venv/.bench
	$(BIN)/python tools/bench.py $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "dagkit needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.course: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[$*]'
	touch $@

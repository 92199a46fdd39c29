PYTHON ?= python3
BIN := .venv/bin
# Each test has a home of its own. With this they share one download of the neural recipe's weights.
export HF_HOME ?= $(HOME)/.cache/huggingface

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/python tools/demo.py

test: .venv/installed
	$(BIN)/pytest -n auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	$(BIN)/python -m compileall -q goldsearch
	touch $@

# Each target first sets up what it needs in .venv. Only Python 3.11+ and Rust must be installed.

PYTHON ?= python3
BIN := .venv/bin
RUST := Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name Cargo.toml)

.PHONY: demo test lint wheel

demo: .venv/installed
	$(BIN)/spkengine demo

test: .venv/installed-for-tests
	cargo test --quiet --package spkengine-core
	$(BIN)/pytest

lint: .venv/installed-for-tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	cargo fmt --check
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --workspace --all-targets -- -D warnings

wheel: .venv/installed-for-tests
	$(BIN)/maturin build --release --out dist

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml $(RUST) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-for-tests: pyproject.toml $(RUST) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[test,lint]'
	touch $@ .venv/installed

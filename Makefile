# Each target first sets up what it needs in .venv. Only Python 3.11+ and Rust must be installed.

PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
PLUGINS := $(wildcard plugins/*/)
SOURCES := pyproject.toml Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name Cargo.toml)

.PHONY: demo test lint docs check-install bench

demo: .venv/installed
	$(BIN)/spkengine demo

test: .venv/installed-for-tests
	cargo test --quiet --package spkengine-core
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile

lint: .venv/installed-for-tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	cargo fmt --check
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --workspace --all-targets -- -D warnings

docs: .venv/installed-for-docs
	PATH="$(abspath $(BIN)):$$PATH" mkdocs build --strict

check-install: .venv/installed-for-tests
	PATH="$(abspath $(BIN)):$$PATH" scripts/check_install.sh $(SOURCE)

bench: .venv/installed-for-benches
	$(BIN)/python benches/run.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: $(SOURCES) | $(BIN)/python
	@echo "Building and installing spkengine. The first time takes a few minutes."
	$(PIP) --editable .
	touch $@

.venv/installed-for-tests: $(SOURCES) $(addsuffix pyproject.toml,$(PLUGINS)) | $(BIN)/python
	$(PIP) --editable '.[test,lint,docs]' $(addprefix --editable ,$(PLUGINS))
	touch $@ .venv/installed .venv/installed-for-docs

.venv/installed-for-docs: pyproject.toml | $(BIN)/python
	$(PIP) --editable '.[docs]'
	touch $@

.venv/installed-for-benches: .venv/installed-for-tests
	$(PIP) --editable '.[bench]'
	touch $@

# Every target sets up what it needs, in .venv. Python 3.11+, Rust and make must be installed.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export VIRTUAL_ENV := $(CURDIR)/.venv
export PIP_QUIET := 1
export PATH := $(BIN):$(PATH)

.PHONY: build demo docs pictures test lint format fuzz bench accuracy real coverage wheel wheel-test

.venv/created:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --upgrade "pip>=25.1"
	touch $@

.venv/installed: pyproject.toml | .venv/created
	$(BIN)/python -m pip install --group dev
	touch $@

build: .venv/installed
	$(BIN)/maturin develop --release --locked

# Through pip, because `maturin develop` installs the whole dev group.
demo: .venv/created
	$(BIN)/python -m pip install --group demo --editable .
	$(BIN)/python examples/demo.py

docs: build
	$(BIN)/sphinx-build --quiet --fail-on-warning $(ARGS) docs docs/_build

pictures: build
	REDRAW=1 $(BIN)/pytest -q tests/test_docs.py $(ARGS)

test: build
	cargo test --locked --package fastrobust-core
	$(BIN)/pytest -q

lint: build
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml fastrobust._native

format: .venv/installed
	cargo fmt --all
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format

fuzz:
	FUZZ_CASES=100000 cargo test --locked --package fastrobust-core fuzz

bench: build
	$(BIN)/python benches/speed.py $(ARGS)

accuracy: build
	$(BIN)/python benches/accuracy.py $(ARGS)

real: build
	$(BIN)/python benches/real.py $(ARGS)

coverage: build
	$(BIN)/python benches/real_intervals.py $(ARGS)

# The wheel is built from the sdist, which proves that the sdist is complete.
wheel: .venv/installed
	rm -rf dist
	$(BIN)/maturin build --release --sdist --zig --compatibility manylinux2014 --out dist
	$(BIN)/auditwheel show dist/*.whl
	test $$(cat dist/*.whl | wc -c) -lt 3000000

# In a fresh environment outside the checkout, with nothing on the PATH, and so no Rust.
wheel-test: wheel
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && cd "$$folder" \
	&& $(BIN)/python -m venv env \
	&& PATH=/nowhere env/bin/python -m pip install --only-binary :all: $(CURDIR)/dist/*.whl \
	&& PATH=/nowhere env/bin/python $(CURDIR)/tests/smoke.py

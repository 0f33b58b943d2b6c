PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all bench lint install

demo: install
	$(BIN)/zoo demo --out out/demo

# One thread a process: OpenMP's threads spin while they wait for a core that another has taken.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadgroup

test: install
	$(PYTEST) -m "not (ray or realdata or slow)"

test-all: install
	$(PYTEST)

bench: install
	$(BIN)/pip install --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

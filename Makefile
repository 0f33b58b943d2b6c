PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all bench weights lint install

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

# DATA is a folder with pcam/ and camelyon16/, as CONTRIBUTING.md describes.
weights: install
	$(BIN)/python -m scripts.pcam $(DATA)/pcam --work out/weights/pcam --ship
	$(BIN)/python -m scripts.camelyon16 $(DATA) --work out/weights/simulated --ship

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

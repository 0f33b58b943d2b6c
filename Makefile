PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo docs test test-slow test-all test-oldest bench weights lint install

demo: install
	$(BIN)/zoo demo --out out/demo

# The manual, in site/. A broken link or a faulty docstring stops the build.
docs: install
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# One thread a process: OpenMP's threads spin while they wait for a core that another has taken.
# Ray's workers get the usual priority, since they would otherwise starve beside the other tests.
# Bytecode is kept even where the environment says not to, or each new process would compile zoo.
PYTEST = OMP_NUM_THREADS=1 RAY_worker_niceness=0 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest \
	--numprocesses logical --maxprocesses 4 --dist loadgroup --no-loadscope-reorder
SLOW := browser or ray or realdata or slow
QUICK := -m "not ($(SLOW))"

test: install
	$(PYTEST) $(QUICK)

test-slow: install
	$(PYTEST) -m "$(SLOW)"

test-all: install
	$(PYTEST)

# The quick tests, with every dependency at its lower bound. ARGS goes to pytest.
OLDEST ?= .venv/oldest
test-oldest: BIN := $(OLDEST)/bin
test-oldest: $(OLDEST)/installed
	$(PYTEST) $(QUICK) $(ARGS)

$(OLDEST)/installed: pyproject.toml
	$(PYTHON) -m venv $(OLDEST)
	$(PYTHON) -m scripts.lower_bounds > $(OLDEST)/bounds.txt
	$(OLDEST)/bin/pip install --constraint $(OLDEST)/bounds.txt --editable ".[dev]"
	touch $@

bench: install
	$(BIN)/pip install --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks $(ARGS)

# DATA is a folder with pcam/ and camelyon16/, as CONTRIBUTING.md describes.
weights: install
	$(BIN)/python -m scripts.camelyon16 $(DATA) --work out/weights/lesions --ship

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

# Each target sets up .venv first. The machine needs only Python 3.11 or later, make and a C linker.

PYTHON ?= python3
VENV ?= .venv
JOBS ?= 2
BIN := $(VENV)/bin

.PHONY: demo test lint fuzz bench setup

demo: setup
	$(BIN)/python examples/demo.py

# Each folder gets its own process. Many tests fork, which is slow in one that has imported them all.
test: setup
	@$(BIN)/python -m compileall -q tests/support tests/verify/fuzz
	find tests -name 'test_*.py' | xargs dirname | sort -ru | \
		xargs -P $(JOBS) -I {} sh -c 'PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(BIN)/python -m pytest -q -p no:cacheprovider {}/test_*.py'

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Checks the verdicts of `verify` on generated pairs: make fuzz ARGS='--seed 7 --pairs 20000'
fuzz: setup
	$(BIN)/python -m tests.verify.fuzz --jobs $(JOBS) $(ARGS)

# make bench ARGS='loops --shared PATH --corpus PATH --quick'
bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

# An editable install has no bytecode, and where Python may not write any, each start would compile the source anew.
setup: $(VENV)/.installed
	@$(BIN)/python -m compileall -q src

# A new dependency comes with a new pin, so other edits of pyproject.toml need no new install. A new version does.
$(VENV)/.installed: constraints.txt src/burnish/runtime/burnish-version.h
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Burnish needs Python 3.11 or later: set PYTHON")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@

PYTHON ?= python3
BIN = .venv/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint requirements.lock --editable

.PHONY: demo test test-slow lint docs benchmark lock

demo: .venv/has-core
	$(BIN)/nephrisk demo --out demo --force

test: .venv/has-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -m "not slow"

test-slow: .venv/has-dev
	$(BIN)/pytest -n 2 --dist loadfile -m slow

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-test
	$(BIN)/python scripts/reference.py

benchmark: .venv/has-test .peers/r .peers/comprisk
	NEPHRISK_RSCRIPT=.peers/r/bin/Rscript NEPHRISK_COMPRISK_PYTHON=.peers/comprisk/bin/python \
		$(BIN)/python -m benchmarks.$(or $(NAME),training) $(ONLY)

lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate \
		--quiet --output-file requirements.lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "nephrisk needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/has-%: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@

.peers/r:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge \
		r-base=4.5 r-survival r-riskregression r-randomforestsrc r-prodlim r-data.table

.peers/comprisk:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet comprisk==0.8.0 || { rm -r $@; exit 1; }

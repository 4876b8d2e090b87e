PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench docs lock

demo: .venv/run-installed
	$(BIN)/tieout demo

test: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto

bench: .venv/dev-installed
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m bench $(ONLY)

docs: .venv/dev-installed
	$(BIN)/python docs/generate.py

# Needs uv.
LOCK := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
lock:
	$(LOCK) pyproject.toml -o requirements/run.txt
	$(LOCK) pyproject.toml --all-extras --group dev -o requirements/dev.txt
	echo diffly | $(LOCK) - -o requirements/diffly.txt
	echo 'reladiff[postgresql]' | $(LOCK) - -o requirements/reladiff.txt
	echo datacompy | $(LOCK) - -o requirements/datacompy.txt
	echo datacompy | $(LOCK) pyproject.toml --extra spark - -o requirements/spark.txt

.venv/%-installed: requirements/%.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement $<
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -q src
	touch $@

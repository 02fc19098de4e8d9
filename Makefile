# Each target does its own set-up, in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# uv installs in seconds. Without bytecode, importing TensorFlow takes three times as long.
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --constraints constraints.txt

.PHONY: demo test lint wheel constraints

demo: $(VENV)/installed
	$(BIN)/deepsplit adress --demo

test: $(VENV)/installed
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds the wheel, and runs it in clean environments outside the checkout.
wheel: $(VENV)/installed
	PATH="$(abspath $(BIN)):$$PATH" bash .ci/check-wheel

constraints: $(VENV)/installed
	$(BIN)/uv pip compile --quiet --upgrade --all-extras --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(INSTALL) --python $(BIN)/python --editable '.[dev]'
	touch $@

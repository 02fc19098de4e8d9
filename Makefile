# Each target does its own set-up, in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# uv installs in seconds. Without bytecode, importing TensorFlow takes three times as long.
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --constraints constraints.txt
# pip takes PyTorch's small CPU build wherever its settings offer one.
export TORCH ?= torch==2.13.0
UPGRADE ?= --upgrade

.PHONY: demo quick test lint wheel constraints

demo: $(VENV)/installed
	$(BIN)/deepsplit adress --demo

quick: $(VENV)/installed
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -m 'not slow'

test: $(VENV)/pretrained
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs with plain pip on the oldest and the newest Python, and runs outside the checkout.
wheel: $(VENV)/installed
	PATH="$(abspath $(BIN)):$$PATH" bash .ci/check-wheel

# One file for every Python and platform. PyTorch is pinned above, since its needs differ by build.
# LiteRT needs backports-strenum, whose later releases pip refuses from Python 3.11 on.
constraints: $(VENV)/installed
	printf 'transformers\nbackports-strenum<1.3\n' | \
		$(BIN)/uv pip compile --quiet $(UPGRADE) --universal --no-header --no-annotate \
		--extra dev --extra benchmarks --output-file constraints.txt pyproject.toml -

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(INSTALL) --python $(BIN)/python --editable '.[dev]'
	touch $@

$(VENV)/pretrained: $(VENV)/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt '$(TORCH)'
	$(INSTALL) --python $(BIN)/python --editable '.[dev,pretrained]'
	touch $@

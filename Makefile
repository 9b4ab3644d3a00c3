PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint lock

demo: $(READY)
	@$(BIN)/dibs demo

test: $(READY)
	$(BIN)/pytest -n 3 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/cfn-lint template.yaml

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Dibs needs Python 3.11 or later. Run: make PYTHON=/path/to/python3")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirement requirements.txt --editable .
	@touch $@

COMPILE := $(BIN)/uv pip compile --quiet --no-header --no-annotate pyproject.toml
lock:
	$(COMPILE) --extra dev --universal --python-version 3.11 -o requirements.txt
	$(COMPILE) --extra service --python-version 3.13 --python-platform linux --constraint requirements.txt \
		$(addprefix --no-emit-package ,rich markdown-it-py mdurl pygments) -o layers/core/requirements.txt

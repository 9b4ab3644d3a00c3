PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test test-slow mutants lint tools repro soak bench bench-handlers bench-costs lock

demo: $(READY)
	@$(BIN)/dibs demo

test: $(READY)
	$(BIN)/pytest -n 4 --dist loadfile -m "not slow"

test-slow: $(READY)
	$(BIN)/pytest -n 3 --dist loadfile -m slow

mutants: $(READY)
	$(BIN)/pytest -n 2 tests/mutants

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/cfn-lint template.yaml

# SAM CLI, and a Python 3.13 for the built functions. The stack tests need both.
# TypeScript and Playwright Test, for the tests of dibs.js.
tools: .tools/.ready .tools/npm/.ready

repro: $(READY) .tools/.ready
	@$(BIN)/python -m scripts.repro

soak: $(READY)
	$(BIN)/python -m tests.simulation 100000
	$(BIN)/python -m tests.simulation.processes 10000
	OPENAPI_EXAMPLES=200 $(BIN)/pytest -q -n 2 tests/api/test_openapi.py

bench-handlers: $(READY)
	@$(BIN)/python -m benchmarks.handlers

bench-costs: $(READY)
	@$(BIN)/python -m benchmarks prices totals contention storm

bench: $(READY)
	@$(BIN)/python -m benchmarks

.tools/.ready: Makefile | $(READY)
	@python3.13 -V || { echo "Lambda runs Python 3.13. Put python3.13 on PATH."; exit 1; }
	python3.13 -m venv --clear .tools/lambda
	$(BIN)/uv pip install --quiet --python .tools/lambda/bin/python ministack==1.5.33 boto3==1.43.106 aws-sam-translator==1.115.0
	$(BIN)/uv pip install --quiet --python .tools/lambda/bin/python --target .tools/ric awslambdaric==4.2.3
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/sam
	$(BIN)/uv pip install --quiet --python .tools/sam/bin/python --compile-bytecode aws-sam-cli==1.170.0
	@mkdir -p .tools/bin && ln -sf ../sam/bin/sam .tools/bin/sam
	@touch $@

.tools/npm/.ready: Makefile
	@npm --version || { echo "The tests of dibs.js need Node 20 or later. Put node and npm on PATH."; exit 1; }
	npm install --prefix .tools/npm --no-package-lock --ignore-scripts --no-audit --no-fund --save-exact \
		typescript@7.1.2 @playwright/test@1.66.1 @types/node@20.19.43
	@touch $@

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Dibs needs Python 3.11 or later. Run: make PYTHON=/path/to/python3")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirement requirements.txt --editable .
	@touch $@

COMPILE := $(BIN)/uv pip compile --quiet --no-header --no-annotate
lock:
	$(COMPILE) pyproject.toml --extra dev --universal --python-version 3.11 -o requirements.txt
	$(COMPILE) pyproject.toml --extra service --python-version 3.13 --python-platform linux --constraint requirements.txt \
		$(addprefix --no-emit-package ,rich markdown-it-py mdurl pygments httpx2 httpcore2 anyio h11 idna socksio truststore tzlocal wsproto) -o layers/core/requirements.txt
	echo cryptography | $(COMPILE) - --python-version 3.13 --python-platform linux --constraint requirements.txt \
		-o layers/core/requirements-crypto.txt

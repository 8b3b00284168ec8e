# Each target sets up what it needs: Python packages in .venv, other programs in .tools.
PYTHON ?= python3
TASK ?= Hopper-v5
STEPS ?= 100000
ARGS ?=

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --constraint constraints.txt --editable
TEST_TOOLS := redis-server redis-cli valkey-server chromium curl grpcurl node docker-compose helm promtool actionlint

export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.tools/bin:$(PATH)

.PHONY: train test test-lowest check-deploy lint format docs

train: .venv/has-train
	$(BIN)/autoeg train $(TASK) --steps $(STEPS) $(ARGS)

test: .venv/has-dev .tools/node/node_modules
	scripts/fetch_tools.sh $(TEST_TOOLS)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 $(ARGS)

test-lowest: .tools/node/node_modules
	scripts/fetch_tools.sh $(TEST_TOOLS)
	PYTHON=$(PYTHON) scripts/install_lowest.sh .tools/lowest
	PATH="$(CURDIR)/.tools/lowest/bin:$$PATH" OMP_NUM_THREADS=1 pytest -n 2 $(ARGS)

check-deploy: .venv/has-dev
	scripts/fetch_tools.sh redis-server helm kubectl etcd kube-apiserver
	$(BIN)/pytest tests/deploy/check_*.py $(ARGS)

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	scripts/generate_stubs.sh --check

format: .venv/has-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: .venv/has-dev
	$(BIN)/python scripts/settings_reference.py

.tools/node/node_modules: examples/node/package.json
	scripts/fetch_tools.sh node npm
	mkdir -p .tools/node
	cp $< .tools/node/
	npm install --prefix .tools/node --no-package-lock --no-audit --no-fund --ignore-scripts
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("AutoEG needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/has-train: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[train]'
	@touch $@

.venv/has-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[train,dev]'
	@touch $@ .venv/has-train

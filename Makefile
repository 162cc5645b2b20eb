PYTHON ?= python3
BIN := .venv/bin
STARTER := build/starter
UV := $(STARTER)/bin/uv
VERSION := $(file < .python-version)

.PHONY: setup quick test lint types wheel-test demo rtl api examples bench lock

setup: .venv/ready

# Any Python can start this. It runs outside the checkout, where .python-version does not bind it.
$(UV):
	cd / && $(PYTHON) -m venv $(abspath $(STARTER))
	$(STARTER)/bin/python -m pip install --quiet --constraint requirements.lock uv py-rattler

# The Python of .python-version: one that is installed, or else conda-forge's.
.venv/ready: pyproject.toml requirements.lock .python-version | $(UV)
	$(UV) venv --quiet --clear --no-python-downloads 2>/dev/null || { \
		$(STARTER)/bin/python -I sim/download.py install $(CURDIR)/.python python=$(VERSION) && \
		$(UV) venv --quiet --clear --python .python/bin/python; }
	$(UV) pip install --quiet --compile-bytecode --python $(BIN)/python \
		--requirement requirements.lock --editable .
	touch $@

# All but the tests that take seconds each.
quick: setup
	$(BIN)/pytest --numprocesses auto --dist worksteal -m "not slow"

test: setup
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache

types: setup
	$(BIN)/mypy -p treegate

lock: $(UV)
	echo uv | $(UV) pip compile --quiet --upgrade --universal --python-version $(VERSION) --extra dev \
		--no-header --no-annotate pyproject.toml - --output-file requirements.lock

DEMO_FLOWS := build/synthetic_flows.csv

$(DEMO_FLOWS): $(wildcard treegate/flows/traffic.py) | setup
	mkdir -p build && rm -f $@
	$(BIN)/treegate synthetic -o $@

demo: setup $(DEMO_FLOWS)
	$(BIN)/treegate build $(DEMO_FLOWS) -k 8 -o out

rtl: setup $(DEMO_FLOWS)
	$(BIN)/treegate build $(DEMO_FLOWS) -k 8 -o rtl

api: setup
	$(BIN)/python docs/write_api.py

examples: setup
	$(BIN)/python tests/support/manual.py

# make bench FLOWS=file BENCH="--label Attack -k 8"
FLOWS ?= $(DEMO_FLOWS)
bench: setup $(FLOWS)
	$(BIN)/python bench/cores.py $(FLOWS) $(BENCH)

# The wheel, built from the sdist, in an environment of its own outside the checkout.
wheel-test: setup $(UV)
	rm -rf dist && $(UV) build --quiet --python $(BIN)/python
	set -e; away=$$(mktemp -d); trap 'rm -rf $$away' EXIT; \
	$(UV) venv --quiet --python $(BIN)/python $$away/env; \
	$(UV) pip install --quiet --compile-bytecode --python $$away/env \
		--constraint requirements.lock dist/*.whl; \
	cd $$away; env/bin/treegate synthetic --rows 3000 -o flows.csv; \
	env/bin/treegate build flows.csv -k 4 -o out

PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup test lint types wheel-test demo rtl bench lock

setup: .venv/ready

.venv/ready: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		--requirement requirements.lock --editable .
	touch $@

test: setup
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy does not follow setuptools' package-dir, so it reads the installed shape from links.
types: setup
	rm -rf build/types/treegate && mkdir -p build/types/treegate
	ln -s $(abspath $(wildcard treegate/*) rank hwgen sim) build/types/treegate/
	cd build/types && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p treegate

lock:
	echo uv | $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev \
		--no-header --no-annotate pyproject.toml - --output-file requirements.lock

DEMO_FLOWS := build/synthetic_flows.csv

$(DEMO_FLOWS): $(wildcard treegate/flows/traffic.py) | setup
	mkdir -p build && rm -f $@
	$(BIN)/treegate synthetic -o $@

demo: setup $(DEMO_FLOWS)
	$(BIN)/treegate build $(DEMO_FLOWS) -k 8 -o out

rtl: setup $(DEMO_FLOWS)
	$(BIN)/treegate build $(DEMO_FLOWS) -k 8 -o rtl

# make bench FLOWS=file BENCH="--label Attack -k 8"
FLOWS ?= $(DEMO_FLOWS)
bench: setup $(FLOWS)
	$(BIN)/python bench/cores.py $(FLOWS) $(BENCH)

# The wheel, built from the sdist, in an environment of its own outside the checkout.
wheel-test: setup
	rm -rf dist && $(BIN)/uv build --quiet --python $(BIN)/python
	set -e; away=$$(mktemp -d); trap 'rm -rf $$away' EXIT; \
	$(BIN)/uv venv --quiet --python $(BIN)/python $$away/env; \
	$(BIN)/uv pip install --quiet --compile-bytecode --python $$away/env \
		--constraint requirements.lock dist/*.whl; \
	cd $$away; env/bin/treegate synthetic --rows 3000 -o flows.csv; \
	env/bin/treegate build flows.csv -k 4 -o out

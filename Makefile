PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

FIGURES := $(foreach n,1 2 3 4 5 6 7 8 9 10 11 12,configs/fig$(n).yaml) configs/table2.yaml configs/l3.yaml
EXTRAS := $(filter-out $(FIGURES),$(sort $(wildcard configs/*.yaml)))

.PHONY: figures extras test lint verify bench bench-labelling schema

figures: $(VENV)/.base  # the paper's figures, always recomputed
	$(BIN)/sslmc run --fresh $(FIGURES)

extras: $(VENV)/.fast  # every other bundled config
	$(BIN)/sslmc run --fresh $(EXTRAS)

verify: $(VENV)/.base
	$(BIN)/sslmc verify

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/scaling.py

bench-labelling: $(VENV)/.bench
	$(BIN)/python benchmarks/labelling.py

schema: $(VENV)/.base
	$(BIN)/python -c 'import json; from sslmc_cli.config.schema import json_schema; \
		from sslmc_cli.experiments import EXPERIMENTS; \
		print(json.dumps(json_schema(EXPERIMENTS), indent=1))' > configs/schema.json

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.fast $(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@ $(VENV)/.base

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
IS_NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
# An environment that is missing, half made or of too old a Python is made again.
NEEDED_VENV := $(shell $(BIN)/python -c 'import pip; $(IS_NEW_ENOUGH)' 2>/dev/null || echo new-venv)

FIGURES := $(foreach n,1 2 3 4 5 6 7 8 9 10 11 12,configs/fig$(n).yaml) configs/table2.yaml configs/l3.yaml
EXTRAS := $(filter-out $(FIGURES),$(sort $(wildcard configs/*.yaml)))
COMMAND_TESTS := cli/test_cli labelling/test_label tables/test_files results/test_replay
COMMAND_TESTS += $(addprefix runner/test_,batch interrupts faults cluster)
QUICK_TESTS := solvers theory kernels comparison config tables test_layout.py test_pinned.py
QUICK_TESTS += simulation/test_curves.py results/test_loading.py

.PHONY: figures extras test lint verify bench bench-labelling schema
.PHONY: check-baselines check-verdicts check-degenerate check-plan check-bounds check-families
.PHONY: test-quick test-lowest lowest new-venv

figures: $(VENV)/.base  # the paper's figures, always recomputed
	$(BIN)/sslmc run --fresh $(FIGURES)

extras: $(VENV)/.base  # every other bundled config
	$(BIN)/sslmc run --fresh $(EXTRAS)

verify: $(VENV)/.base
	$(BIN)/sslmc verify

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist worksteal

test-quick: $(VENV)/.dev  # the solvers, the theory, configs, tables and the pinned numbers
	$(BIN)/pytest -n 2 --dist worksteal $(addprefix tests/,$(QUICK_TESTS))

test-lowest:  # every command, on the lowest versions that pyproject.toml allows
	$(MAKE) lowest VENV=.venv-lowest

lowest: $(VENV)/.lowest
	$(BIN)/pytest $(addprefix tests/,$(addsuffix .py,$(COMMAND_TESTS)))

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/choosing.py
	$(BIN)/python benchmarks/real_data.py
	$(BIN)/python benchmarks/learners.py speed
	$(BIN)/python benchmarks/compare.py speed sizes
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/limits.py
	$(BIN)/python benchmarks/figures.py

bench-labelling: $(VENV)/.bench
	$(BIN)/python benchmarks/compare.py held_out settings
	$(BIN)/python benchmarks/labelling.py
	$(BIN)/python benchmarks/suggesting.py
	$(BIN)/python benchmarks/text_columns.py

check-degenerate: $(VENV)/.dev  # no table gives NaN or a library's warning
	$(BIN)/python benchmarks/degenerate_tables.py

check-baselines: $(VENV)/.base  # each built-in classifier, against the Bayes error
	$(BIN)/python benchmarks/baselines.py

check-verdicts: $(VENV)/.dev  # how often equally good methods get a verdict
	$(BIN)/python benchmarks/verdicts.py
	$(BIN)/python benchmarks/error_verdicts.py

check-plan: $(VENV)/.base  # the labels needed, against the curves of long runs
	$(BIN)/python benchmarks/check_plan.py

check-bounds: $(VENV)/.base  # the cycle and swap bounds, and the formula for the labels needed
	$(BIN)/python benchmarks/check_bounds.py
	$(BIN)/python benchmarks/labels_formula.py

check-families: $(VENV)/.bench  # the Bayes errors of the layouts, against closed forms
	$(BIN)/python benchmarks/check_families.py

schema: $(VENV)/.base
	$(BIN)/python -c 'import json; from sslmc_cli.config.schema import json_schema; \
		from sslmc_cli.experiments import EXPERIMENTS; \
		print(json.dumps(json_schema(EXPERIMENTS), indent=1))' > configs/schema.json

new-venv:
	@$(PYTHON) -c '$(IS_NEW_ENOUGH)' 2>/dev/null || { \
		echo "sslmc needs Python 3.11 or newer, and $(PYTHON) is $$($(PYTHON) -V 2>/dev/null || echo missing)."; \
		echo "Name another, as in: make PYTHON=python3.12"; exit 1; } >&2
	@test ! -e $(VENV) -o -n "$(filter .venv .venv-lowest,$(VENV))" -o -z "$$(ls -A $(VENV) 2>/dev/null)" || { \
		echo "$(VENV) is no environment of Python 3.11 or newer. Delete it, or name another VENV."; exit 1; } >&2
	rm -rf $(VENV)
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml $(NEEDED_VENV)
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml $(NEEDED_VENV)
	$(BIN)/pip install --quiet --no-compile --editable '.[$*]'
	touch $@ $(VENV)/.base

$(VENV)/.lowest: pyproject.toml $(NEEDED_VENV)
	grep -oE '[A-Za-z-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > $(VENV)/lowest.txt
	$(BIN)/pip install --quiet --no-compile --constraint $(VENV)/lowest.txt --editable '.[dev]'
	touch $@

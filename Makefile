# Needs Python 3.11 or newer, and nothing else. Everything is installed into .venv.
PYTHON ?= $(firstword $(foreach name,python3 python3.13 python3.12 python3.11 python, \
	$(shell $(name) -c 'import sys; sys.version_info >= (3, 11) and print("$(name)")' 2>/dev/null)))
# Any of: demo heic audio video network deep cluster
EXTRAS ?=
# More arguments for the target's command, such as: make run ARGS="--port 8001"
ARGS ?=

BIN := .venv/bin
comma := ,
installed = $(addprefix .venv/.installed-,core $(subst $(comma), ,$(1) $(EXTRAS)))
install = $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e

.PHONY: help install run test lint format accuracy client-wheel constraints clean
.NOTPARALLEL:
.PRECIOUS: .venv/.installed-%

help:  ## List the targets
	@grep -E '^[a-z%-]+:.*## ' Makefile | sed -E 's/:.*## /:/' | awk -F: '{printf "make %-13s %s\n", $$1, $$2}'

install: $(call installed)  ## Install into .venv; EXTRAS="video network" adds those

run: $(call installed,demo)  ## Start the service with a demo collection
	$(BIN)/insignia serve --demo $(ARGS)

test: $(call installed,dev demo heic audio video)  ## Run the tests on all cores; some skip until .ci/install has run
	$(BIN)/python -m pytest --numprocesses logical --maxprocesses 8 --dist loadfile $(ARGS)

lint: $(call installed,dev bench heic audio video network cluster)  ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(call installed,dev)  ## Fix what ruff can
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

bench-%: $(call installed,bench)  ## Run the benchmark of that name; DATA=folder for those that read photos
	$(BIN)/python -m $(subst /,.,$(basename $(wildcard $(addsuffix /$(subst -,_,$*).py,benchmarks benchmarks/*)))) $(DATA) $(ARGS)

accuracy: $(call installed,bench network)  ## Remake every table of docs/accuracy.md from DATA=folder
	$(BIN)/python -m benchmarks.quality.accuracy $(DATA) --sides insignia network recipe
	$(BIN)/python -m benchmarks.quality.crowded $(DATA)
	$(BIN)/python -m scripts.fit_scorer $(DATA) .venv/scorer --held-out

client-wheel: .venv/.created  ## Build the Python client alone, into dist/
	$(BIN)/python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist ./client

constraints:  ## Pin the versions that are in .venv now
	{ echo '# The tested versions, from `make constraints`. A Python too new for them takes the latest.'; \
	  $(BIN)/python -m pip freeze --exclude-editable | sed 's/$$/; python_version < "3.14"/'; } > constraints.txt

clean:  ## Remove .venv; the data folder stays
	rm -rf .venv

.venv/.created:
	@test -n "$(PYTHON)" || { echo "Insignia needs Python 3.11 or newer: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv .venv
	@touch $@

.venv/.installed-core: .venv/.created pyproject.toml constraints.txt
	$(install) .
	@touch $@

.venv/.installed-%: .venv/.installed-core
	$(install) '.[$*]'
	@touch $@

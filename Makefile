PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test lint bench demo-models lock

demo: .venv/core
	$(BIN)/minewater demo $(if $(PORT),--port $(PORT))

test: .venv/dev .services/ready
	$(BIN)/pytest

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev .services/ready
	$(BIN)/python -m benchmarks.throughput

demo-models: .venv/dev
	$(BIN)/python -m minewater.demo.build_models

lock: .venv/dev
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml -o constraints.txt

.venv/core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) -e .
	touch $@

.venv/dev: .venv/core
	$(INSTALL) 'pip>=25.1'
	$(INSTALL) -e '.[all]' --group dev
	touch $@

.services/ready: tools/fetch-services
	tools/fetch-services .services
	touch $@

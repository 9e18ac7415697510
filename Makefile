PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# The tests that start no server and train no model, and one of the running daemon.
QUICK := tests/processors tests/formats tests/core tests/site \
	tests/models/flow/test_weather.py tests/daemon/kafka/test_partition.py \
	tests/daemon/test_http.py::test_readings_reach_the_stations_alarms_metrics_and_page
SERVICES := .services/ready .services/kafka/ready .services/checkers/ready .services/browser/ready
SERVICES += .services/sqlite/ready

# Tests and benchmarks start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test soak chaos kafka lint bench scores demo-models lock

demo: .venv/core
	$(BIN)/minewater demo $(if $(PORT),--port $(PORT))

quick: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 $(QUICK)

test:
	$(MAKE) --no-print-directory -j 3 .venv/dev $(SERVICES)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder

chaos: .venv/dev .services/kafka/ready
	CHAOS_RUNS=10 $(BIN)/pytest -v tests/system/test_kafka_chaos.py

kafka: .services/kafka/ready
	$(PYTHON) -m tools.kafka.broker .services/kafka/trial

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench .services/ready .services/kafka/ready .services/browser/ready
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.stages
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.reading
	$(BIN)/python -m benchmarks.record
	$(BIN)/python -m benchmarks.replay
	$(BIN)/python -m benchmarks.report
	$(BIN)/python -m benchmarks.trends

soak: .venv/dev .services/ready .services/kafka/ready
	SOAK=long $(BIN)/pytest -s tests/system/test_soak.py

scores: .venv/dev
	$(BIN)/python -m benchmarks.source_scores
	models=$$(mktemp -d) && trap 'rm -rf $$models' EXIT && \
		$(BIN)/python -m benchmarks.flow_scores $$models && \
		$(BIN)/python -m benchmarks.pond_scores $$models
	$(BIN)/python -m benchmarks.sonde_scores
	$(BIN)/python -m benchmarks.intrusion_scores
	$(BIN)/python -m benchmarks.surge_scores
	$(BIN)/python -m benchmarks.storage_scores

demo-models: .venv/dev
	$(BIN)/python -m minewater.demo.build_models

# TensorFlow asks for a different h5py on each Python, which one lock cannot follow.
lock: .venv/dev
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--no-emit-package h5py --all-extras --group dev --group bench pyproject.toml -o constraints.txt

.venv/core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) -e .
	touch $@

.venv/dev: .venv/core
	$(INSTALL) 'pip>=25.1'
	$(INSTALL) -e '.[all]' --group dev
	touch $@

.venv/bench: .venv/dev
	$(INSTALL) --group bench
	touch $@

.services/ready: tools/fetch-services
	tools/fetch-services .services
	touch $@

.services/%/ready: tools/fetch-%
	$< $(@D)
	touch $@

.services/kafka/ready: tools/kafka/pom.xml
	@if command -v mvn >/dev/null; then \
		echo "Fetching Apache Kafka into $(@D)"; rm -rf $(@D)/lib; \
		mvn --quiet --batch-mode -f $< -Dmaven.repo.local="$(CURDIR)/$(@D)/maven" \
			dependency:copy-dependencies -DoutputDirectory="$(CURDIR)/$(@D)/lib" && touch $@; \
	else echo "Kafka needs Java 17 and Maven. Without them its tests will skip." >&2; fi

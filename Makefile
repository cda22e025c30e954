# The front door to CMake, the tests and the linters. `make help` lists the targets.

export LIMNO_TOOLS ?= $(HOME)/.cache/limno-dev
JOBS ?= $(shell nproc)
SECONDS ?= 120
# The folders of tests/jvm. Each has a JVM of its own: their jars clash.
FORMATS ?= iceberg delta hudi streams catalogs server scaleout

# Commands are spelled out in full: make looks for them on the PATH that it was started with.
BIN := $(LIMNO_TOOLS)/env/bin
PYTHON := $(LIMNO_TOOLS)/python/bin/python
# Tests commit thousands of times, and each commit waits for the disk unless it is in memory.
IN_MEMORY := $(shell test $$(df -Pk /dev/shm 2>/dev/null | awk 'END { print $$4 + 0 }') -gt 4000000 \
  && echo TMPDIR=/dev/shm)
PYTEST := $(IN_MEMORY) $(PYTHON) -m pytest --quiet $(PYTEST_FLAGS)
# One of these tests may take hours. Each command in it still has a time limit.
LONG_PYTEST := $(PYTEST) --override-ini faulthandler_timeout=0
# What `make package` builds the wheel for: python3, unless it is too old.
WHEEL_PYTHON ?= $(shell python3 -c 'import tomllib' 2>/dev/null && echo python3 || echo $(BIN)/python)
CXX_FILES = $(shell find bench examples include python src tests -name '*.h' -o -name '*.cc')

# $(call compile,PRESET,FOLDER,TARGETS). Makes that run side by side take turns in a folder.
define compile
@test -f $(2)/build.ninja || $(BIN)/cmake --preset $(1) --log-level WARNING
@flock $(2) $(BIN)/cmake --build $(2) --parallel $(JOBS) --target $(3)
endef

# $(call run_tests,FOLDER,PYTEST_FLAGS)
define run_tests
$(IN_MEMORY) $(BIN)/ctest --test-dir $(1) --parallel $(JOBS) --output-on-failure --no-tests=error
LIMNO_BIN=$(1)/bin/limno $(PYTEST) --numprocesses $(JOBS) --dist loadscope $(2)
endef

.NOTPARALLEL:
.PHONY: limno python package demo test test-install test-services test-jvm faults soak fuzz races sanitize lint format bench clean help tools

limno: tools-duckdb ## Build build/bin/limno and build/lib/liblimno.so (the default)
	$(call compile,release,build,limno limno_library)

python: tools-duckdb ## Build the Python package, to be imported with PYTHONPATH=build/python
	$(call compile,release,build,limno_python)

package: tools-duckdb ## Write a relocatable archive and a self-contained wheel to dist/
	@mkdir -p build
	JOBS=$(JOBS) flock build $(WHEEL_PYTHON) scripts/package.py dist

demo: limno ## Run examples/*.sql in a fresh warehouse
	@scripts/demo.sh build/bin/limno build/demo

test: tools-duckdb tools-python ## Run every test that needs no server and no JVM
	$(call compile,release,build,all limno_python)
	$(call run_tests,build)

test-install: package tools-python ## Install limno in each way, and use it away from the checkout
	WHEEL_PYTHON=$(WHEEL_PYTHON) $(PYTEST) tests/install

test-services: limno python tools-python ## Test against object stores, Glue and PostgreSQL
	$(call compile,release,build,preloaded storage_test sql_test)
	$(PYTEST) --numprocesses $(JOBS) --dist loadscope tests/services

test-jvm: limno python tools-spark tools-trino tools-postgres tools-streams ## Test against Spark, Trino, Kafka, Debezium and other catalogs
	$(call compile,release,build,preloaded)
	@for format in $(FORMATS); do \
	  PYTHONPATH=$(LIMNO_TOOLS)/spark/python:$(LIMNO_TOOLS)/streams/python \
	    $(PYTEST) tests/jvm/$$format || exit; \
	done

faults: limno tools-python ## Try every fault of every kind of change, on a disk and in MinIO
	$(call compile,release,build,preloaded)
	LIMNO_FAULTS=all $(LONG_PYTEST) --numprocesses $(JOBS) tests/faults tests/services/test_bucket_faults.py

soak: limno tools-python ## Kill writers and upkeep at random, for SECONDS on each of six tables
	LIMNO_SOAK_SECONDS=$(SECONDS) $(LONG_PYTEST) -rP tests/soak tests/services/test_bucket_soak.py

fuzz: limno tools-python ## Run libFuzzer with AddressSanitizer and UBSan, for SECONDS on each parser
	$(call compile,release,build,fuzz)
	$(call compile,fuzz,build/fuzz,fuzz)
	LIMNO_FUZZ_SECONDS=$(SECONDS) $(LONG_PYTEST) --numprocesses $(JOBS) tests/fuzz

races: tools-duckdb tools-python ## Run the tests of concurrency with ThreadSanitizer
	$(call compile,races,build/races,limno)
	LIMNO_BIN=build/races/bin/limno $(PYTEST) tests/concurrency tests/server/test_operation.py

# A finding must not pass for one of limno's own errors, whose status is 1.
sanitize: export ASAN_OPTIONS := exitcode=99
sanitize: export UBSAN_OPTIONS := exitcode=99:print_stacktrace=1
sanitize: tools-duckdb tools-python ## The same as test, with AddressSanitizer and UBSan
	$(call compile,sanitize,build/sanitize,all)
	$(call run_tests,build/sanitize,--ignore tests/python --ignore tests/faults -k "not cpp_runs")

lint: tools-duckdb tools-python ## Check formatting, types and clang-tidy's findings
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy --python-executable $(PYTHON)
	$(call compile,release,build,build.ninja)
	$(PYTHON) scripts/tidy.py --jobs $(JOBS) $(FILES)

format: tools-env ## Format C++ and Python in place
	@$(BIN)/clang-format -i $(CXX_FILES)
	$(BIN)/ruff check --select I --fix --quiet
	$(BIN)/ruff format

bench: tools-duckdb tools-spark tools-python ## Run the benchmarks; BENCH_FLAGS=--help lists the options
	$(call compile,release,build,limno bench_many_files)
	PYTHONPATH=$(LIMNO_TOOLS)/spark/python $(PYTHON) -m bench $(BENCH_FLAGS)

clean: ## Remove build/; the tools and their caches stay
	rm -rf build

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

tools: ## Install every tool and peer now, and not when each is first needed
	@scripts/env.sh $(filter-out pom,$(sort $(basename $(notdir $(wildcard scripts/peers/*)))))

tools-%:
	@scripts/env.sh $*

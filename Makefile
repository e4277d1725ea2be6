# Every target sets up what it needs in a virtual environment of its own.
# To use an environment that is ready, pass VENV=<folder> SETUP= instead.
VENV ?= $(CURDIR)/.venv
PYTHON ?= python3
SETUP ?= yes
# TORCH= leaves torch out, and skips its tests.
TORCH ?= torch
REFERENCE := apache-tvm-ffi==0.1.16
export TETHER_REFERENCE ?= $(VENV)/reference
export PATH := $(VENV)/bin:$(PATH)
export PYTHONPATH := $(CURDIR)/python
# Packages are compiled to bytecode as they are imported, which is far less than all of them.
INSTALL := python -m pip install -q --no-compile
unexport PYTHONDONTWRITEBYTECODE
# A file's tests stay on one worker, so that no worker waits for a library that another compiles.
PYTEST := python -m pytest -q -n auto --dist loadfile

# The dependency groups of pyproject.toml, and "reference", as prerequisites.
needs = $(if $(SETUP),$(addprefix $(VENV)/.has-,$(1)))
CXX_FILES = $(shell git ls-files '*.h' '*.c' '*.cc' '*.cu')

.PHONY: setup build core demo docs test test-slow bench snapshot format clean
.PHONY: lint lint-style lint-layers lint-types lint-tidy

build: $(call needs,build)
	python tools/native_build.py

setup: $(call needs,build test $(TORCH) reference lint bench docs)

core: $(call needs,build)
	python tools/native_build.py --core-only

demo: build
	python examples/quickstart/demo.py

test: build $(call needs,test $(TORCH) reference)
	$(PYTEST) $(ARGS)

test-slow: build $(call needs,test $(TORCH) reference docs)
	$(PYTEST) -m slow $(ARGS)

docs: build $(call needs,docs)
	python tools/build_docs.py

# Adds what is new in the public interface to tests/api. Refuses if anything is gone or changed.
snapshot: build $(call needs,test)
	python tools/api_snapshot.py

lint: lint-style lint-layers lint-types lint-tidy

lint-style: $(call needs,lint)
	ruff check .
	ruff format --check .
	git ls-files '*.pyx' '*.pxd' '*.pxi' | xargs -r cython-lint
	@clang-format --dry-run --Werror $(CXX_FILES)

lint-layers: core $(call needs,lint)
	lint-imports --no-cache --no-logo
	python tools/layers.py

# The build lays the stubs beside the extension module.
lint-types: core $(call needs,lint test)
	mypy

lint-tidy: $(call needs,build lint bench)
	python tools/tidy.py $(ARGS)

format: $(call needs,lint)
	ruff format -q .
	ruff check -q --fix .
	@clang-format -i $(CXX_FILES)

clean:
	git clean -fdXq -e '!/.venv/'

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)
	$@ -m pip install -q 'pip>=25.1'

# The reference has our import name, so it lives apart and runs in processes of its own.
$(VENV)/.has-reference: Makefile | $(VENV)/bin/python
	$(if $(REFERENCE),$(INSTALL) --upgrade --target $(TETHER_REFERENCE) $(REFERENCE))
	touch $@

$(VENV)/.has-%: pyproject.toml | $(VENV)/bin/python
	$(INSTALL) --group $*
	touch $@

include tests/clients/clients.mk
include tests/fuzz/fuzz.mk
include tests/gpu/gpu.mk
include benchmarks/bench.mk
include tests/stress/stress.mk
include tests/platforms/platforms.mk

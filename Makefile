# Every target sets up what it needs in a virtual environment of its own.
# To use an environment that is ready, pass VENV=<folder> SETUP= instead.
VENV ?= $(CURDIR)/.venv
PYTHON ?= python3
SETUP ?= yes
REFERENCE := apache-tvm-ffi==0.1.13.post3
export TETHER_REFERENCE ?= $(VENV)/reference
export PATH := $(VENV)/bin:$(PATH)
export PYTHONPATH := $(CURDIR)/python

# The dependency groups of pyproject.toml, and "reference", as prerequisites.
needs = $(if $(SETUP),$(addprefix $(VENV)/.has-,$(1)))
CXX_FILES = $(shell git ls-files '*.h' '*.c' '*.cc' '*.cu')

.PHONY: build core demo test test-slow bench lint format clean

build: $(call needs,build)
	python tools/native_build.py

core: $(call needs,build)
	python tools/native_build.py --core-only

demo: build
	python examples/quickstart/demo.py

test: build $(call needs,test torch reference)
	python -m pytest -q

test-slow: build $(call needs,test torch reference)
	python -m pytest -q -m slow

format: $(call needs,lint)
	ruff format -q .
	ruff check -q --fix .
	clang-format -i $(CXX_FILES)

clean:
	git clean -fdXq -e '!/.venv/'

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)
	$@ -m pip install -q 'pip>=25.1'

# The reference has our import name, so it lives apart and runs in processes of its own.
$(VENV)/.has-reference: | $(VENV)/bin/python
	python -m pip install -q --upgrade --target $(TETHER_REFERENCE) $(REFERENCE)
	touch $@

$(VENV)/.has-%: pyproject.toml | $(VENV)/bin/python
	python -m pip install -q --group $*
	touch $@

include tests/fuzz/fuzz.mk

# `make setup-gpu` installs what the two GPU targets use. They install nothing themselves, so they
# run without a network, in $(VENV) if it exists and otherwise in the current environment.
# Set it to nothing to run the tests without the sanitizer.
SANITIZER ?= compute-sanitizer --error-exitcode 1 --report-api-errors no

.PHONY: setup-gpu test-gpu bench-gpu clients-flashinfer clients-cupy clients-torch

setup-gpu: $(call needs,test torch gpu reference)

# The first run checks the order of work, which the sanitizer's own waits would hide. The second
# turns torch's memory pool off, as it hides accesses out of bounds and after a free. Graphs cannot
# be captured without the pool.
test-gpu:
	$(MAKE) build SETUP=
	python -m pytest -q tests/gpu
	PYTORCH_NO_CUDA_MEMORY_CACHING=1 $(SANITIZER) python -m pytest -q tests/gpu \
	  -k 'not graph and not overtaken'

bench-gpu:
	$(MAKE) build SETUP=
	python benchmarks/gpu.py --require-gpu

clients-flashinfer: build $(call needs,test)
	python -m pytest -q tests/clients/test_flashinfer.py $(ARGS)

# Other releases of the frameworks. Neither needs a GPU.
clients: clients-cupy clients-torch

clients-cupy clients-torch: clients-%: build $(call needs,test $(TORCH))
	python -m pytest -q tests/clients/test_$*.py $(ARGS)

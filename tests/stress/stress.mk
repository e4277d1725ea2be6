.PHONY: sanitize sanitize-quick soak

# These only run compilers and checkers, or load code that was linked without the sanitizer.
# The test of native stacks needs full debug information.
UNSANITIZED := headers jit jit_cache orcjit cuda_build cuda_launcher torch_op examples_native \
  stubgen_checkers graph_differential pickle_workers docs

sanitize: $(call needs,build test $(TORCH) reference)
	tests/stress/sanitize.sh address -n auto --dist loadfile -k "not native_stack" \
	  $(UNSANITIZED:%=--ignore-glob='*/test_%.py')
	tests/stress/sanitize.sh thread tests/cpp/test_cpp.py tests/objects tests/calls \
	  -k "thread or concurrent or reachable"

sanitize-quick: $(call needs,build test reference)
	tests/stress/sanitize.sh address tests/objects

soak: build $(call needs,test)
	PYTHONPATH=python:tests python tests/stress/soak.py 10000000

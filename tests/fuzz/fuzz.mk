# `make fuzz` runs each libFuzzer target under AddressSanitizer, with the core compiled into it.
# `make fuzz-json FUZZ_SECONDS=30` runs one. Corpora and findings stay under build/fuzz.
FUZZ_SECONDS ?= 600
FUZZ_CXX ?= clang++
FUZZ_FLAGS := -std=c++17 -O1 -gline-tables-only -fsanitize=address,fuzzer -Icore/include -Icore/src
FUZZ_TARGETS := json graph dtype
FUZZ_FOLDERS := runtime container reflection module json structural
FUZZ_CORE := $(foreach folder,$(FUZZ_FOLDERS),$(sort $(wildcard core/src/$(folder)/*.cc)))

.PHONY: fuzz
.SECONDARY:

fuzz: $(addprefix fuzz-,$(FUZZ_TARGETS))

fuzz-%: build/fuzz/%-fuzzer
	mkdir -p build/fuzz/corpus/$*
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=build/fuzz/$*- \
	  build/fuzz/corpus/$* tests/fuzz/seeds/$*

build/fuzz/%-fuzzer: $(FUZZ_CORE:%.cc=build/fuzz/%.o) build/fuzz/tests/fuzz/%.o
	$(FUZZ_CXX) $(FUZZ_FLAGS) $^ -o $@ -ldl

build/fuzz/%.o: %.cc
	@mkdir -p $(@D)
	$(FUZZ_CXX) $(FUZZ_FLAGS) -MMD -MP -c $< -o $@

-include $(wildcard build/fuzz/core/src/*/*.d build/fuzz/tests/fuzz/*.d)

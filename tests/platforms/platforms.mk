# Other interpreters and processors. Each target builds in a copy of the checkout under build/.
.PHONY: test-pythons test-arm wheels

BINDING_TESTS := $(addprefix tests/objects/test_,$(addsuffix .py,objects lifetimes collector threads)) \
  $(addprefix tests/calls/test_,$(addsuffix .py,functions errors values containers))

# The libraries that are built with other headers are the same on every interpreter.
test-pythons: $(call needs,build)
	tests/platforms/pythons.sh "$(or $(PYTHONS),3.10 3.14t)" \
	  $(or $(ARGS),$(BINDING_TESTS) -k "not reference")

test-arm: $(call needs,build reference)
	tests/platforms/arm.sh "llvmlite>=0.50 $(WITH)" \
	  $(or $(ARGS),tests/objects tests/calls tests/orcjit)

wheels: $(call needs,dist)
	tools/wheels.sh $(or $(PYTHONS),3.10 3.11 3.12 3.13 3.14 3.14t)

# Each script prints a table with its targets. ARGS goes to the first: try ARGS=--help.
export TETHER_TVM ?= $(VENV)/tvm
bench: build $(call needs,test $(TORCH) reference bench jax-peer tvm)
	python benchmarks/calls.py $(ARGS)
	@for topic in classes compiling objects ops signatures graphs tvm_expressions jit orcjit; do \
	  echo; python benchmarks/$$topic.py || exit; done

$(VENV)/.has-tvm: | $(VENV)/bin/python
	$(INSTALL) --no-deps --upgrade --target $(TETHER_TVM) apache-tvm==0.27.0.post1
	touch $@

# It requires the reference, which would take our import name. It runs on Tether instead.
$(VENV)/.has-jax-peer: | $(VENV)/bin/python
	$(INSTALL) --no-deps jax-tvm-ffi==0.1.3
	touch $@

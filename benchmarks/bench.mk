# Each script prints a table with its targets. ARGS goes to the first: try ARGS=--help.
bench: build $(call needs,test $(TORCH) reference bench jax-peer)
	python benchmarks/calls.py $(ARGS)
	@for topic in classes compiling objects ops signatures graphs jit orcjit; do \
	  echo; python benchmarks/$$topic.py || exit; done

# It requires the reference, which would take our import name. It runs on Tether instead.
$(VENV)/.has-jax-peer: | $(VENV)/bin/python
	$(INSTALL) --no-deps jax-tvm-ffi==0.1.3
	touch $@

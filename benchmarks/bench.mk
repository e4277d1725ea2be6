# Each script prints a table with its targets. ARGS goes to the first: try ARGS=--help.
bench: build $(call needs,test $(TORCH) reference bench)
	python benchmarks/calls.py $(ARGS)
	@for topic in objects ops signatures graphs jit orcjit; do \
	  echo; python benchmarks/$$topic.py || exit; done

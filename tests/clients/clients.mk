# Checks that download other packages, and take minutes. What they fetch stays in build/packages.
.PHONY: clients clients-xgrammar clients-tvm clients-releases test-dist

clients: clients-releases clients-tvm clients-xgrammar clients-flashinfer

clients-xgrammar clients-tvm clients-releases: clients-%: build \
    $(call needs,test torch reference clients)
	python -m pytest -q tests/clients/test_$*.py $(ARGS)

# Installs the wheel, the sdist and the last commit into new environments outside the checkout.
test-dist: core $(call needs,test dist)
	python -m pytest -q tests/dist/test_install.py $(ARGS)

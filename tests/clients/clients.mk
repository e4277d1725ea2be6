# Checks that download other packages, and take minutes. What they fetch stays in build/packages,
# and each client's environment in build/clients.
CLIENTS := $(addprefix clients-,releases addons rust tilelang tvm xgrammar)
.PHONY: clients $(CLIENTS) test-dist

clients: $(CLIENTS) clients-flashinfer

$(CLIENTS): clients-%: build $(call needs,test torch reference clients)
	python -m pytest -q -rP $(wildcard tests/clients/test_$**.py) $(ARGS)

# Installs the wheel, the sdist and the last commit into new environments outside the checkout.
test-dist: core $(call needs,test dist)
	python -m pytest -q tests/dist/test_install.py $(ARGS)

# `make run` builds the kernel and a program that calls it. Only the build needs Python.
CONFIG ?= tvm-ffi-config
CFLAGS += -O2 -Wall -Wextra $(shell $(CONFIG) --cflags)

.PHONY: run
run: main scale.so
	./main scale.so

scale.so: scale.c
	$(CC) $(CFLAGS) -shared -fPIC $< -o $@

main: main.c
	$(CC) $(CFLAGS) $< -o $@ $(shell $(CONFIG) --ldflags --libs) \
	  -Wl,-rpath,"$(shell $(CONFIG) --libdir)"

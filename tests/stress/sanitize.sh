#!/usr/bin/env bash
# Usage: sanitize.sh address|thread [pytest arguments]
# Builds a copy of the checkout with a sanitizer, and runs tests there.
set -euo pipefail
kind=$1
shift
cd "$(dirname "$0")/../.."
tree=$PWD/build/sanitize-$kind
source tools/environments.sh
enter_copy "$tree"

flags="-O0 -g1 -fno-omit-frame-pointer -fsanitize=$kind"
# The core reads other libraries' objects through its own classes, which the vptr check forbids.
[[ $kind == thread ]] || flags+=",undefined -fno-sanitize=vptr -fno-sanitize-recover=all"
export TETHER_CXXFLAGS=$flags TETHER_TEST_FLAGS=$flags PYTHONPATH=$tree/python

python tools/native_build.py
export PYTHONMALLOC=malloc CXX="env -u LD_PRELOAD ${CXX:-c++}" CC="env -u LD_PRELOAD ${CC:-cc}"
arguments=(-m pytest -q -p no:faulthandler --capture=sys -m "not slow and not unsanitized" "$@")

if [[ $kind == thread ]]; then
  export TSAN_OPTIONS="halt_on_error=1 die_after_fork=0 report_thread_leaks=0"
  # ThreadSanitizer cannot work with the wide address randomisation of recent kernels.
  exec setarch -R env LD_PRELOAD="$(c++ -print-file-name=libtsan.so)" \
    "$(python -c 'import sys; print(sys.executable)')" "${arguments[@]}"
fi

# Two frames are enough to tell who allocated, and keep the interpreter out of the stacks, so that
# what it and other packages never free can be suppressed without hiding our own leaks.
export ASAN_OPTIONS=allocator_may_return_null=1:malloc_context_size=2:verify_asan_link_order=0
# GCC 12's leak checker misreads the thread-local storage of newer C libraries, and crashes.
ASAN_OPTIONS+=:intercept_tls_get_addr=0
export LSAN_OPTIONS=suppressions=$tree/tests/stress/leaks.supp:print_suppressions=0
LD_PRELOAD="$(c++ -print-file-name=libasan.so) $(c++ -print-file-name=libstdc++.so)" \
  exec python "${arguments[@]}"

#!/usr/bin/env bash
# Usage: wheels.sh VERSION...
# Builds a manylinux_2_28 wheel in dist/ for each CPython, such as 3.10 or 3.14t, and checks it.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/environments.sh
unset PYTHONPATH
work=$checkout/build/wheels
machine=$(uname -m)
subdir=linux-${machine/x86_64/64}

# A wheel may ask no more of libstdc++ and libgcc_s than GCC 7's have. As in the manylinux images,
# it links to those, and takes what they lack from the compiler's static libraries.
from_conda_forge runtime libstdcxx-ng=7.5 libgcc-ng=7.5
mkdir -p "$work/lib" dist
echo "INPUT(\"$prefix/lib/libstdc++.so.6\" -l:libstdc++.a)" > "$work/lib/libstdc++.so"
echo "INPUT(\"$prefix/lib/libgcc_s.so.1\" -lgcc)" > "$work/lib/libgcc_s.so"
from_conda_forge compiler "gxx_impl_$subdir=12" "sysroot_$subdir=2.28" patchelf
compiler=$prefix/bin/$machine-conda-linux-gnu-g++
PATH=$PATH:$prefix/bin
# conda-forge's own specs would write its folder into every library's search path.
"$compiler" -dumpspecs > "$work/specs"
# conda-forge's GCC lacks libbacktrace, which TVM_FFI_BACKTRACE needs. The system's is plain C.
for file in libbacktrace.a include/backtrace.h; do
  cp -p "$(gcc -print-file-name=$file)" "$("$compiler" -print-file-name=include)/../$file" ||
    echo "These wheels will not record native stacks." >&2
done
printf -v cxx '%q ' "$compiler" "-specs=$work/specs" "-L$work/lib" -Wl,--exclude-libs,ALL -s

enter_copy "$work/tree"
for version in "$@"; do
  echo "== CPython $version"
  other_python "$version" build
  out=$work/$version
  rm -rf "$out" build/lib.* build/bdist.*
  CXX=$cxx python -m pip --python "$python" wheel -q --no-deps --no-build-isolation -w "$out/plain" .
  # This refuses a wheel that needs newer system libraries than its tag promises.
  auditwheel repair --plat "manylinux_2_28_$machine" --only-plat -w "$out" "$out"/plain/*.whl

  "$python" -m venv --without-pip "$out/venv"
  python -m pip --python "$out/venv/bin/python" install -q --no-compile "$out"/*.whl numpy
  TVM_FFI_CACHE_DIR=$out/cache "$out/venv/bin/python" -I examples/quickstart/demo.py "$out/demo"
  mv "$out"/*.whl "$checkout/dist"
  rm -rf "$out"
done
ls "$checkout"/dist/*manylinux*.whl

#!/usr/bin/env bash
# Usage: pythons.sh "VERSION..." [pytest arguments]
# Builds a copy of the checkout for each CPython, such as 3.10 or 3.14t, and runs tests there.
set -euo pipefail
versions=$1
shift
cd "$(dirname "$0")/../.."
source tools/environments.sh
enter_copy "$checkout/build/pythons"
export PYTHONPATH=$PWD/python TETHER_CXXFLAGS=${TETHER_CXXFLAGS:--O0}

failed=()
for version in $versions; do
  echo "== CPython $version"
  other_python "$version" binding
  "$python" tools/native_build.py && "$python" -m pytest -q "$@" || failed+=("$version")
done
((${#failed[@]} == 0)) || { echo "Failed on CPython ${failed[*]}"; exit 1; }

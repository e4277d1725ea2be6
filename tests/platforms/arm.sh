#!/usr/bin/env bash
# Usage: arm.sh "REQUIREMENT..." [pytest arguments]
# Cross-builds a copy of the checkout for aarch64, and runs tests there under qemu-user. Debian's
# Python for arm64 is unpacked in build/arm, so this needs no root and changes nothing outside.
set -euo pipefail
read -ra requirements <<< "$1"
shift
cd "$(dirname "$0")/../.."
source tools/environments.sh
work=$checkout/build/arm
root=$work/root
triple=aarch64-linux-gnu
if ! hash apt-get qemu-aarch64 $triple-g++ 2> /dev/null; then
  echo "This needs Debian, with: apt install qemu-user g++-$triple" >&2
  exit 1
fi

if [[ ! -f $root/.unpacked ]]; then
  mkdir -p "$work"/apt/{lists,archives}/partial "$root"
  touch "$work/apt/status"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o "Dir::State=$work/apt" -o "Dir::State::status=$work/apt/status" -o "Dir::Cache=$work/apt"
    -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true)
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends python3 libpython3-dev libstdc++6
  for package in "$work"/apt/archives/*.deb; do dpkg-deb -x "$package" "$root"; done
  [[ -e $root/lib ]] || ln -s usr/lib "$root/lib"
  touch "$root/.unpacked"
fi
interpreter=$(readlink -f "$root/usr/bin/python3")

if [[ $checkout/pyproject.toml -nt $root/.packages || $(< "$root/.packages") != "${requirements[*]}" ]]
then
  rm -rf "$root/usr/lib/python3/dist-packages"
  python -m pip install -q --no-compile --only-binary=:all: --no-warn-conflicts \
    --root-user-action=ignore --target "$root/usr/lib/python3/dist-packages" \
    --python-version "${interpreter##*python}" --platform=manylinux{2014,_2_24,_2_27,_2_28}_aarch64 \
    --group binding "${requirements[@]}"
  echo "${requirements[*]}" > "$root/.packages"
fi

# Usage: script FILE WORD...
script() {
  printf '#!/usr/bin/env bash\nexec %s"$@"\n' "$(printf '%q ' "${@:2}")" > "$1"
  chmod +x "$1"
}
$triple-gcc -shared -fPIC -O2 tests/platforms/read_memory.c -o "$root/usr/lib/libread_memory.so"
# The interpreter takes this script for its own executable, so its children are emulated too.
python=$root/usr/bin/python
script "$python" qemu-aarch64 -cpu neoverse-n1 -L "$root" "$root/lib/ld-linux-aarch64.so.1" \
  --preload /usr/lib/libread_memory.so --argv0 "$python" "$interpreter"
# The tests call compilers by their usual names.
mkdir -p "$work/bin"
for name in cc gcc; do script "$work/bin/$name" $triple-gcc; done
for name in c++ g++; do script "$work/bin/$name" $triple-g++; done
for name in ld ar objcopy; do script "$work/bin/$name" $triple-$name; done
for name in clang clang++; do
  if path=$(command -v $name); then script "$work/bin/$name" "$path" --target=$triple; fi
done

enter_copy "$work/tree"
TETHER_PYTHON=$(python -c 'import sys; print(sys.executable)')
export TETHER_PYTHON TETHER_CXXFLAGS=${TETHER_CXXFLAGS:--O0} PYTHONPATH=$PWD/python
export PATH=$work/bin:$PATH OPENBLAS_NUM_THREADS=1
unset CC CXX
CXX="$triple-g++ -idirafter $(printf %q "$root/usr/include")" "$python" tools/native_build.py
# The emulator ignores limits on memory, uses some itself, and maps upward where Linux goes down.
exec "$python" -m pytest -q -m "not slow and not unsanitized" \
  --deselect=tests/orcjit/test_orcjit.py::test_{code_runs_however_far_away,memory_stays_flat} "$@"

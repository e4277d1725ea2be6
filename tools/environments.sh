# shellcheck shell=bash
# Functions for the scripts that build Tether in other ways than `make build`. Source this file at
# the top of the checkout. What they download stays in build/conda.
checkout=$PWD

# Usage: enter_copy FOLDER
# Changes to a copy of the working tree, so that a build there leaves the checkout's own alone.
# Only the copy's build folder is kept from the last time, and the sources keep their dates.
enter_copy() {
  mkdir -p "$1"
  find "$1" -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
  git -C "$checkout" ls-files -z --cached --others --exclude-standard |
    tar -c -C "$checkout" --null --ignore-failed-read -T - | tar -x -C "$1"
  cd "$1" || exit
}

# Usage: from_conda_forge NAME PACKAGE...
# Installs the packages in build/conda/NAME, unless they are there, and sets $prefix to that.
from_conda_forge() {
  prefix=$checkout/build/conda/$1
  shift
  [[ -f $prefix/.packages && $(< "$prefix/.packages") == "$*" ]] && return
  if ! command -v micromamba > /dev/null; then
    echo "This needs micromamba, to fetch $* from conda-forge. Install it and put it on PATH:" \
      "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
    exit 1
  fi
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels -c conda-forge "$@"
  echo "$*" > "$prefix/.packages"
}

# Usage: other_python VERSION GROUP
# Sets $python to a CPython such as 3.10 or 3.14t, with that dependency group of pyproject.toml.
other_python() {
  local package="python=$1"
  [[ $1 != *t ]] || package="python-freethreading=${1%t}"
  from_conda_forge "python-$1" "$package"
  python=$prefix/bin/python
  [[ $prefix/.has-$2 -nt $checkout/pyproject.toml ]] && return
  python -m pip --python "$python" install -q --no-compile --no-warn-script-location \
    --root-user-action=ignore --group "$checkout/pyproject.toml:$2"
  touch "$prefix/.has-$2"
}

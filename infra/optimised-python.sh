#!/bin/sh
# Prints the Python for the tests' .venv. That is python3, unless it was built without optimisations, as pyenv's is by
# default, and micromamba can install the same version from conda-forge, which needs about a third less time.
set -u

folder="$(cd "$(dirname "$0")/.." && pwd)/.tools/python"

if python3 -m sysconfig | grep -q -e --enable-optimizations || ! command -v micromamba >/dev/null 2>&1; then
    echo python3
    exit
fi
version=$(python3 -c 'import sysconfig; print(sysconfig.get_python_version())')
python="$folder/bin/python$version"
[ -x "$python" ] || micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "python=$version" >&2
if [ -x "$python" ]; then echo "$python"; else echo python3; fi

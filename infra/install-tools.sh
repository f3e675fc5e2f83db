#!/bin/sh
# Installs the programs that the tests and `make stack-up` need, where they are missing and this machine allows it.
# Tests that need a missing program skip, unless CI=true: then they fail, and so does this script.
set -u

tools="$(cd "$(dirname "$0")/.." && pwd)/.tools"
missing=0

has() { command -v "$1" >/dev/null 2>&1; }
has_postgres() { has initdb || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1; }
has_devanagari_font() { has fc-list && [ -n "$(fc-list :lang=hi)" ]; }

report() {
    echo "Not installed: $1. $2" >&2
    missing=1
}

from_debian() {
    if [ "$(id -u)" != 0 ] || ! has apt-get; then
        report "$*" "On Debian or Ubuntu: sudo apt-get install $*"
    elif ! { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"; }; then
        report "$*" "apt-get failed; see above."
    fi
}

from_conda_forge() {
    program=$1 package=$2
    if has "$program" || [ -x "$tools/$package/bin/$program" ]; then
        return
    elif ! has micromamba; then
        report "$package" "Install micromamba and run this again, or put $program on PATH."
    elif ! micromamba create --quiet --yes --prefix "$tools/$package" --channel conda-forge "$package${3:-}"; then
        report "$package" "micromamba failed; see above."
    fi
}

from_npm() {
    name=$1 package=$2
    if [ -d "$tools/$name/node_modules" ]; then
        return
    elif ! has npm; then
        report "$package" "Install Node.js and npm, and run this again."
    elif ! npm install --silent --no-audit --no-fund --no-save --ignore-scripts --prefix "$tools/$name" "$package"; then
        report "$package" "npm failed; see above."
    fi
}

set --
has_postgres || set -- "$@" postgresql
has chromium || set -- "$@" chromium
has_devanagari_font || set -- "$@" fontconfig fonts-noto-core
[ $# = 0 ] || from_debian "$@"

from_conda_forge weed seaweedfs =4.18
from_npm axe axe-core@4.14.1
docker compose version >/dev/null 2>&1 || from_conda_forge docker-compose docker-compose

if [ "$missing" = 1 ]; then
    [ "${CI:-}" != true ] || exit 1
    echo "The tests that need these will be skipped." >&2
fi

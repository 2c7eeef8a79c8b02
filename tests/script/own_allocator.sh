#!/usr/bin/env bash
# Usage: own_allocator.sh BUGGY MENDED
# Follows docs/your-allocator.md with two programs from picket_add_fuzzer: find, shrink, replay.
set -euo pipefail
buggy=$1
mended=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# expect STATUS TEXT COMMAND...
expect() {
    local status=0
    "${@:3}" >log 2>&1 || status=$?
    if [[ $status != "$1" ]] || ! grep -q -- "$2" log; then
        cat log
        echo "Wanted status $1 and '$2', got status $status, from: ${*:3}"
        exit 1
    fi
}

expect 77 'picket: custom: rule' "$buggy" -seed=1 -runs=100000 -exact_artifact_path=crash
expect 0 'Shrunk from' "$buggy-tool" shrink crash -o small.txt
cat small.txt
grep -q '^realloc' small.txt
[[ $(grep -cE '^(alloc|realloc|free) ' small.txt) -le 10 ]]
expect 1 'rule' "$buggy-tool" replay small.txt
expect 0 'operations' "$mended-tool" replay small.txt
expect 0 'Done 5000 runs' "$mended" -seed=1 -runs=5000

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

# The bug takes three operations. About one finding in seven shrinks to a longer script, from which
# no single change can take one, so only most of the seeds must get near.
short=0
for seed in 1 2 3 4 5; do
    expect 77 'picket: custom: rule' "$buggy" -seed="$seed" -runs=100000 -exact_artifact_path=crash
    expect 0 'Shrunk from' "$buggy-tool" shrink crash -o small.txt
    cat small.txt
    grep -q '^realloc' small.txt
    operations=$(grep -cE '^(alloc|realloc|free) ' small.txt)
    ((operations <= 10))
    ((operations > 4)) || short=$((short + 1))
    expect 1 'rule' "$buggy-tool" replay small.txt
    expect 0 'operations' "$mended-tool" replay small.txt
done
((short >= 3))
expect 0 'Done 5000 runs' "$mended" -seed=1 -runs=5000

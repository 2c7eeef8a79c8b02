#!/usr/bin/env bash
# Usage: size.sh LIBPICKET.A
#
# Links parts of the region heap with no other library, not even the compiler's, and prints the
# bytes of code and constants in each. Fails if the whole heap has grown past the ceiling.
set -euo pipefail

library=$1 ceiling=8192
headers=$(dirname "$0")/../../../lib/include/picket
image=$(mktemp)
trap 'rm -f "$image"' EXIT

# size_of PATTERN: of the public functions that match, and all that they call.
size_of() {
    local kept
    mapfile -t kept < <(grep -hv '^typedef' "$headers"/{heap,fault}.h | grep -oE "\\b($1)\\(" |
        tr -d '(' | grep -v 'map$' | sed 's/^/--require-defined=/')
    arm-none-eabi-ld --gc-sections --entry=picket_heap_create "${kept[@]}" "$library" -o "$image" &&
        arm-none-eabi-size "$image" | awk 'NR == 2 { print $1 + $2 }'
}

least=$(size_of 'picket_heap_(create|alloc|realloc|free)')
walker=$(size_of 'picket_heap_(create|alloc|realloc|free|check)')
whole=$(size_of 'picket_heap_[a-z_]+')
with_text=$(size_of 'picket_[a-z_]+')
printf 'Thumb-2 bytes: %6d  %s\n' "$least" "create, alloc, realloc and free" "$walker" "and the walker" \
    "$whole" "every call of picket/heap.h (at most $ceiling)" "$with_text" "and the faults' texts"
((whole <= ceiling))

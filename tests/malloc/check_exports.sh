#!/usr/bin/env bash
# Usage: check_exports.sh SHARED_LIBRARY STATIC_LIBRARY
#
# The libraries define the whole malloc interface and, besides it, only picket_* names. The shared
# one needs no C++ runtime.
set -euo pipefail
export LC_ALL=C

expected() {
    printf '%s\n' malloc calloc realloc reallocarray free free_sized free_aligned_sized \
        aligned_alloc posix_memalign memalign valloc pvalloc malloc_usable_size malloc_trim \
        mallinfo2 malloc_stats malloc_info mallopt
    printf '%s\n' _Z{nw,na}m{,St11align_val_t}{,RKSt9nothrow_t} \
        _Z{dl,da}Pv{,St11align_val_t}{,RKSt9nothrow_t} _Z{dl,da}Pvm{,St11align_val_t}
}

# A coverage build adds the profiler's own names, and musl its _init and _fini.
defined() {
    "${NM:-nm}" --defined-only --extern-only --portability "$@" |
        awk 'NF > 1 && $1 !~ /^(picket_|__llvm_|__prof|__cov|__st(art|op)___llvm|lprof|_init$|_fini$)/ { print $1 }' | sort -u
}

diff <(expected | sort) <(defined --dynamic "$1")
# The archive leaves the nothrow forms of new to the C++ runtime, which can catch.
diff <(expected | grep -v '^_Zn.*nothrow' | sort) <(defined "$2")
if "${READELF:-readelf}" --dynamic "$1" | grep NEEDED | grep -E 'c\+\+|gcc_s'; then
    exit 1
fi

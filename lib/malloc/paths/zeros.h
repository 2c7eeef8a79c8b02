/* Wiping slots and checking that they stayed wiped. A mispredicted branch on the size costs more
 * than spare accesses do, and so does a vector that straddles two cache lines:
 *
 *   short, to 96 bytes   twice three lanes of 16, a stride apart, which may overlap
 *   medium, to 1024      64 bytes at each end, and the lines between in groups of 8, 4, 2 and 1
 *   long                 steps of 8 lines
 *
 * With the widest lanes, a group that is not needed goes to spare memory, to save the branch.
 */
#ifndef PICKET_MALLOC_ZEROS_H
#define PICKET_MALLOC_ZEROS_H

#include "malloc/paths/paths.h"

typedef long long __attribute__((vector_size(16), may_alias)) short_lane;
typedef long long __attribute__((vector_size(LANE_BYTES), may_alias, aligned(1))) lane;

#define PATH_INLINE LANE_TARGET HOT_INLINE
#define SHORT_LANE_AT(address) (*(short_lane *)(void *)(address))

PATH_INLINE void wipe_short_slot(unsigned char *slot, size_t second, ptrdiff_t stride) {
    unsigned char *const rest = (unsigned char *)opaque((uintptr_t)slot + second);
    const short_lane zero = {0, 0};
    SHORT_LANE_AT(slot) = SHORT_LANE_AT(slot + stride) = SHORT_LANE_AT(slot + 2 * stride) = zero;
    SHORT_LANE_AT(rest) = SHORT_LANE_AT(rest + stride) = SHORT_LANE_AT(rest + 2 * stride) = zero;
}

PATH_INLINE bool is_short_slot_wiped(const unsigned char *slot, size_t second, ptrdiff_t stride) {
    const unsigned char *const rest = (const unsigned char *)opaque((uintptr_t)slot + second);
    const short_lane seen = SHORT_LANE_AT(slot) | SHORT_LANE_AT(slot + stride) |
                            SHORT_LANE_AT(slot + 2 * stride) | SHORT_LANE_AT(rest) |
                            SHORT_LANE_AT(rest + stride) | SHORT_LANE_AT(rest + 2 * stride);
    return IS_SHORT_LANE_ZERO(seen);
}

/* Gathers the bits into `seen` or, without one, wipes them. */
PATH_INLINE void visit(lane *seen, uintptr_t start, size_t length) {
#pragma GCC unroll 32
    for (size_t at = 0; at < length; at += LANE_BYTES) {
        if (seen != NULL) {
            *seen |= *(const lane *)(start + at);
        } else {
            *(lane *)(start + at) = (lane){0};
        }
    }
}

/* Visits `group` bytes if `length` has that bit, and returns where the next group starts. */
PATH_INLINE uintptr_t visit_group(lane *seen, uintptr_t start, size_t length, size_t group,
                                  uintptr_t spare) {
    const size_t bytes = length & group;
    if (LANE_BYTES == CACHE_LINE) {
        visit(seen, opaque(bytes != 0 ? start : spare), group);
    } else if (bytes != 0) {
        visit(seen, start, group);
    }
    FORGET_MEMORY();
    return opaque(start + bytes);
}

PATH_INLINE void visit_slot(lane *seen, uintptr_t slot, size_t slot_size, uintptr_t spare) {
    uintptr_t at = (slot | (CACHE_LINE - 1)) + 1;
    const size_t length = opaque(slot + slot_size - 1 - at);
    visit(seen, slot, CACHE_LINE);
    visit(seen, slot + slot_size - CACHE_LINE, CACHE_LINE);
    at = visit_group(seen, at, length, STEP_BYTES, spare);
    at = visit_group(seen, at, length, STEP_BYTES / 2, spare);
    at = visit_group(seen, at, length, STEP_BYTES / 4, spare);
    visit_group(seen, at, length, CACHE_LINE, spare);
}

PATH_INLINE void visit_steps(lane *seen, uintptr_t start, size_t length) {
    const uintptr_t last = start + length - STEP_BYTES;
    visit(seen, start, CACHE_LINE);
    for (uintptr_t at = (start | (CACHE_LINE - 1)) + 1; at < last; at += STEP_BYTES) {
        visit(seen, at = opaque(at), STEP_BYTES);
    }
    visit(seen, last, STEP_BYTES);
}

PATH_INLINE void wipe_medium_slot(unsigned char *slot, size_t length, unsigned char *sink) {
    visit_slot(NULL, (uintptr_t)slot, length, opaque((uintptr_t)sink));
}

PATH_INLINE bool is_medium_slot_wiped(const unsigned char *slot, size_t length) {
    static const _Alignas(CACHE_LINE) unsigned char zeros[STEP_BYTES];
    lane seen = {0};
    visit_slot(&seen, (uintptr_t)slot, length, opaque((uintptr_t)zeros));
    return IS_LANE_ZERO(seen);
}

PATH_INLINE void wipe_long_slot(unsigned char *slot, size_t length) {
    visit_steps(NULL, (uintptr_t)slot, length);
}

PATH_INLINE bool is_long_slot_wiped(const unsigned char *slot, size_t length) {
    lane seen = {0};
    visit_steps(&seen, (uintptr_t)slot, length);
    return IS_LANE_ZERO(seen);
}

#endif

/* Wiping a whole slot and checking that it stayed wiped. Slots are aligned multiples of 16 bytes.
 *
 * A mispredicted branch on the size costs more than spare accesses do, so short slots all get the
 * same overlapping accesses, and longer ones a loop of few, long steps. */
#ifndef PICKET_MALLOC_ZEROS_H
#define PICKET_MALLOC_ZEROS_H

#include "core/wipe.h"
#include "malloc/layout.h"

typedef uint64_t __attribute__((vector_size(16), may_alias)) lane;

enum { LANE = sizeof(lane), SHORT_SLOT_MAX = 6 * LANE, LOOPED_SLOT_MAX = 1024 };

#define LANE_AT(address) (*(lane *)(void *)(address))

/* A short slot is covered by three lanes from each end, this far apart. */
static inline uint8_t short_stride(size_t slot_size) {
    return slot_size >= 3 * LANE ? LANE : 0;
}

HOT_INLINE void wipe_short_slot(unsigned char *slot, size_t slot_size, size_t stride) {
    unsigned char *const rest = slot + slot_size - LANE - 2 * stride;
    const lane zero = {0, 0};
    LANE_AT(slot) = LANE_AT(slot + stride) = LANE_AT(slot + 2 * stride) = zero;
    LANE_AT(rest) = LANE_AT(rest + stride) = LANE_AT(rest + 2 * stride) = zero;
}

HOT_INLINE bool is_zero(lane bits) {
    return (bits[0] | bits[1]) == 0;
}

HOT_INLINE lane merge_three(const unsigned char *start, size_t stride) {
    return LANE_AT(start) | LANE_AT(start + stride) | LANE_AT(start + 2 * stride);
}

HOT_INLINE bool is_short_slot_wiped(const unsigned char *slot, size_t slot_size, size_t stride) {
    return is_zero(merge_three(slot, stride) |
                   merge_three(slot + slot_size - LANE - 2 * stride, stride));
}

HOT_INLINE lane merge_step(const unsigned char *start) {
    return merge_three(start, LANE) | merge_three(start + 3 * LANE, LANE);
}

/* For more than SHORT_SLOT_MAX bytes: one slot, or a run of them. */
HOT_INLINE bool is_long_slot_wiped(const unsigned char *slot, size_t length, const unsigned char *next) {
    if (length > LOOPED_SLOT_MAX) {
        return picket_is_wiped(slot, length);
    }
    const unsigned char *const last = slot + length - SHORT_SLOT_MAX;
    lane seen = merge_step(last);
    __builtin_prefetch(next + length - 1);
    __builtin_prefetch(next + length - 1 - CACHE_LINE);
    do {
        seen |= merge_step(slot);
        __builtin_prefetch(next);
        __builtin_prefetch(next + CACHE_LINE);
        next += SHORT_SLOT_MAX;
        slot += SHORT_SLOT_MAX;
    } while (slot < last);
    return is_zero(seen);
}

HOT_INLINE void wipe_long_slot(unsigned char *slot, size_t length) {
    unsigned char *const last = slot + length - SHORT_SLOT_MAX;
    __builtin_prefetch(last, 1);
    do {
        __builtin_prefetch(slot, 1);
        __builtin_prefetch(slot + CACHE_LINE, 1);
        wipe_short_slot(slot, SHORT_SLOT_MAX, LANE);
        slot += SHORT_SLOT_MAX;
    } while (slot < last);
    wipe_short_slot(last, SHORT_SLOT_MAX, LANE);
}

HOT_INLINE bool is_slot_wiped(const unsigned char *slot, size_t length) {
    return length <= SHORT_SLOT_MAX ? is_short_slot_wiped(slot, length, short_stride(length))
                                    : is_long_slot_wiped(slot, length, slot);
}

#endif

/* Wiping a short slot, and checking that it stayed wiped. A mispredicted branch on the size costs
 * more than spare accesses do, so each gets the same six, which overlap. */
#ifndef PICKET_MALLOC_LANES_SHORT_H
#define PICKET_MALLOC_LANES_SHORT_H

#include "malloc/layout.h"

typedef uint64_t __attribute__((vector_size(MIN_ALIGNMENT), may_alias)) short_lane;

enum { SHORT_SLOT_MAX = 6 * MIN_ALIGNMENT };

/* Three lanes are taken from each end, this far apart. */
static inline uint8_t short_stride(size_t slot_size) {
    return slot_size >= 3 * MIN_ALIGNMENT ? MIN_ALIGNMENT : 0;
}

HOT_INLINE short_lane *short_lane_at(const unsigned char *address) {
    return (short_lane *)(void *)address;
}

HOT_INLINE void wipe_short_slot(unsigned char *slot, size_t slot_size, size_t stride) {
    unsigned char *const last = slot + slot_size - MIN_ALIGNMENT;
    const ptrdiff_t back = -(ptrdiff_t)stride;
    const short_lane zero = {0, 0};
    *short_lane_at(slot) = *short_lane_at(slot + stride) = *short_lane_at(slot + 2 * stride) = zero;
    *short_lane_at(last) = *short_lane_at(last + back) = *short_lane_at(last + 2 * back) = zero;
}

HOT_INLINE bool is_short_slot_wiped(const unsigned char *slot, size_t slot_size, size_t stride) {
    const unsigned char *const last = slot + slot_size - MIN_ALIGNMENT;
    const ptrdiff_t back = -(ptrdiff_t)stride;
    const short_lane seen = *short_lane_at(slot) | *short_lane_at(slot + stride) |
                            *short_lane_at(slot + 2 * stride) | *short_lane_at(last) |
                            *short_lane_at(last + back) | *short_lane_at(last + 2 * back);
    return (seen[0] | seen[1]) == 0;
}

#endif

/* Wiping slots and checking that they stayed wiped. A mispredicted branch on the size costs more
 * than spare accesses do, so there are three patterns of overlapping accesses, from both ends:
 *
 *   16 to 96 bytes     three lanes of 16, a stride apart
 *   up to 512          four chunks of 64, a stride apart
 *   more               steps of eight chunks
 */
#ifndef PICKET_MALLOC_ZEROS_H
#define PICKET_MALLOC_ZEROS_H

#include "malloc/paths/paths.h"

typedef long long __attribute__((vector_size(16), may_alias)) short_lane;
typedef long long __attribute__((vector_size(LANE_BYTES), may_alias, aligned(1))) lane;

enum { CHUNK_BYTES = 64, LANES_A_CHUNK = CHUNK_BYTES / LANE_BYTES };

#define PATH_INLINE LANE_TARGET HOT_INLINE
#define SHORT_LANE_AT(address) (*(short_lane *)(void *)(address))
#define LANE_AT(start, stride, index)                                                              \
    (*(lane *)((start) + (index) / LANES_A_CHUNK * (stride) + (index) % LANES_A_CHUNK * LANE_BYTES))

PATH_INLINE ptrdiff_t backwards(ptrdiff_t stride) {
    return (ptrdiff_t)opaque((uintptr_t)-stride);
}

PATH_INLINE void wipe_chunks(unsigned char *start, ptrdiff_t stride, ptrdiff_t count) {
#pragma GCC unroll 32
    for (ptrdiff_t i = 0; i < count * LANES_A_CHUNK; i++) {
        LANE_AT(start, stride, i) = (lane){0};
    }
}

PATH_INLINE void merge_chunks(lane *seen, const unsigned char *start, ptrdiff_t stride,
                              ptrdiff_t count) {
#pragma GCC unroll 32
    for (ptrdiff_t i = 0; i < count * LANES_A_CHUNK; i++) {
        *seen |= LANE_AT(start, stride, i);
    }
}

PATH_INLINE void wipe_short_slot(unsigned char *slot, size_t length, ptrdiff_t stride) {
    unsigned char *const last = slot + length - 16;
    const ptrdiff_t back = backwards(stride);
    const short_lane zero = {0, 0};
    SHORT_LANE_AT(slot) = SHORT_LANE_AT(slot + stride) = SHORT_LANE_AT(slot + 2 * stride) = zero;
    SHORT_LANE_AT(last) = SHORT_LANE_AT(last + back) = SHORT_LANE_AT(last + 2 * back) = zero;
}

/* For up to two steps. With the widest lanes, a needless second step costs less than a branch, so
 * it goes to the `sink`. */
PATH_INLINE void wipe_long_slot(unsigned char *slot, size_t length, ptrdiff_t stride,
                                unsigned char *sink) {
    wipe_chunks(slot, stride, 4);
    wipe_chunks(slot + smaller(length, STEP_BYTES) - CHUNK_BYTES, backwards(stride), 4);
    if (LANE_BYTES == CHUNK_BYTES || length > STEP_BYTES) {
        const uintptr_t rest = opaque((uintptr_t)slot + length - STEP_BYTES);
        const uintptr_t spare = opaque((uintptr_t)sink);
        wipe_chunks((unsigned char *)opaque(length > STEP_BYTES ? rest : spare), CHUNK_BYTES, 8);
    }
}

PATH_INLINE bool is_short_slot_wiped(const unsigned char *slot, size_t length, ptrdiff_t stride) {
    const unsigned char *const last = slot + length - 16;
    const ptrdiff_t back = backwards(stride);
    const short_lane seen = SHORT_LANE_AT(slot) | SHORT_LANE_AT(slot + stride) |
                            SHORT_LANE_AT(slot + 2 * stride) | SHORT_LANE_AT(last) |
                            SHORT_LANE_AT(last + back) | SHORT_LANE_AT(last + 2 * back);
    return IS_SHORT_LANE_ZERO(seen);
}

PATH_INLINE bool is_long_slot_wiped(const unsigned char *slot, size_t length, ptrdiff_t stride) {
    const unsigned char *const end = slot + length;
    lane seen = {0};
    if (length <= STEP_BYTES) {
        merge_chunks(&seen, slot, stride, 4);
        merge_chunks(&seen, end - CHUNK_BYTES, backwards(stride), 4);
    } else {
        do {
            merge_chunks(&seen, slot, CHUNK_BYTES, 8);
            slot += STEP_BYTES;
        } while (UNLIKELY(slot < end - STEP_BYTES));
        merge_chunks(&seen, end - STEP_BYTES, CHUNK_BYTES, 8);
    }
    return IS_LANE_ZERO(seen);
}

#endif

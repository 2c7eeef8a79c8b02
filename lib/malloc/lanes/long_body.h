/* long.h's calls, for the LANE_BYTES and LANE_TARGET of the file that includes this.
 *
 * A step covers up to 512 bytes with the same eight overlapping chunks, four from each end. */
#include "malloc/slot.h"

#define PASTED(name, bytes) name##_##bytes
#define SUFFIXED(name, bytes) PASTED(name, bytes)

typedef uint64_t __attribute__((vector_size(LANE_BYTES), may_alias, aligned(1))) lane;

enum {
    CHUNK_BYTES = 64,
    STEP_BYTES = 8 * CHUNK_BYTES,
    LANES_FROM_AN_END = STEP_BYTES / 2 / LANE_BYTES,
};

/* Between chunks: a multiple of 16 with which they meet in the middle and stay inside. */
HOT_INLINE size_t stride_for(size_t step) {
    return (step + SHORT_SLOT_MAX) / 128 * 16;
}

HOT_INLINE size_t lane_offset(size_t index, size_t stride) {
    return index * LANE_BYTES / CHUNK_BYTES * stride + index * LANE_BYTES % CHUNK_BYTES;
}

LANE_TARGET HOT_INLINE void wipe_step(unsigned char *start, size_t step) {
    const size_t stride = stride_for(step);
    unsigned char *const rest = start + step - CHUNK_BYTES - 3 * stride;
#pragma GCC unroll 16
    for (size_t i = 0; i < LANES_FROM_AN_END; i++) {
        *(lane *)(start + lane_offset(i, stride)) = (lane){0};
        *(lane *)(rest + lane_offset(i, stride)) = (lane){0};
    }
}

LANE_TARGET HOT_INLINE void merge_step(lane *seen, const unsigned char *start, size_t step) {
    const size_t stride = stride_for(step);
    const unsigned char *const rest = start + step - CHUNK_BYTES - 3 * stride;
#pragma GCC unroll 16
    for (size_t i = 0; i < LANES_FROM_AN_END; i++) {
        *seen |= *(const lane *)(start + lane_offset(i, stride)) |
                 *(const lane *)(rest + lane_offset(i, stride));
    }
}

LANE_TARGET HOT_INLINE bool is_wiped(const unsigned char *start, size_t length) {
    const size_t last_step = smaller(length, STEP_BYTES);
    const unsigned char *const last = start + length - last_step;
    lane seen = {0};
    for (; start < last; start += STEP_BYTES) {
        merge_step(&seen, start, STEP_BYTES);
    }
    merge_step(&seen, last, last_step);
    uint64_t bits = 0;
    for (size_t word = 0; word < LANE_BYTES / sizeof bits; word++) {
        bits |= seen[word];
    }
    return bits == 0;
}

// NOLINTBEGIN(misc-definitions-in-headers)

LANE_TARGET bool SUFFIXED(picket_is_long_wiped, LANE_BYTES)(const unsigned char *start,
                                                            size_t length) {
    return is_wiped(start, length);
}

LANE_TARGET void *SUFFIXED(picket_try_long_queue, LANE_BYTES)(thread_context *thread, queue *ring,
                                                              size_t size) {
    const uint32_t head = LOAD(ring->head);
    queue_entry entry;
    return peek_ready(ring, head, &entry) && LIKELY(is_wiped(entry.slot, ring->slot_size))
               ? hand_out(thread, ring, head, entry, size)
               : NULL;
}

LANE_TARGET void SUFFIXED(picket_wipe_and_push, LANE_BYTES)(unsigned char *slot, queue *ring,
                                                            state_word *state) {
    const size_t length = ring->slot_size;
    if (UNLIKELY(length > 4 * STEP_BYTES)) {
        picket_wipe_slot_and_push(slot, ring, state);
        return;
    }
    const size_t last_step = smaller(length, STEP_BYTES);
    unsigned char *const last = slot + length - last_step;
    for (unsigned char *start = slot; start < last; start += STEP_BYTES) {
        wipe_step(start, STEP_BYTES);
    }
    wipe_step(last, last_step);
    queue_push(ring, (queue_entry){slot, state});
}

// NOLINTEND(misc-definitions-in-headers)

/* A live block's slack, the 0 to 15 bytes after its requested size, and the canary that fills it.
 *
 * A build for size goes a byte at a time. One for speed takes the block's last 16 bytes as two
 * words under masks, with no branch on the slack. */
#ifndef PICKET_HEAP_SLACK_H
#define PICKET_HEAP_SLACK_H

#include "heap/block.h"

HOT_SHARED uint8_t canary_byte(const picket_heap *heap, heap_offset block, heap_offset at) {
    const block_key key = key_of(heap, block);
    return (uint8_t)((uint32_t)(at % 8 < 4 ? key : key >> 32) >> at % 4 * 8);
}

/* `half` is 0 or 8. */
HOT_INLINE uint64_t canary_mask(size_t extent, size_t half) {
    static const uint64_t ramp[4] = {0, 0, UINT64_MAX, UINT64_MAX};
    const unsigned char *masks = (const unsigned char *)ramp + (span_of_extent(extent) - extent);
    OPAQUE(masks);
    return *(const unaligned_u64 *)(masks + half);
}

HOT_INLINE bool canary_holds(const picket_heap *heap, heap_offset block, size_t extent) {
    const block_key key = key_of(heap, block);
    uint64_t changed = 0;
    for (size_t half = 0; half < GRANULE; half += sizeof key) {
        const uint64_t word = load64(heap, block + span_of_extent(extent) - GRANULE + half);
        changed |= (word ^ key) & canary_mask(extent, half);
    }
    return changed == 0;
}

typedef enum slack_filling {
    CANARY_AFTER_ZEROS, /* which take the place of a freed block's last link */
    CANARY_AFTER_DATA,
    ZEROS_AFTER_DATA, /* for an old canary that becomes payload, and would give its pattern away */
} slack_filling;

/* The first filling may overwrite the smallest block's header. */
HOT_INLINE void fill_slack(picket_heap *heap, heap_offset block, size_t extent,
                           slack_filling filling) {
    const heap_offset end = block + span_of_extent(extent);
    if (BUILT_FOR_SIZE) {
        if (filling == CANARY_AFTER_ZEROS) {
            store64(heap, end - LINK_BYTES, 0);
        }
        for (heap_offset at = block + extent; at != end; at++) {
            store8(heap, at, filling != ZEROS_AFTER_DATA ? canary_byte(heap, block, at) : 0);
        }
        return;
    }
    const block_key key = filling != ZEROS_AFTER_DATA ? key_of(heap, block) : 0;
    for (size_t half = 0; half < GRANULE; half += sizeof key) {
        const heap_offset at = end - GRANULE + half;
        const uint64_t mask = canary_mask(extent, half);
        const uint64_t data = filling != CANARY_AFTER_ZEROS ? load64(heap, at) & ~mask : 0;
        store64(heap, at, data | (key & mask));
    }
}

/* Gives a block its canary and live header, and counts it. `was` is its left flag and the state
 * that it comes from. */
HOT_INLINE void make_live(picket_heap *heap, heap_offset block, size_t size, block_flags was) {
    const size_t extent = size + HEADER_BYTES;
    count_in(&heap->count.live, extent);
    const uint64_t header = encode_header(heap, block, extent, STATE_LIVE | left_flag_of(was));
    fill_slack(heap, block, extent,
               state_of(was) == STATE_LIVE ? CANARY_AFTER_DATA : CANARY_AFTER_ZEROS);
    store64(heap, block, header);
}

#endif

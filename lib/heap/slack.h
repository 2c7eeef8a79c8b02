/* A live block's slack, the 0 to 15 bytes after its requested size, and the canary that fills it.
 *
 * A build for size goes a byte at a time. One for speed takes the block's last 16 bytes under a
 * mask, with no branch on the slack. */
#ifndef PICKET_HEAP_SLACK_H
#define PICKET_HEAP_SLACK_H

#include "heap/site.h"

HOT_SHARED uint8_t canary_byte(const picket_heap *heap, heap_offset block, heap_offset at) {
    const block_key key = key_of(heap, block);
    return (uint8_t)((uint32_t)(at % 8 < 4 ? key : key >> 32) >> at % 4 * 8);
}

/* Which of a block's last 16 bytes are slack. */
HOT_INLINE granule slack_mask(size_t reach) {
#define AFTER(bytes) (UINT64_MAX << 8 * (bytes))
    static const granule masks[GRANULE] = {
        {AFTER(1), AFTER(0)}, {AFTER(2), AFTER(0)}, {AFTER(3), AFTER(0)}, {AFTER(4), AFTER(0)},
        {AFTER(5), AFTER(0)}, {AFTER(6), AFTER(0)}, {AFTER(7), AFTER(0)}, {0, AFTER(0)},
        {0, AFTER(1)},        {0, AFTER(2)},        {0, AFTER(3)},        {0, AFTER(4)},
        {0, AFTER(5)},        {0, AFTER(6)},        {0, AFTER(7)},        {0, 0},
    };
#undef AFTER
    return masks[reach % GRANULE];
}

/* One vector is the fewer steps. But loading it has to wait for any narrower store to its bytes
 * that is still under way, and a block that is being resized has often just been written. */
typedef enum tail_reading { AS_VECTOR, AS_WORDS } tail_reading;

HOT_INLINE bool canary_holds(const picket_heap *heap, const block_site *site, tail_reading how) {
    const heap_offset tail = site->end - GRANULE;
    const granule mask = slack_mask(site->reach);
    if (how == AS_VECTOR) {
        return is_zero((load128(heap, tail) ^ site->key) & mask);
    }
    return LIKELY(((load64(heap, tail + 8) ^ site->key) & mask[1]) == 0) &&
           LIKELY(((load64(heap, tail) ^ site->key) & mask[0]) == 0);
}

typedef enum slack_filling {
    CANARY_AFTER_ZEROS, /* which take the place of a freed block's last link */
    CANARY_AFTER_DATA,
    ZEROS_AFTER_DATA, /* for an old canary that becomes payload, and would give its pattern away */
} slack_filling;

/* The first filling may overwrite the smallest block's header. */
HOT_INLINE void fill_slack(picket_heap *heap, block_site site, slack_filling filling) {
    if (BUILT_FOR_SIZE) {
        const heap_offset end = site.at + span_of_reach(site.reach);
        if (filling == CANARY_AFTER_ZEROS) {
            store64(heap, end - LINK_BYTES, 0);
        }
        for (heap_offset at = site.at + extent_of_reach(site.reach); at != end; at++) {
            store8(heap, at, filling != ZEROS_AFTER_DATA ? canary_byte(heap, site.at, at) : 0);
        }
        return;
    }
    const granule mask = slack_mask(site.reach);
    granule tail = mask & (filling != ZEROS_AFTER_DATA ? site.key : 0);
    if (filling != CANARY_AFTER_ZEROS) {
        tail |= load128(heap, site.end - GRANULE) & ~mask;
    }
    store128(heap, site.end - GRANULE, tail);
}

/* Gives a block that counts as busy its canary and live header, and counts it as live. */
HOT_INLINE void make_live(picket_heap *heap, block_site site, block_flags left_flag,
                          slack_filling filling) {
    uint64_t header = header_at(heap, &site, left_flag);
    REFRESH(header);
    count_in(&heap->count.live, site.reach);
    fill_slack(heap, site, filling);
    store64(heap, site.at, header);
}

/* The same, for memory that has just left the pool. */
ALWAYS_INLINE void make_block(picket_heap *heap, heap_offset block, size_t size,
                              block_flags left_flag) {
    block_site site;
    locate(heap, &site, block, reach_for(size));
    heap->count.held.blocks++;
    make_live(heap, site, left_flag, CANARY_AFTER_ZEROS);
}

#endif

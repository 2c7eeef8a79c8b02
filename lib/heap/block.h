/* How one block is laid out. Headers lie 8 bytes before a multiple of 16.
 *
 *   live   | header | payload ............................... | canary, 0 to 15 bytes |
 *   held   | header | queue link | zeros ............................................ |
 *   free   | header | next | prev | zeros .................................. | footer |
 *
 * A free block of 16 bytes has no room for a footer. Links are stored odd and footers even, so its
 * last word tells its size all the same. A retired block has a header and nothing else.
 *
 * The header, from its first byte in memory to its last:
 *
 *   bits 0-27    tag, in which bit 7 is always set: the first byte is the canary of a block
 *                that has no slack
 *   bits 28-31   slack, the bytes between the requested size and the next header
 *   bits 32-35   flags
 *   bits 36-63   span / 16 */
#ifndef PICKET_HEAP_BLOCK_H
#define PICKET_HEAP_BLOCK_H

#include "core/canary.h"
#include "heap/region.h"

typedef uint64_t block_header;

typedef enum block_flag {
    FLAG_BUSY = 1, /* not to be merged with */
    FLAG_LEFT_BUSY = 2,
    FLAG_HELD = 4,
    FLAG_RETIRED = 8,
} block_flag;

typedef enum block_state {
    STATE_FREE = 0,
    STATE_LIVE = FLAG_BUSY,
    STATE_HELD = FLAG_BUSY | FLAG_HELD,
    STATE_RETIRED = FLAG_BUSY | FLAG_RETIRED, /* with a span of 0, the sentinel */
} block_state;

enum {
    STATE_MASK = FLAG_BUSY | FLAG_HELD | FLAG_RETIRED,
    TAG_BITS = 28,
    TAG_FORCED_BIT = 0x80,
    LINK_BYTES = 8, /* the queue link, or both list links */
    FOOTER_BYTES = 4,
};

/* Chosen so that any two valid headers for one place differ in three bytes or more. So a change
 * to one or two bytes always breaks the tag, and a single changed byte can be located. */
#define TAG_MULTIPLIER UINT64_C(0x1C0D57F13493EDB7)

/* The largest request whose span can be worked out without wrapping. */
#define MAX_REQUEST (PICKET_HEAP_MAX_REGION - 2 * GRANULE)

HOT_INLINE heap_span span_for(uint32_t size) {
    return (size + HEADER_BYTES + GRANULE - 1) & ~(heap_span)(GRANULE - 1);
}

HOT_INLINE heap_span span_of(block_header header) {
    return (uint32_t)(header >> 32) & ~(heap_span)(GRANULE - 1);
}

HOT_INLINE block_state state_of(block_header header) {
    return (block_state)((header >> 32) & STATE_MASK);
}

HOT_INLINE uint32_t left_flag_of(block_header header) {
    return (uint32_t)(header >> 32) & FLAG_LEFT_BUSY;
}

HOT_INLINE uint32_t slack_of(block_header header) {
    return (uint32_t)header >> TAG_BITS;
}

HOT_INLINE uint32_t requested_size(block_header header) {
    return span_of(header) - HEADER_BYTES - slack_of(header);
}

HOT_INLINE block_header flags_in_header(uint32_t flags) {
    return (block_header)flags << 32;
}

/* Gives a header the right tag for its other fields. */
HOT_INLINE block_header tagged(const picket_heap *heap, heap_offset block, block_header header) {
    const uint64_t fields = header >> TAG_BITS;
    const uint64_t product = (fields ^ (uint64_t)block << 32 ^ heap->setup.key) * TAG_MULTIPLIER;
    return fields << TAG_BITS | product >> (64 - TAG_BITS) | TAG_FORCED_BIT;
}

HOT_INLINE bool tag_holds(const picket_heap *heap, heap_offset block, block_header header) {
    return header == tagged(heap, block, header);
}

/* Whether the header has a true tag and this state, and ends within the heap. `block` must lie
 * below the top. */
HOT_INLINE bool header_is(const picket_heap *heap, heap_offset block, block_header header,
                          block_state state) {
    const block_header expected = (header & ~flags_in_header(STATE_MASK)) | flags_in_header(state);
    return header == tagged(heap, block, expected) && span_of(header) - 1 < heap->top - block;
}

/* `flags` is a state, with or without FLAG_LEFT_BUSY. */
HOT_INLINE void write_header(picket_heap *heap, heap_offset block, heap_span span, uint32_t flags,
                             uint32_t slack) {
    const block_header fields = (block_header)(span | flags) << 32 | slack << TAG_BITS;
    store64(heap, block, tagged(heap, block, fields));
}

/* `header` must have been verified, or this would launder its damage. */
HOT_INLINE void write_left_flag(picket_heap *heap, heap_offset block, block_header header,
                                uint32_t left_flag) {
    header = (header & ~flags_in_header(FLAG_LEFT_BUSY)) | flags_in_header(left_flag);
    store64(heap, block, tagged(heap, block, header));
}

/* The canary lies in the block's last 16 bytes, which are handled as two words under masks, with
 * no branch on the slack. `half` is 0 or 8. */
HOT_INLINE uint64_t canary_mask(uint32_t slack, uint32_t half) {
    static const uint64_t ramp[4] = {0, 0, UINT64_MAX, UINT64_MAX};
    return *(const unaligned_u64 *)((const unsigned char *)ramp + slack + half);
}

HOT_INLINE uint64_t canary_of(const picket_heap *heap, heap_offset block) {
    return canary_word(heap->setup.key, block);
}

/* The changed bits in one half of a live block's canary. */
HOT_INLINE uint64_t canary_damage(const picket_heap *heap, heap_offset block, block_header header,
                                  uint32_t half) {
    const uint64_t word = load64(heap, block + span_of(header) - GRANULE + half);
    return (word ^ canary_of(heap, block)) & canary_mask(slack_of(header), half);
}

HOT_INLINE bool canary_holds(const picket_heap *heap, heap_offset block, block_header header) {
    return (canary_damage(heap, block, header, 0) | canary_damage(heap, block, header, 8)) == 0;
}

HOT_INLINE uint32_t footer_for(const picket_heap *heap, heap_span span) {
    return span ^ ((uint32_t)(heap->setup.key >> 32) & ~1U);
}

HOT_INLINE bool footer_holds(const picket_heap *heap, heap_offset block, heap_span span) {
    return span == GRANULE || load32(heap, block + span - FOOTER_BYTES) == footer_for(heap, span);
}

/* The span that the free block before this header claims. Unverified. */
HOT_INLINE heap_span left_span_claimed(const picket_heap *heap, heap_offset block) {
    const uint32_t last_word = load32(heap, block - FOOTER_BYTES);
    return (last_word & 1) != 0 ? GRANULE : footer_for(heap, last_word);
}

/* Finds and verifies the free block that ends at `block`. Returns its span, or 0 on damage. */
HOT_INLINE heap_span free_span_before(const picket_heap *heap, heap_offset block) {
    const heap_span span = left_span_claimed(heap, block);
    if (UNLIKELY(span % GRANULE != 0 || span > block - heap->setup.first)) {
        return 0;
    }
    const heap_offset left = block - span;
    const block_header expected = flags_in_header(span | STATE_FREE | FLAG_LEFT_BUSY);
    return load64(heap, left) == tagged(heap, left, expected) ? span : 0;
}

#endif

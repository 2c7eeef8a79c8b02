/* How one block is laid out. Headers lie 8 bytes before a multiple of 16.
 *
 *   live   | header | payload ............................... | canary, 0 to 15 bytes |
 *   held   | header | zeros ............................................ | queue link |
 *   free   | header | next | prev | zeros .................................. | footer |
 *
 * A free block of 16 bytes has no room for a footer. Links are stored odd and footers even, so its
 * last word tells its size all the same. A retired block has a header and nothing else.
 *
 * A header, once decoded:
 *
 *   | 63    tag    44 | 43            extent            12 | 11 flags 8 | 7  tag  0 |
 *
 * The tag is the magic number, 28 zeros. The extent is the header and the requested size; rounded
 * up to 16, it is the span. In memory the header is multiplied by a constant and added to the key
 * of its place. So its first byte is the key's, which has its top bit set, and is the canary of a
 * left neighbour that has no slack. */
#ifndef PICKET_HEAP_BLOCK_H
#define PICKET_HEAP_BLOCK_H

#include "core/canary.h"
#include "heap/region.h"

typedef uint64_t block_header; /* decoded */
typedef uint64_t block_key;    /* masks a block's header and queue link, and is its canary */

/* The flags, and the states that they make. */
typedef enum block_state {
    FLAG_BUSY = 0x100, /* not to be merged with */
    FLAG_LEFT_BUSY = 0x200,
    FLAG_HELD = 0x400,
    FLAG_RETIRED = 0x800,
    STATE_FREE = 0,
    STATE_LIVE = FLAG_BUSY,
    STATE_HELD = FLAG_BUSY | FLAG_HELD,
    STATE_RETIRED = FLAG_BUSY | FLAG_RETIRED, /* with a span of 0, the sentinel */
} block_state;

enum {
    STATE_MASK = FLAG_BUSY | FLAG_HELD | FLAG_RETIRED,
    LOW_TAG_BITS = 8,
    FIELD_BITS = 36,
    EXTENT_SHIFT = 12,
    LINK_BYTES = 8, /* the queue link, or both list links */
    FOOTER_BYTES = 4,
};

/* Chosen so that any two valid headers for one place differ in three bytes or more. So a change
 * to one or two bytes always breaks the tag, and a single changed byte can be located. */
#define DECODER UINT64_C(0x1301479F2D3DEC27)
#define ENCODER UINT64_C(0xA7EB9362F4A8C397)
_Static_assert((DECODER * ENCODER) == 1, "words must decode");

/* The largest request whose span can be worked out without wrapping. */
#define MAX_REQUEST (PICKET_HEAP_MAX_REGION - 2 * GRANULE)

/* The rotation puts well-mixed bits in the first byte. Any large odd multiplier would do, and
 * this one is in a register already. */
HOT_SHARED block_key key_of(const picket_heap *heap, heap_offset block) {
    const uint64_t product = (heap->setup.key ^ block) * DECODER;
    return (product >> 24 | product << 40) | CANARY_TOP_BITS;
}

HOT_SHARED uint64_t encode(block_key key, uint64_t value) {
    return value * ENCODER + key;
}

HOT_SHARED uint64_t decode(block_key key, uint64_t word) {
    return (word - key) * DECODER;
}

HOT_SHARED heap_span span_of_extent(size_t extent) {
    return (extent + GRANULE - 1) & ~(heap_span)(GRANULE - 1);
}

HOT_INLINE heap_span span_for(size_t size) {
    return span_of_extent(size + HEADER_BYTES);
}

/* `flags` is a state, with or without FLAG_LEFT_BUSY. */
HOT_INLINE block_header make_header(size_t extent, uint32_t flags) {
    return (block_header)extent << EXTENT_SHIFT | flags;
}

HOT_SHARED size_t extent_of(block_header header) {
    return (size_t)(header >> EXTENT_SHIFT);
}

HOT_INLINE size_t requested_size(block_header header) {
    return extent_of(header) - HEADER_BYTES;
}

HOT_INLINE heap_span span_of(block_header header) {
    return span_of_extent(extent_of(header));
}

HOT_INLINE size_t slack_of(block_header header) {
    return span_of(header) - extent_of(header);
}

HOT_INLINE block_state state_of(block_header header) {
    return (block_state)(header & STATE_MASK);
}

HOT_INLINE uint32_t left_flag_of(block_header header) {
    return (uint32_t)header & FLAG_LEFT_BUSY;
}

HOT_INLINE uint64_t rotate_right(uint64_t word, unsigned bits) {
    return word >> bits | word << (64 - bits);
}

HOT_INLINE bool tag_holds(block_header header) {
    return rotate_right(header, LOW_TAG_BITS) >> FIELD_BITS == 0;
}

/* The extent if the tag holds and the block has this state; otherwise more than any extent. */
HOT_SHARED uint64_t extent_in_state(block_header header, block_state state) {
    return rotate_right((header & ~(block_header)FLAG_LEFT_BUSY) ^ state, EXTENT_SHIFT);
}

/* A place and the header that was read there, which is not yet verified. */
typedef struct block_view {
    heap_offset at;
    block_key key;
    block_header header;
} block_view;

HOT_INLINE block_view view_block(const picket_heap *heap, heap_offset block) {
    const block_key key = key_of(heap, block);
    return (block_view){block, key, decode(key, load64(heap, block))};
}

HOT_INLINE block_header read_header(const picket_heap *heap, heap_offset block) {
    return view_block(heap, block).header;
}

/* Whether the header has a true tag and this state, and ends within the heap. `block` must lie
 * below the top. */
HOT_INLINE bool header_is(const picket_heap *heap, heap_offset block, block_header header,
                          block_state state) {
    return extent_in_state(header, state) <= heap->top - block;
}

HOT_INLINE void write_header(picket_heap *heap, heap_offset block, size_t extent, uint32_t flags) {
    store64(heap, block, encode(key_of(heap, block), make_header(extent, flags)));
}

/* The block must have been verified. */
HOT_INLINE void write_left_flag(picket_heap *heap, block_view block, uint32_t left_flag) {
    const block_header others = block.header & ~(block_header)FLAG_LEFT_BUSY;
    store64(heap, block.at, encode(block.key, others | left_flag));
}

/* The canary lies in the block's last 16 bytes, which are handled as two words under masks, with
 * no branch on the slack. `half` is 0 or 8. */
HOT_INLINE uint64_t canary_mask(size_t slack, size_t half) {
    static const uint64_t ramp[4] = {0, 0, UINT64_MAX, UINT64_MAX};
    const unsigned char *first_half = (const unsigned char *)ramp + slack;
    OPAQUE(first_half);
    return *(const unaligned_u64 *)(first_half + half);
}

/* A live block whose header has been verified. */
typedef struct live_block {
    heap_offset at;
    block_key key;
    size_t extent;
} live_block;

HOT_INLINE live_block as_live(block_view block) {
    return (live_block){block.at, block.key, extent_of(block.header)};
}

HOT_INLINE bool canary_holds(const picket_heap *heap, live_block block) {
    const heap_span span = span_of_extent(block.extent);
    uint64_t changed = 0;
    for (size_t half = 0; half < GRANULE; half += sizeof block.key) {
        const uint64_t word = load64(heap, block.at + span - GRANULE + half);
        changed |= (word ^ block.key) & canary_mask(span - block.extent, half);
    }
    return changed == 0;
}

typedef enum block_contents { CONTENTS_NEW, CONTENTS_KEPT } block_contents;

/* Gives a block its canary and live header, and counts it. Of the old header it keeps only the left
 * flag. Returns the payload. */
HOT_INLINE void *make_live(picket_heap *heap, block_view block, size_t size,
                           block_contents contents) {
    const heap_span span = span_for(size);
    for (size_t half = 0; half < GRANULE; half += sizeof block.key) {
        const heap_offset at = block.at + span - GRANULE + half;
        const uint64_t mask = canary_mask(span - HEADER_BYTES - size, half);
        const uint64_t payload = contents == CONTENTS_KEPT ? load64(heap, at) & ~mask : 0;
        store64(heap, at, payload | (block.key & mask));
    }
    /* After the canary, since the smallest block's first half is its header. */
    const uint32_t flags = STATE_LIVE | left_flag_of(block.header);
    store64(heap, block.at, encode(block.key, make_header(size + HEADER_BYTES, flags)));
    heap->allocated += tally_of(size);
    return payload_of(heap, block.at);
}

HOT_INLINE uint32_t footer_for(const picket_heap *heap, heap_span span) {
    return (uint32_t)span ^ (uint32_t)(heap->setup.key >> 32);
}

HOT_INLINE bool footer_holds(const picket_heap *heap, heap_offset block, heap_span span) {
    return (span == GRANULE) |
           (load32(heap, block + span - FOOTER_BYTES) == footer_for(heap, span));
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
    return read_header(heap, block - span) == make_header(span, FLAG_LEFT_BUSY) ? span : 0;
}

#endif

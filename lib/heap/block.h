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
 *   | 63      tag      35 | 34            reach           3 | 2 state 1 | left is free |
 *
 * The tag is the magic number, 29 zeros. A block's extent is its header and the requested size;
 * rounded up to 16, that is its span. The reach is the extent plus 15, which needs only a mask.
 *
 * In memory the header is moved up one byte, multiplied by a constant and added to the key of its
 * place. So its first byte is the key's, which has its top bit set, and is the canary of a left
 * neighbour that has no slack. */
#ifndef PICKET_HEAP_BLOCK_H
#define PICKET_HEAP_BLOCK_H

#include "core/canary.h"
#include "heap/region.h"

typedef uint64_t block_header; /* decoded */
typedef uint64_t block_key;    /* masks a block's header and queue link, and is its canary */
typedef uint32_t block_flags;  /* a block_state, with or without LEFT_FREE */

enum {
    LEFT_FREE = 1,
    STATE_MASK = 6,
    REACH_SHIFT = 3,
    FIELD_BITS = 35,
    SHORT_REACH = 1024, /* a smaller one can be read before its header is decoded */
    LINK_BYTES = 8,     /* the queue link, or both list links */
    FOOTER_BYTES = 4,
};

/* Chosen so that any two valid headers for one place differ in three bytes or more. So a change
 * to one or two bytes always breaks the tag, and a single changed byte can be located. Their low
 * bits are a 1 after as many zeros as that allows, so they leave a short reach as it is. */
#define DECODER UINT64_C(0x9BD5EB8B3166E001)
#define ENCODER UINT64_C(0xDFBC6C0C12992001)
_Static_assert((DECODER * ENCODER) == 1, "words must decode");
_Static_assert(ENCODER % (SHORT_REACH << REACH_SHIFT) == 1, "a short reach must be legible");

/* The largest request whose span can be worked out without wrapping. */
#define MAX_REQUEST (PICKET_HEAP_MAX_REGION - 2 * GRANULE)

HOT_INLINE uint64_t rotate_right(uint64_t word, unsigned bits) {
    return word >> bits | word << (-bits & 63);
}

/* The secret factor is odd, and a place is 8 times an odd number. So the product is random but for
 * its lowest four bits, 1000. The rotation puts well-mixed bits in the first byte, and makes that 1
 * a byte's top bit. The fill sets each top bit, and has secret bits for the three zeros. */
enum { KEY_ROTATION = 28 };
#define KEY_GAP (UINT64_C(7) << (64 - KEY_ROTATION))

HOT_SHARED block_key key_of(const picket_heap *heap, heap_offset block) {
    return rotate_right(heap->setup.key * block, KEY_ROTATION) | heap->setup.key_fill;
}

HOT_SHARED uint64_t encode(uint64_t value) {
    return value * ENCODER;
}

HOT_SHARED uint64_t decode(uint64_t word) {
    return word * DECODER;
}

ALWAYS_INLINE size_t reach_of(size_t extent) {
    return extent + GRANULE - 1;
}

ALWAYS_INLINE size_t extent_of_reach(size_t reach) {
    return reach - reach_of(0);
}

ALWAYS_INLINE size_t reach_for(size_t size) {
    return reach_of(size + HEADER_BYTES);
}

ALWAYS_INLINE size_t size_of_reach(size_t reach) {
    return reach - reach_for(0);
}

ALWAYS_INLINE heap_span span_of_reach(size_t reach) {
    return reach & ~(heap_span)(GRANULE - 1);
}

HOT_INLINE heap_span span_of_extent(size_t extent) {
    return span_of_reach(reach_of(extent));
}

HOT_INLINE heap_span span_for(size_t size) {
    return span_of_extent(size + HEADER_BYTES);
}

HOT_INLINE block_header make_header(size_t extent, block_flags flags) {
    return ((block_header)reach_of(extent) << REACH_SHIFT) | flags;
}

HOT_INLINE uint64_t encode_fields(block_header header) {
    return BUILT_FOR_SIZE ? encode(header << 8) : header * (ENCODER << 8);
}

HOT_SHARED uint64_t encode_header(const picket_heap *heap, heap_offset block, size_t extent,
                                  block_flags flags) {
    return encode_fields(make_header(extent, flags)) + key_of(heap, block);
}

HOT_SHARED block_header decode_header(const picket_heap *heap, heap_offset block, uint64_t word) {
    return rotate_right(decode(word - key_of(heap, block)), 8);
}

HOT_SHARED block_header read_header(const picket_heap *heap, heap_offset block) {
    return decode_header(heap, block, load64(heap, block));
}

HOT_SHARED void write_header(picket_heap *heap, heap_offset block, size_t extent,
                             block_flags flags) {
    store64(heap, block, encode_header(heap, block, extent, flags));
}

/* Changes a header by a difference. Unlike a rewrite, that keeps any damage in sight. The caller
 * must know the field that it changes, or a carry would reach the next. */
HOT_SHARED void add_to_header(picket_heap *heap, heap_offset block, int32_t change) {
    store64(heap, block, load64(heap, block) + encode((uint64_t)(int64_t)(change * 256)));
}

/* Whether a header, less its key, decodes to these bits or some of them. It needs no rotation. */
HOT_INLINE bool decodes_within(uint64_t unkeyed, block_header bits) {
    return (decode(unkeyed) & ~(bits << 8)) == 0;
}

HOT_INLINE bool tag_holds(block_header header) {
    return header >> FIELD_BITS == 0;
}

HOT_INLINE size_t extent_of(block_header header) {
    return extent_of_reach((size_t)(header >> REACH_SHIFT));
}

HOT_INLINE block_state state_of(block_header header) {
    return (block_state)(header & STATE_MASK);
}

HOT_INLINE block_flags left_flag_of(block_header header) {
    return (block_flags)header & LEFT_FREE;
}

/* The extent of a block that has a true tag and this state, and ends within the heap; otherwise 0.
 * `block` must not lie past the top. */
HOT_SHARED size_t extent_if(const picket_heap *heap, heap_offset block, block_state state) {
    const block_header rest = (read_header(heap, block) & ~(block_header)LEFT_FREE) ^ state;
    /* A stray bit of the state or the tag makes this more than any extent. */
    const uint64_t reach = rotate_right(rest, REACH_SHIFT);
    const size_t extent = extent_of_reach((size_t)reach);
    return LIKELY(reach <= SIZE_MAX && extent <= heap->top - block) ? extent : 0;
}

HOT_INLINE uint32_t footer_for(const picket_heap *heap, heap_span span) {
    return (uint32_t)span ^ (uint32_t)(heap->setup.key >> 32);
}

/* The span that the free block before this header claims. Unverified. */
HOT_INLINE heap_span left_span_claimed(const picket_heap *heap, heap_offset block) {
    const uint32_t last_word = load32(heap, block - FOOTER_BYTES);
    return (last_word & 1) != 0 ? GRANULE : footer_for(heap, last_word);
}

HOT_INLINE bool footer_holds(const picket_heap *heap, heap_offset block, heap_span span) {
    return (span == GRANULE) |
           (load32(heap, block + span - FOOTER_BYTES) == footer_for(heap, span));
}

/* The span of the free block here, if its header and footer hold; otherwise 0. */
HOT_INLINE heap_span free_span_at(const picket_heap *heap, heap_offset block) {
    const heap_span span = extent_if(heap, block, STATE_FREE);
    return LIKELY(span != 0 && footer_holds(heap, block, span)) ? span : 0;
}

/* Finds and verifies the free block that ends at `block`. Returns its span, or 0 on damage. */
HOT_INLINE heap_span free_span_before(const picket_heap *heap, heap_offset block) {
    const heap_span span = left_span_claimed(heap, block);
    return LIKELY(span % GRANULE == 0 && span <= block - heap->setup.first &&
                  extent_if(heap, block - span, STATE_FREE) == span)
               ? span
               : 0;
}

#endif

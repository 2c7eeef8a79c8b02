/* The segregated free lists and their two-level bitmap.
 *
 * Each list is a ring through a head in the control block, so no link is ever null. A node is the
 * place of a pair of links: a head, or a free block's payload. */
#ifndef PICKET_HEAP_LISTS_H
#define PICKET_HEAP_LISTS_H

#include "heap/block.h"

typedef enum link_side { NEXT = 0, PREV = 4 } link_side;

enum {
    CLASS_STEP_BITS = 4, /* 16 size classes for each doubling */
    FIRST_FIT_MAX_LISTS = 3,
};

#define NO_LIST SIZE_MAX

HOT_SHARED size_t size_class(heap_span span) {
    const uint32_t granules = (uint32_t)span / GRANULE;
    const uint32_t doublings =
        (31 ^ (uint32_t)__builtin_clz(granules | 1U << CLASS_STEP_BITS)) - CLASS_STEP_BITS;
    return (doublings << CLASS_STEP_BITS) + (granules >> doublings);
}

HOT_INLINE list_index list_for(const picket_heap *heap, heap_span span) {
    const list_index list = size_class(span) >> heap->setup.coarseness;
    const list_index last = heap->setup.lists - 1U;
    return list < last ? list : last;
}

HOT_INLINE heap_offset head_of(const picket_heap *heap, list_index list) {
    return heap->setup.heads + list * LINK_BYTES;
}

HOT_INLINE heap_offset node_of(heap_offset block) {
    return block + HEADER_BYTES;
}

HOT_INLINE heap_offset block_of(heap_offset node) {
    return node - HEADER_BYTES;
}

HOT_INLINE bool is_head(const picket_heap *heap, heap_offset node) {
    return node < heap->setup.first;
}

/* The bitmap follows the queues. */
ALWAYS_INLINE raw_u32 *bitmap_word(const picket_heap *heap, size_t word) {
    const heap_offset last_queue = offsetof(picket_heap, queues) + heap->setup.queued_span;
    return (raw_u32 *)address_of(heap, last_queue + sizeof(held_queue)) + word;
}

/* Both ends of a link store the same word, which turns either node into the other. */
HOT_INLINE uint32_t across(const picket_heap *heap, heap_offset node, uint32_t word) {
    return (uint32_t)(heap->setup.key ^ node) ^ word;
}

/* Unverified. */
HOT_INLINE heap_offset read_link(const picket_heap *heap, heap_offset node, link_side side) {
    return across(heap, node, load32(heap, node + side));
}

ALWAYS_INLINE void connect(picket_heap *heap, heap_offset prev, heap_offset next) {
    const uint32_t word = across(heap, prev, (uint32_t)next);
    store32(heap, prev + NEXT, word);
    store32(heap, next + PREV, word);
}

/* Where a link with this word leads, if that is in bounds and links back; otherwise 0. Half a node
 * off, a damaged link would be read as its own way back. */
HOT_SHARED heap_offset follow_word(const picket_heap *heap, heap_offset node, link_side side,
                                   uint32_t word) {
    const heap_offset to = across(heap, node, word);
    return LIKELY(to < heap->top && to % LINK_BYTES == 0 &&
                  load32(heap, to + (side ^ PREV)) == word)
               ? to
               : 0;
}

/* One checked step along a list. Returns 0 on damage. */
ALWAYS_INLINE heap_offset follow(const picket_heap *heap, heap_offset node, link_side side) {
    return follow_word(heap, node, side, load32(heap, node + side));
}

/* The first list from `list` on that has blocks, or else some index past the last list. */
HOT_INLINE list_index first_filled_list(const picket_heap *heap, list_index list) {
    size_t word = list / BITMAP_WORD_BITS;
    uint32_t bits = *bitmap_word(heap, word) >> list % BITMAP_WORD_BITS;
    if (bits == 0) {
        const uint32_t later_words = (uint32_t)heap->bitmap_summary >> ++word;
        if (later_words == 0) {
            return NO_LIST;
        }
        word += (uint32_t)__builtin_ctz(later_words);
        /* A damaged summary may name a word that is empty. */
        bits = *bitmap_word(heap, word) | 1U << (BITMAP_WORD_BITS - 1);
        list = word * BITMAP_WORD_BITS;
    }
    return list + (uint32_t)__builtin_ctz(bits);
}

HOT_INLINE void mark_filled(picket_heap *heap, list_index list) {
    *bitmap_word(heap, list / BITMAP_WORD_BITS) |= 1U << list % BITMAP_WORD_BITS;
    heap->bitmap_summary |= (uint16_t)(1U << list / BITMAP_WORD_BITS);
}

HOT_INLINE void mark_empty_if(picket_heap *heap, list_index list, bool is_empty) {
    raw_u32 *const bits = bitmap_word(heap, list / BITMAP_WORD_BITS);
    *bits &= ~((uint32_t)is_empty << list % BITMAP_WORD_BITS);
    heap->bitmap_summary &= (uint16_t) ~((uint32_t)(*bits == 0) << list / BITMAP_WORD_BITS);
}

/* Takes a free block off its list. Returns false on damage. */
HOT_INLINE bool unlist_block(picket_heap *heap, heap_offset block, heap_span span) {
    const heap_offset node = node_of(block);
    const heap_offset prev = follow(heap, node, PREV);
    const heap_offset next = follow(heap, node, NEXT);
    if (UNLIKELY(prev == 0 || next == 0)) {
        return false;
    }
    connect(heap, prev, next);
    connect(heap, node, node); /* should the call meet damage, old links would look like more */
    count_out(&heap->count.free, span);
    /* Whether the list is empty now is hard to predict. If it is not, no bit of list 0 goes. */
    const bool is_empty = next == prev;
    const list_index list = (next - heap->setup.heads) / LINK_BYTES & (0 - (list_index)is_empty);
    if (UNLIKELY(list >= heap->setup.lists)) {
        return false;
    }
    mark_empty_if(heap, list, is_empty);
    return true;
}

/* Listing a block takes three steps, of which only the second can fail. The first counts the block,
 * marks its list as filled, and returns that list's head. */
HOT_INLINE heap_offset announce_block(picket_heap *heap, heap_span span) {
    const list_index list = list_for(heap, span);
    mark_filled(heap, list);
    count_in(&heap->count.free, span);
    return head_of(heap, list);
}

/* Announces a block, and returns the node that it belongs before, or 0 on damage. */
HOT_INLINE heap_offset find_gap(picket_heap *heap, heap_offset block, heap_span span) {
    heap_offset next = announce_block(heap, span);
    do {
        next = follow(heap, next, NEXT);
    } while (UNLIKELY(has_mode(heap, MODE_ADDRESS_ORDER)) && !is_head(heap, next) && next < block);
    return next;
}

/* Writes a free block's header, footer and links. Its left neighbour is busy, as it must be. */
HOT_INLINE void write_free_block(picket_heap *heap, heap_offset block, heap_span span,
                                 heap_offset prev, heap_offset next) {
    write_header(heap, block, span, STATE_FREE);
    /* In the smallest block, the second link then replaces this. */
    store32(heap, block + span - FOOTER_BYTES, footer_for(heap, span));
    connect(heap, prev, node_of(block));
    connect(heap, node_of(block), next);
}

HOT_INLINE void fill_gap(picket_heap *heap, heap_offset block, heap_span span, heap_offset next) {
    write_free_block(heap, block, span, read_link(heap, next, PREV), next);
}

#endif

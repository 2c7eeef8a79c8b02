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

#define NO_LIST UINT32_MAX

HOT_INLINE uint32_t size_class(heap_span span) {
    const uint32_t granules = span / GRANULE;
    const uint32_t doublings =
        31 - CLASS_STEP_BITS - (uint32_t)__builtin_clz(granules | 1U << CLASS_STEP_BITS);
    return (doublings << CLASS_STEP_BITS) + (granules >> doublings);
}

HOT_INLINE list_index list_for(const picket_heap *heap, heap_span span) {
    const list_index list = size_class(span) >> heap->setup.coarseness;
    const list_index last = heap->setup.lists - 1U;
    return list < last ? list : last;
}

HOT_INLINE heap_offset head_of(const picket_heap *heap, list_index list) {
    return heap->heads + list * LINK_BYTES;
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

/* The bitmap's words lie just before the heads, last word first. */
HOT_INLINE raw_u32 *bitmap_word(const picket_heap *heap, uint32_t word) {
    return (raw_u32 *)address_of(heap, heap->heads) - 1 - word;
}

HOT_INLINE uint32_t link_key(const picket_heap *heap, heap_offset node) {
    return ((uint32_t)heap->setup.key | 1) ^ node;
}

HOT_INLINE heap_offset read_link(const picket_heap *heap, heap_offset node, link_side side) {
    return load32(heap, node + side) ^ link_key(heap, node);
}

HOT_INLINE void write_link(picket_heap *heap, heap_offset node, link_side side, heap_offset to) {
    store32(heap, node + side, to ^ link_key(heap, node));
}

HOT_INLINE bool node_in_bounds(const picket_heap *heap, heap_offset node) {
    return node % LINK_BYTES == 0 && node < heap->top;
}

/* Whether `to` can be the neighbour of `node` on that side: in bounds, and linking back. */
HOT_INLINE bool link_holds(const picket_heap *heap, heap_offset node, link_side side,
                           heap_offset to) {
    return node_in_bounds(heap, to) && read_link(heap, to, side == NEXT ? PREV : NEXT) == node;
}

/* One checked step along a list. Returns 0 on damage. */
HOT_INLINE heap_offset next_node(const picket_heap *heap, heap_offset node) {
    const heap_offset next = read_link(heap, node, NEXT);
    return link_holds(heap, node, NEXT, next) ? next : 0;
}

HOT_INLINE void make_ring_of_one(picket_heap *heap, heap_offset node) {
    write_link(heap, node, NEXT, node);
    write_link(heap, node, PREV, node);
}

/* The first list from `list` on that has blocks, or NO_LIST. */
HOT_INLINE list_index first_filled_list(const picket_heap *heap, list_index list) {
    if (list >= heap->setup.lists) {
        return NO_LIST;
    }
    uint32_t word = list / BITMAP_WORD_BITS;
    uint32_t bits = *bitmap_word(heap, word) & UINT32_MAX << list % BITMAP_WORD_BITS;
    if (bits == 0) {
        const uint32_t later_words = heap->bitmap_summary & ~1U << word;
        if (later_words == 0) {
            return NO_LIST;
        }
        word = (uint32_t)__builtin_ctz(later_words);
        bits = *bitmap_word(heap, word);
    }
    return word * BITMAP_WORD_BITS + (uint32_t)__builtin_ctz(bits);
}

/* Takes a free block off its list. Returns false, with nothing changed, on damage. */
HOT_INLINE bool unlist_block(picket_heap *heap, heap_offset block, heap_span span) {
    const heap_offset node = node_of(block);
    const heap_offset next = read_link(heap, node, NEXT);
    const heap_offset prev = read_link(heap, node, PREV);
    if (UNLIKELY(!link_holds(heap, node, NEXT, next) || !link_holds(heap, node, PREV, prev))) {
        return false;
    }
    write_link(heap, prev, NEXT, next);
    write_link(heap, next, PREV, prev);
    /* If the caller meets damage later, links left behind here would look like more of it. */
    make_ring_of_one(heap, node);

    const list_index list = list_for(heap, span);
    const uint32_t word = list / BITMAP_WORD_BITS;
    const uint32_t emptied = (uint32_t)(next == prev) << list % BITMAP_WORD_BITS;
    const uint32_t bits = *bitmap_word(heap, word) & ~emptied;
    *bitmap_word(heap, word) = bits;
    heap->bitmap_summary &= (uint16_t) ~((uint32_t)(bits == 0) << word);
    heap->free -= tally_of(span);
    return true;
}

/* A verified gap in a list. Finding it is apart from filling it, since only finding can fail. */
typedef struct list_place {
    list_index list;
    heap_offset prev;
    heap_offset next; /* 0 on damage */
} list_place;

HOT_INLINE list_place find_place(const picket_heap *heap, heap_offset block, heap_span span) {
    list_place place;
    place.list = list_for(heap, span);
    place.prev = head_of(heap, place.list);
    place.next = next_node(heap, place.prev);
    if (UNLIKELY(has_mode(heap, MODE_ADDRESS_ORDER))) {
        while (!is_head(heap, place.next) && place.next < block) {
            place.prev = place.next;
            place.next = next_node(heap, place.prev);
        }
    }
    return place;
}

/* Writes a free block's header, footer and links. Its left neighbour is busy, as it must be. */
HOT_INLINE void list_block(picket_heap *heap, list_place place, heap_offset block, heap_span span) {
    const heap_offset node = node_of(block);
    write_header(heap, block, span, STATE_FREE | FLAG_LEFT_BUSY, 0);
    /* In the smallest block, the second link then replaces this. */
    store32(heap, block + span - FOOTER_BYTES, footer_for(heap, span));
    write_link(heap, node, NEXT, place.next);
    write_link(heap, node, PREV, place.prev);
    write_link(heap, place.prev, NEXT, node);
    write_link(heap, place.next, PREV, node);

    const uint32_t word = place.list / BITMAP_WORD_BITS;
    *bitmap_word(heap, word) |= 1U << place.list % BITMAP_WORD_BITS;
    heap->bitmap_summary |= (uint16_t)(1U << word);
    heap->free += tally_of(span);
}

#endif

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

HOT_INLINE size_t size_class(heap_span span) {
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
HOT_SHARED raw_u32 *bitmap_word(const picket_heap *heap, size_t word) {
    return (raw_u32 *)address_of(heap, heap->heads) - 1 - word;
}

HOT_INLINE uint32_t link_key(const picket_heap *heap, heap_offset node) {
    return (uint32_t)(heap->setup.key ^ node);
}

HOT_INLINE heap_offset read_link(const picket_heap *heap, heap_offset node, link_side side) {
    return load32(heap, node + side) ^ link_key(heap, node);
}

HOT_INLINE void write_link(picket_heap *heap, heap_offset node, link_side side, heap_offset to) {
    store32(heap, node + side, (uint32_t)to ^ link_key(heap, node));
}

/* Whether `to` can be the neighbour of `node` on that side: in bounds, and linking back. Half a
 * node off, a damaged link would be read as its own way back. */
HOT_INLINE bool link_holds(const picket_heap *heap, heap_offset node, link_side side,
                           heap_offset to) {
    return to < heap->top && to % LINK_BYTES == 0 &&
           read_link(heap, to, side == NEXT ? PREV : NEXT) == node;
}

/* One checked step along a list. Returns 0 on damage. */
HOT_INLINE heap_offset next_node(const picket_heap *heap, heap_offset node) {
    const heap_offset next = read_link(heap, node, NEXT);
    return LIKELY(link_holds(heap, node, NEXT, next)) ? next : 0;
}

HOT_INLINE void make_ring_of_one(picket_heap *heap, heap_offset node) {
    write_link(heap, node, NEXT, node);
    write_link(heap, node, PREV, node);
}

/* The first list from `list` on that has blocks, or NO_LIST. */
HOT_INLINE list_index first_filled_list(const picket_heap *heap, list_index list) {
    size_t word = list / BITMAP_WORD_BITS;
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

/* Two nodes that a free block lies between, or is about to. */
typedef struct list_gap {
    heap_offset prev;
    heap_offset next; /* 0 on damage */
} list_gap;

HOT_INLINE list_gap gap_around(const picket_heap *heap, heap_offset block) {
    const heap_offset node = node_of(block);
    const heap_offset prev = read_link(heap, node, PREV);
    return (list_gap){prev, LIKELY(link_holds(heap, node, PREV, prev)) ? next_node(heap, node) : 0};
}

/* Takes a free block off its list. Returns false on damage. */
HOT_INLINE bool unlist_block(picket_heap *heap, heap_offset block, heap_span span) {
    const list_gap gap = gap_around(heap, block);
    const heap_offset prev = gap.prev;
    const heap_offset next = gap.next;
    if (UNLIKELY(next == 0)) {
        return false;
    }
    write_link(heap, prev, NEXT, next);
    write_link(heap, next, PREV, prev);
    heap->free -= tally_of(span);
    if (next == prev) {
        const list_index list = (next - heap->heads) / LINK_BYTES;
        if (UNLIKELY(list >= heap->setup.lists)) {
            return false;
        }
        const size_t word = list / BITMAP_WORD_BITS;
        const uint32_t bits = *bitmap_word(heap, word) & ~(1U << list % BITMAP_WORD_BITS);
        *bitmap_word(heap, word) = bits;
        heap->bitmap_summary &= (uint16_t) ~((uint32_t)(bits == 0) << word);
    }
    return true;
}

/* Finding a gap is apart from filling it, since only finding can fail. */
HOT_INLINE list_gap find_gap(const picket_heap *heap, list_index list, heap_offset block) {
    list_gap gap = {head_of(heap, list), next_node(heap, head_of(heap, list))};
    if (UNLIKELY(has_mode(heap, MODE_ADDRESS_ORDER))) {
        while (!is_head(heap, gap.next) && gap.next < block) {
            gap = (list_gap){gap.next, next_node(heap, gap.next)};
        }
    }
    return gap;
}

/* Writes a free block's header, footer and links. Its left neighbour is busy, as it must be. */
HOT_INLINE void fill_gap(picket_heap *heap, list_gap gap, heap_offset block, heap_span span) {
    const heap_offset node = node_of(block);
    write_header(heap, block, span, STATE_FREE | FLAG_LEFT_BUSY);
    /* In the smallest block, the second link then replaces this. */
    store32(heap, block + span - FOOTER_BYTES, footer_for(heap, span));
    write_link(heap, node, NEXT, gap.next);
    write_link(heap, node, PREV, gap.prev);
    write_link(heap, gap.prev, NEXT, node);
    write_link(heap, gap.next, PREV, node);
}

HOT_INLINE void list_block(picket_heap *heap, list_index list, list_gap gap, heap_offset block,
                           heap_span span) {
    fill_gap(heap, gap, block, span);
    const size_t word = list / BITMAP_WORD_BITS;
    *bitmap_word(heap, word) |= 1U << list % BITMAP_WORD_BITS;
    heap->bitmap_summary |= (uint16_t)(1U << word);
    heap->free += tally_of(span);
}

#endif

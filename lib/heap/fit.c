#include "heap/fit.h"

enum {
    MIN_BATCH_BLOCKS = 3,
    /* Or a small heap would waste too much on batches. */
    MIN_BATCHING_TOP = 8 * MIN_BATCH_BYTES,
    TOP_BYTES_PER_BATCH_BYTE = 64,
};

HOT_INLINE heap_offset find_tail(const picket_heap *heap) {
    const block_header sentinel = read_header(heap, heap->top);
    if (LIKELY(sentinel == make_header(0, STATE_RETIRED))) {
        return heap->top;
    }
    const heap_span span = sentinel == make_header(0, STATE_RETIRED | LEFT_FREE)
                               ? free_span_before(heap, heap->top)
                               : 0;
    return span != 0 ? heap->top - span : FOUND_DAMAGE;
}

heap_offset picket_fit_tail(const picket_heap *heap) {
    return find_tail(heap);
}

/* The first block of a list with `span` bytes. A quick search tries only the first. */
HOT_INLINE heap_offset first_fit(const picket_heap *heap, list_index list, heap_span span,
                                 relief after) {
    heap_offset node = head_of(heap, list);
    do {
        node = follow(heap, node, NEXT);
        if (is_head(heap, node)) {
            return node == 0 ? FOUND_DAMAGE : FOUND_NOTHING;
        }
        /* A damaged header may fit: taking the block will find that out. */
        if (extent_if(heap, block_of(node), STATE_FREE) - 1 >= span - 1) {
            return block_of(node);
        }
    } while (after != RELIEF_NONE || heap->setup.lists <= FIRST_FIT_MAX_LISTS);
    return FOUND_NOTHING;
}

HOT_INLINE heap_offset find_room(picket_heap *heap, heap_span span, relief after) {
    note_peak(heap);
    if (UNLIKELY(quarantine_is_swollen(heap)) && !picket_quarantine_shed(heap, span)) {
        return FOUND_DAMAGE;
    }
    /* Only the request's own list can have blocks that are too small, so this goes round twice
     * at most. */
    for (list_index list = list_for(heap, span); list < heap->setup.lists; list++) {
        list = first_filled_list(heap, list);
        if (list >= heap->setup.lists) {
            break;
        }
        const heap_offset block = first_fit(heap, list, span, after);
        if (LIKELY(block != FOUND_NOTHING)) {
            return block;
        }
    }
    const heap_offset limit = top_limit(heap);
    const heap_offset tail = find_tail(heap);
    return tail == FOUND_DAMAGE || span <= limit - tail ? tail : FOUND_NOTHING;
}

heap_offset picket_fit_find(picket_heap *heap, heap_span span, relief after) {
    return find_room(heap, span, after);
}

HOT_INLINE uint32_t lesser(uint32_t one, uint32_t other) {
    return one < other ? one : other;
}

/* One search and one split serve a batch of small requests. The last block goes to the caller,
 * since it can still grow in place, and the others wait in their queue. */
static NOINLINE heap_offset alloc_batch(picket_heap *heap, heap_offset at, size_t size) {
    const heap_span span = span_for(size);
    const uint32_t whole = (uint32_t)extent_of(read_header(heap, at));
    const uint32_t most =
        clamp(heap->top / TOP_BYTES_PER_BATCH_BYTE, MIN_BATCH_BYTES, MAX_BATCH_BYTES);
    const heap_span batch = lesser(lesser(whole, most), heap->setup.window) / (uint32_t)span * span;
    if (batch < MIN_BATCH_BLOCKS * span) {
        return picket_pool_alloc_at(heap, at, size);
    }
    if (UNLIKELY(!picket_pool_take(heap, at, batch))) {
        return FOUND_DAMAGE;
    }
    const heap_offset last = at + batch - span;
    stock_queue(heap, at, last, span);
    make_block(heap, last, size, 0);
    return last;
}

heap_offset picket_fit_alloc(picket_heap *heap, size_t size, relief after) {
    const heap_span span = span_for(size);
    const heap_offset at = find_room(heap, span, after);
    if (UNLIKELY(at <= FOUND_DAMAGE)) {
        return at;
    }
    if (BUILT_FOR_SIZE || at != heap->top) {
        const bool batches = !BUILT_FOR_SIZE && span <= heap->setup.queued_span &&
                             has_mode(heap, MODE_BATCHES) && heap->top >= MIN_BATCHING_TOP;
        return batches ? alloc_batch(heap, at, size) : picket_pool_alloc_at(heap, at, size);
    }
    block_site site;
    locate(heap, &site, at, reach_for(size));
    alloc_at_top(heap, &site);
    return at;
}

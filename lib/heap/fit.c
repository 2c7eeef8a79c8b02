#include "heap/fit.h"

#include "heap/quarantine.h"

HOT_INLINE heap_offset find_tail(const picket_heap *heap) {
    const block_header sentinel = read_header(heap, heap->top);
    if (LIKELY(sentinel == (STATE_RETIRED | FLAG_LEFT_BUSY))) {
        return heap->top;
    }
    const heap_span span = sentinel == STATE_RETIRED ? free_span_before(heap, heap->top) : 0;
    return span != 0 ? heap->top - span : FOUND_DAMAGE;
}

heap_offset picket_fit_tail(const picket_heap *heap) {
    return find_tail(heap);
}

/* The first block of a list with `span` bytes. A quick search tries only the first. */
HOT_INLINE heap_offset first_fit(const picket_heap *heap, list_index list, heap_span span,
                                 search_depth depth) {
    heap_offset node = head_of(heap, list);
    do {
        node = next_node(heap, node);
        if (is_head(heap, node)) {
            return node == 0 ? FOUND_DAMAGE : FOUND_NOTHING;
        }
        /* A damaged header may fit: taking the block will find that out. */
        if (read_header(heap, block_of(node)) >= make_header(span, 0)) {
            return block_of(node);
        }
    } while (depth == SEARCH_THOROUGH || heap->setup.lists <= FIRST_FIT_MAX_LISTS);
    return FOUND_NOTHING;
}

HOT_INLINE heap_offset find_room(const picket_heap *heap, heap_span span, search_depth depth) {
    /* Only the request's own list can have blocks that are too small, so this goes round twice
     * at most. */
    for (list_index list = list_for(heap, span); list < heap->setup.lists; list++) {
        list = first_filled_list(heap, list);
        if (list == NO_LIST) {
            break;
        }
        const heap_offset block = first_fit(heap, list, span, depth);
        if (LIKELY(block != FOUND_NOTHING)) {
            return block;
        }
    }
    const heap_offset tail = find_tail(heap);
    return tail == FOUND_DAMAGE || span <= top_limit(heap) - tail ? tail : FOUND_NOTHING;
}

heap_offset picket_fit_find(const picket_heap *heap, heap_span span, search_depth depth) {
    return find_room(heap, span, depth);
}

heap_offset picket_fit_alloc(picket_heap *heap, size_t size, search_depth depth) {
    const heap_span span = span_for(size);
    if (UNLIKELY(quarantine_is_swollen(heap)) && !picket_quarantine_shed(heap, span)) {
        return FOUND_DAMAGE;
    }
    const heap_offset at = find_room(heap, span, depth);
    if (BUILT_FOR_SIZE || at != heap->top) {
        return at > FOUND_DAMAGE ? picket_pool_alloc_at(heap, at, size) : at;
    }
    /* The search has verified the sentinel. */
    const block_view sentinel = view_block(heap, at);
    move_top(heap, at + span);
    make_live(heap, sentinel, size, CONTENTS_NEW);
    return at;
}

#include "heap/pool.h"

#include "heap/lists.h"

void picket_pool_reset(picket_heap *heap) {
    picket_wipe(heap->queues, heap->heads - sizeof *heap);
    for (list_index list = 0; list < heap->setup.lists; list++) {
        make_ring_of_one(heap, head_of(heap, list));
    }
    heap->bitmap_summary = 0;
    heap->free = 0;
    heap->held = 0;
}

heap_offset picket_pool_tail(const picket_heap *heap) {
    const block_header sentinel = load64(heap, heap->top);
    if (UNLIKELY(!tag_holds(heap, heap->top, sentinel))) {
        return FOUND_DAMAGE;
    }
    if (left_flag_of(sentinel) != 0) {
        return heap->top;
    }
    const heap_span span = free_span_before(heap, heap->top);
    return span != 0 ? heap->top - span : FOUND_DAMAGE;
}

/* Clears a header and its links once they are inside another block. Stale ones would verify. */
HOT_INLINE void scrub_start(picket_heap *heap, heap_offset block) {
    store64(heap, block, 0);
    store64(heap, block + HEADER_BYTES, 0);
}

HOT_INLINE void scrub_footer(picket_heap *heap, heap_offset block_end) {
    store32(heap, block_end - FOOTER_BYTES, 0);
}

/* Whether a free block is still wiped as far as `reach`, apart from its links and footer. */
HOT_INLINE bool still_wiped(const picket_heap *heap, heap_offset block, heap_span span,
                            heap_span reach) {
    if (has_mode(heap, MODE_NO_WIPE) || span == GRANULE) {
        return true;
    }
    const uint32_t end = reach < span ? reach : span - FOOTER_BYTES;
    return range_is_wiped(heap, block + GRANULE, end - GRANULE);
}

static bool move_top(picket_heap *heap, heap_offset top) {
    if (UNLIKELY(!tag_holds(heap, heap->top, load64(heap, heap->top)))) {
        return false;
    }
    store64(heap, heap->top, 0);
    write_header(heap, top, 0, STATE_RETIRED | FLAG_LEFT_BUSY, 0);
    heap->top = top;
    return true;
}

HOT_INLINE bool take(picket_heap *heap, heap_offset block, heap_span span) {
    if (block == heap->top) {
        return move_top(heap, block + span);
    }
    const block_header header = load64(heap, block);
    const heap_span whole = span_of(header);
    /* The remainder's header and links will cover one more granule. */
    if (UNLIKELY(!header_is(heap, block, header, STATE_FREE) || !footer_holds(heap, block, whole) ||
                 !still_wiped(heap, block, whole, span + GRANULE) ||
                 !unlist_block(heap, block, whole))) {
        return false;
    }
    if (span < whole) {
        const list_place place = find_place(heap, block + span, whole - span);
        if (UNLIKELY(place.next == 0)) {
            return false;
        }
        list_block(heap, place, block + span, whole - span);
    } else {
        const heap_offset right = block + whole;
        const block_header right_header = load64(heap, right);
        if (UNLIKELY(!tag_holds(heap, right, right_header) ||
                     (span > whole && (right != heap->top || !move_top(heap, block + span))))) {
            return false;
        }
        if (span == whole) {
            write_left_flag(heap, right, right_header, FLAG_LEFT_BUSY);
        }
        scrub_footer(heap, right);
    }
    scrub_start(heap, block);
    return true;
}

bool picket_pool_take(picket_heap *heap, heap_offset block, heap_span span) {
    return take(heap, block, span);
}

bool picket_pool_take_after(picket_heap *heap, heap_offset block, heap_span lead, heap_span span) {
    if (!picket_pool_take(heap, block, lead + span)) {
        return false;
    }
    write_header(heap, block + lead, span, STATE_RETIRED | FLAG_LEFT_BUSY, 0);
    if (lead == 0) {
        return true;
    }
    write_header(heap, block, lead, STATE_RETIRED | FLAG_LEFT_BUSY, 0);
    return picket_pool_release(heap, block, lead, FLAG_LEFT_BUSY, NEEDS_WIPING);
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
        if (span_of(load64(heap, block_of(node))) >= span) {
            return block_of(node);
        }
    } while (depth == SEARCH_THOROUGH || heap->setup.lists <= FIRST_FIT_MAX_LISTS);
    return FOUND_NOTHING;
}

HOT_INLINE heap_offset find_room(const picket_heap *heap, heap_span span, search_depth depth) {
    /* Only the request's own list can have blocks that are too small, so this goes round twice
     * at most. */
    list_index list = first_filled_list(heap, list_for(heap, span));
    for (; list != NO_LIST; list = first_filled_list(heap, list + 1)) {
        const heap_offset block = first_fit(heap, list, span, depth);
        if (block != FOUND_NOTHING) {
            return block;
        }
    }
    const heap_offset tail = picket_pool_tail(heap);
    return tail == FOUND_DAMAGE || span <= top_limit(heap) - tail ? tail : FOUND_NOTHING;
}

heap_offset picket_pool_find(const picket_heap *heap, heap_span span, search_depth depth) {
    return find_room(heap, span, depth);
}

heap_offset picket_pool_claim(picket_heap *heap, heap_span span, search_depth depth) {
    const heap_offset block = find_room(heap, span, depth);
    return block <= FOUND_DAMAGE || take(heap, block, span) ? block : FOUND_DAMAGE;
}

bool picket_pool_release(picket_heap *heap, heap_offset block, heap_span span, uint32_t left_flag,
                         release_contents contents) {
    const heap_offset right = block + span;
    const block_header right_header = load64(heap, right);
    if (UNLIKELY(!tag_holds(heap, right, right_header))) {
        return false;
    }
    heap_span right_span = 0;
    if (state_of(right_header) == STATE_FREE) {
        right_span = span_of(right_header);
        if (UNLIKELY(right_span - 1 >= heap->top - right ||
                     !footer_holds(heap, right, right_span) ||
                     !unlist_block(heap, right, right_span))) {
            return false;
        }
    }
    heap_span left_span = 0;
    if (left_flag == 0) {
        left_span = free_span_before(heap, block);
        if (UNLIKELY(left_span == 0 || !unlist_block(heap, block - left_span, left_span))) {
            return false;
        }
    }
    const heap_offset merged = block - left_span;
    const heap_span merged_span = left_span + span + right_span;
    const list_place place = find_place(heap, merged, merged_span);
    if (UNLIKELY(place.next == 0)) {
        return false;
    }

    /* All is verified, and nothing below can fail. */
    if (contents == NEEDS_WIPING && !has_mode(heap, MODE_NO_WIPE)) {
        wipe_range(heap, block, span);
    }
    if (left_span != 0) {
        scrub_footer(heap, block);
        scrub_start(heap, block);
    }
    if (right_span != 0) {
        scrub_start(heap, right);
    } else {
        write_left_flag(heap, right, right_header, 0);
    }
    list_block(heap, place, merged, merged_span);
    return true;
}

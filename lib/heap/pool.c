#include "heap/pool.h"

#include "heap/lists.h"

void picket_pool_reset(picket_heap *heap) {
    picket_wipe(heap->queues, heap->heads - offsetof(picket_heap, queues));
    for (list_index list = 0; list < heap->setup.lists; list++) {
        make_ring_of_one(heap, head_of(heap, list));
    }
    heap->bitmap_summary = 0;
    heap->free = 0;
    heap->held = 0;
    heap->latest = 0;
}

/* After damage: the links that an unlisted block still has would look like more of it. */
static COLD bool abandon(picket_heap *heap, heap_offset block, heap_span span) {
    if (span != 0) {
        make_ring_of_one(heap, node_of(block));
    }
    return false;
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
    if (reach < span) {
        return granules_are_wiped(heap, block + GRANULE, reach - GRANULE);
    }
    const heap_offset last = block + span - GRANULE;
    return (load64(heap, last) | load32(heap, last + sizeof(uint64_t))) == 0 &&
           granules_are_wiped(heap, block + GRANULE, span - (heap_span)2 * GRANULE);
}

/* Spans with the same leading bits have the same size class. */
HOT_INLINE bool remainder_keeps_class(heap_span whole, heap_span span) {
    return (whole ^ (whole - span)) <= whole >> (CLASS_STEP_BITS + 1);
}

/* Lists what is left of a free block once its first `span` bytes are taken. */
HOT_INLINE bool split(picket_heap *heap, heap_offset block, heap_span whole, heap_span span) {
    if (!BUILT_FOR_SIZE && remainder_keeps_class(whole, span)) {
        const list_gap gap = gap_around(heap, block);
        if (LIKELY(gap.next != 0)) {
            fill_gap(heap, gap, block + span, whole - span);
            heap->free -= span;
        }
        return gap.next != 0;
    }
    if (UNLIKELY(!unlist_block(heap, block, whole))) {
        return false;
    }
    const list_index list = list_for(heap, whole - span);
    const list_gap gap = find_gap(heap, list, block + span);
    if (UNLIKELY(gap.next == 0)) {
        return abandon(heap, block, whole);
    }
    list_block(heap, list, gap, block + span, whole - span);
    return true;
}

/* Takes all of a free block, and what it lacks of `span` from the untouched end. */
HOT_INLINE bool take_whole(picket_heap *heap, heap_offset block, heap_span whole, heap_span span) {
    const block_view right = view_block(heap, block + whole);
    if (UNLIKELY(!tag_holds(right.header) || (span > whole && right.at != heap->top) ||
                 !unlist_block(heap, block, whole))) {
        return false;
    }
    if (span == whole) {
        write_left_flag(heap, right, FLAG_LEFT_BUSY);
    } else {
        move_top(heap, block + span);
    }
    scrub_footer(heap, right.at);
    return true;
}

HOT_INLINE bool take(picket_heap *heap, block_view block, heap_span span) {
    if (block.at == heap->top && tag_holds(block.header)) {
        move_top(heap, block.at + span);
        return true;
    }
    const heap_span whole = span_of(block.header);
    /* The remainder's header and links will cover one more granule. */
    if (UNLIKELY(!header_is(heap, block.at, block.header, STATE_FREE) ||
                 !footer_holds(heap, block.at, whole) ||
                 !still_wiped(heap, block.at, whole, span + GRANULE) ||
                 !(span < whole ? split(heap, block.at, whole, span)
                                : take_whole(heap, block.at, whole, span)))) {
        return false;
    }
    scrub_start(heap, block.at);
    return true;
}

bool picket_pool_take(picket_heap *heap, heap_offset block, heap_span span) {
    return take(heap, view_block(heap, block), span);
}

heap_offset picket_pool_alloc_at(picket_heap *heap, heap_offset at, size_t size) {
    const block_view block = view_block(heap, at);
    if (UNLIKELY(!take(heap, block, span_for(size)))) {
        return FOUND_DAMAGE;
    }
    make_live(heap, block, size, CONTENTS_NEW);
    return at;
}

bool picket_pool_take_after(picket_heap *heap, heap_offset block, heap_span lead, heap_span span) {
    if (!picket_pool_take(heap, block, lead + span)) {
        return false;
    }
    write_header(heap, block + lead, span, STATE_RETIRED | FLAG_LEFT_BUSY);
    if (lead == 0) {
        return true;
    }
    write_header(heap, block, lead, STATE_RETIRED | FLAG_LEFT_BUSY);
    return picket_pool_release(heap, block, lead, FLAG_LEFT_BUSY, NEEDS_WIPING);
}

bool picket_pool_release(picket_heap *heap, heap_offset block, heap_span span, uint32_t left_flag,
                         release_contents contents) {
    const block_view right = view_block(heap, block + span);
    if (UNLIKELY(!tag_holds(right.header))) {
        return false;
    }
    heap_span right_span = 0;
    if (state_of(right.header) == STATE_FREE) {
        right_span = span_of(right.header);
        if (UNLIKELY(right_span - 1 >= heap->top - right.at ||
                     !footer_holds(heap, right.at, right_span) ||
                     !unlist_block(heap, right.at, right_span))) {
            return false;
        }
    }
    heap_span left_span = 0;
    if (left_flag == 0) {
        left_span = free_span_before(heap, block);
        if (UNLIKELY(left_span == 0 || !unlist_block(heap, block - left_span, left_span))) {
            return abandon(heap, right.at, right_span);
        }
    }
    const heap_offset merged = block - left_span;
    const heap_span merged_span = left_span + span + right_span;
    const list_index list = list_for(heap, merged_span);
    const list_gap gap = find_gap(heap, list, merged);
    if (UNLIKELY(gap.next == 0)) {
        abandon(heap, merged, left_span);
        return abandon(heap, right.at, right_span);
    }

    /* All is verified, and nothing below can fail. */
    store64(heap, right.at - LINK_BYTES, 0); /* a held block's link */
    if (contents == NEEDS_WIPING && !has_mode(heap, MODE_NO_WIPE)) {
        wipe_granules(heap, block, span);
    }
    if (left_span != 0) {
        scrub_footer(heap, block);
        scrub_start(heap, block);
    }
    if (right_span != 0) {
        scrub_start(heap, right.at);
    } else {
        write_left_flag(heap, right, 0);
    }
    list_block(heap, list, gap, merged, merged_span);
    return true;
}

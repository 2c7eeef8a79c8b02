#include "heap/pool.h"

#include "heap/lists.h"
#include "heap/slack.h"

void picket_pool_reset(picket_heap *heap) {
    picket_wipe(&heap->count.held, heap->setup.heads - offsetof(picket_heap, count.held));
    heap->count.held.blocks = live_blocks(heap);
    for (heap_offset head = heap->setup.heads; head != heap->setup.first; head += LINK_BYTES) {
        connect(heap, head, head);
    }
}

HOT_INLINE void scrub_footer(picket_heap *heap, heap_offset block_end) {
    store32(heap, block_end - FOOTER_BYTES, 0);
}

/* Whether a free block is still wiped as far as `limit`, apart from its links and footer. */
HOT_INLINE bool still_wiped(const picket_heap *heap, heap_offset block, heap_span span,
                            heap_span limit) {
    if (span <= GRANULE) {
        return true;
    }
    const heap_offset start = block + GRANULE;
    const size_t length = (limit < span ? limit : span - FOOTER_BYTES) - GRANULE;
    if (!is_inline_length(heap, length)) {
        return range_is_wiped(heap, start, length);
    }
    /* Vectors need the aligned middle, which leaves up to a word at each end. */
    const heap_offset last = start + length - sizeof(uint64_t);
    return has_mode(heap, MODE_NO_WIPE) ||
           ((load64(heap, start) | load32(heap, last) | load32(heap, last + 4)) == 0 &&
            granules_are_wiped(heap, start + sizeof(uint64_t), (length - 8) / GRANULE * GRANULE));
}

/* Lists what is left of a free block once its start is taken. */
HOT_INLINE bool list_remainder(picket_heap *heap, heap_offset block, heap_span span) {
    const heap_offset next = find_gap(heap, block, span);
    if (LIKELY(next != 0)) {
        fill_gap(heap, block, span, next);
    }
    return next != 0;
}

/* Takes all of an unlisted block, if any, and what it lacks of `span` from the untouched end. */
HOT_INLINE bool take_whole(picket_heap *heap, heap_offset block, heap_span whole, heap_span span) {
    const heap_offset right = block + whole;
    const block_header header = read_header(heap, right);
    if (UNLIKELY(!tag_holds(header) ||
                 (span > whole ? right != heap->top : left_flag_of(header) == 0))) {
        return false;
    }
    if (whole != 0) {
        scrub_footer(heap, right);
    }
    if (span == whole) {
        add_to_header(heap, right, -LEFT_FREE);
    } else {
        store64(heap, right, 0);
        place_sentinel(heap, block + span);
    }
    return true;
}

/* `whole` is the free block's span, or 0 at the sentinel. */
HOT_INLINE bool cut(picket_heap *heap, heap_offset block, heap_span whole, heap_span span) {
    if (whole != 0 && UNLIKELY(!unlist_block(heap, block, whole))) {
        return false;
    }
    return span < whole ? list_remainder(heap, block + span, whole - span)
                        : take_whole(heap, block, whole, span);
}

HOT_INLINE bool take(picket_heap *heap, heap_offset block, heap_span span) {
    const heap_span whole = free_span_at(heap, block);
    /* The remainder's header and links will cover one more granule. */
    if (UNLIKELY(!still_wiped(heap, block, whole, span + GRANULE) ||
                 !cut(heap, block, whole, span))) {
        return false;
    }
    scrub_start(heap, block);
    return true;
}

bool picket_pool_take(picket_heap *heap, heap_offset block, heap_span span) {
    return take(heap, block, span);
}

heap_offset picket_pool_alloc_at(picket_heap *heap, heap_offset block, size_t size) {
    if (UNLIKELY(!take(heap, block, span_for(size)))) {
        return FOUND_DAMAGE;
    }
    make_block(heap, block, size, 0);
    return block;
}

bool picket_pool_take_after(picket_heap *heap, heap_offset block, heap_span lead, heap_span span) {
    if (!picket_pool_take(heap, block, lead + span)) {
        return false;
    }
    write_header(heap, block, lead, STATE_RETIRED);
    write_header(heap, block + lead, span, STATE_RETIRED);
    return lead == 0 || picket_pool_release(heap, block, lead, 0, NEEDS_WIPING);
}

bool picket_pool_release(picket_heap *heap, heap_offset block, heap_span span,
                         block_flags left_flag, release_contents contents) {
    const heap_offset right = block + span;
    const block_header right_header = read_header(heap, right);
    if (UNLIKELY(!tag_holds(right_header) || left_flag_of(right_header) != 0)) {
        return false;
    }
    heap_span right_span = 0;
    if (state_of(right_header) == STATE_FREE) {
        right_span = free_span_at(heap, right);
        if (UNLIKELY(right_span == 0 || !unlist_block(heap, right, right_span))) {
            return false;
        }
    }
    heap_span left_span = 0;
    if (left_flag != 0) {
        left_span = free_span_before(heap, block);
        if (UNLIKELY(left_span == 0 || !unlist_block(heap, block - left_span, left_span))) {
            return false;
        }
    }
    const heap_span merged_span = left_span + span + right_span;
    const heap_offset next = find_gap(heap, block - left_span, merged_span);
    if (UNLIKELY(next == 0)) {
        return false;
    }

    /* All is verified, and nothing below can fail. */
    store64(heap, block, 0);
    store64(heap, right - LINK_BYTES, 0);
    if (contents == NEEDS_WIPING) {
        wipe_granules(heap, block + HEADER_BYTES, span - GRANULE);
    }
    if (left_span != 0) {
        scrub_footer(heap, block);
    }
    if (right_span != 0) {
        scrub_start(heap, right);
    } else {
        add_to_header(heap, right, LEFT_FREE);
    }
    fill_gap(heap, block - left_span, merged_span, next);
    return true;
}

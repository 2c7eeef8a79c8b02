/* Resizing: in place, else by moving, else after relief, else by sliding down. */
#include "heap/live.h"

/* Ends a live block's old extent and starts its new one, which overlaps it. The pool has already
 * given or taken the difference. */
HOT_INLINE heap_offset reshape(picket_heap *heap, block_view old, block_view reshaped,
                               size_t size) {
    const heap_offset block = reshaped.at;
    const size_t old_size = requested_size(old.header);
    const size_t kept = size < old_size ? size : old_size;
    const heap_offset old_end = old.at + span_of(old.header);
    if (size > old_size) {
        /* The old canary becomes payload, where it would give its pattern away. */
        for (size_t half = 0; half < GRANULE; half += sizeof(uint64_t)) {
            const heap_offset at = old_end - GRANULE + half;
            store64(heap, at, load64(heap, at) & ~canary_mask(slack_of(old.header), half));
        }
    }
    if (block != old.at) {
        store64(heap, old.at, 0);
        if (IS_WATCHED(heap)) {
            picket_watch_allow(payload_of(heap, block), old.at - block);
        }
        picket_copy(payload_of(heap, block), payload_of(heap, old.at), kept);
    }
    heap->freed += tally_of(old_size);
    make_live(heap, reshaped, size, CONTENTS_KEPT);
    if (IS_WATCHED(heap)) {
        const heap_offset end = block + span_for(size);
        picket_watch_resize(heap, payload_of(heap, old.at), payload_of(heap, block), kept, size,
                            address_of(heap, end > old_end ? end : old_end));
    }
    return block;
}

HOT_INLINE heap_offset try_in_place(picket_heap *heap, block_view old, size_t size) {
    const heap_span old_span = span_of(old.header);
    const heap_span span = span_for(size);
    const heap_offset right = old.at + old_span;
    if (span > old_span) {
        if (room_at(heap, right) < span - old_span) {
            return FOUND_NOTHING;
        }
        if (!picket_pool_take(heap, right, span - old_span)) {
            return FOUND_DAMAGE;
        }
    } else if (span < old_span && !picket_pool_release(heap, old.at + span, old_span - span,
                                                       FLAG_LEFT_BUSY, NEEDS_WIPING)) {
        return FOUND_DAMAGE;
    }
    return reshape(heap, old, old, size);
}

/* Only a growing block ever moves. */
static heap_offset try_moving(picket_heap *heap, block_view old, size_t size, search_depth depth) {
    const heap_offset block = picket_heap_try_alloc(heap, size, depth);
    if (block <= FOUND_DAMAGE) {
        return block;
    }
    if (IS_WATCHED(heap)) {
        picket_watch_alloc(heap, payload_of(heap, block), size);
    }
    picket_copy(payload_of(heap, block), payload_of(heap, old.at), requested_size(old.header));
    if (LIKELY(picket_heap_discard(heap, old.at))) {
        return block;
    }
    /* The call fails, so the copy must go. The lists have to be mended first. */
    picket_heap_salvage(heap, PICKET_CALL_REALLOC);
    return picket_heap_discard(heap, block) ? FOUND_REPORTED : FOUND_DAMAGE;
}

/* Takes all the room on the right, and what is still missing from the end of the left. */
static heap_offset try_sliding(picket_heap *heap, block_view old, size_t size) {
    if (left_flag_of(old.header) != 0) {
        return FOUND_NOTHING;
    }
    const heap_span left_span = free_span_before(heap, old.at);
    const heap_offset right = old.at + span_of(old.header);
    const heap_span right_room = room_at(heap, right);
    const heap_span missing = span_for(size) - span_of(old.header) - right_room;
    if (left_span < missing) {
        return left_span == 0 ? FOUND_DAMAGE : FOUND_NOTHING;
    }
    if (!picket_pool_take_after(heap, old.at - left_span, left_span - missing, missing) ||
        (right_room != 0 && !picket_pool_take(heap, right, right_room))) {
        return FOUND_DAMAGE;
    }
    return reshape(heap, old, view_block(heap, old.at - missing), size);
}

HOT_INLINE heap_offset try_resize(picket_heap *heap, block_view old, size_t size,
                                  search_depth depth) {
    const heap_offset block = try_in_place(heap, old, size);
    return block != FOUND_NOTHING ? block : try_moving(heap, old, size, depth);
}

static COLD heap_offset resize_with_relief(picket_heap *heap, block_view old, size_t size) {
    for (relief step = RELIEF_FLUSH; step != RELIEF_NONE; step++) {
        if (!picket_heap_relieve(heap, step, span_for(size), old.at)) {
            return FOUND_DAMAGE;
        }
        old.header = read_header(heap, old.at);
        const heap_offset block = try_resize(heap, old, size, SEARCH_THOROUGH);
        if (block != FOUND_NOTHING) {
            return block;
        }
    }
    return try_sliding(heap, old, size);
}

/* For a block that has passed the gate. */
static NOINLINE void *resize(picket_heap *heap, heap_offset at, size_t size) {
    if (UNLIKELY(size > MAX_REQUEST)) {
        return NULL;
    }
    const block_view old = view_block(heap, at);
    heap_offset block = try_resize(heap, old, size, SEARCH_QUICK);
    if (UNLIKELY(block == FOUND_NOTHING)) {
        block = resize_with_relief(heap, old, size);
    }
    if (UNLIKELY(block == FOUND_DAMAGE)) {
        picket_heap_salvage(heap, PICKET_CALL_REALLOC);
    }
    return block > FOUND_REPORTED ? payload_of(heap, block) : NULL;
}

/* The general path. */
static NOINLINE void *realloc_checked(picket_heap *heap, void *block, size_t size) {
    if (block == NULL) {
        return picket_heap_alloc(heap, size);
    }
    picket_heap_enter(heap, PICKET_CALL_REALLOC);
    live_block old;
    void *payload = NULL;
    if (pass_gate(heap, place_of(heap, block), &old)) {
        payload = resize(heap, old.at, size);
    } else {
        picket_heap_reject(heap, PICKET_CALL_REALLOC, block);
    }
    picket_heap_leave(heap, PICKET_CALL_REALLOC);
    return payload;
}

static COLD void *fail_realloc(picket_heap *heap) {
    picket_heap_salvage(heap, PICKET_CALL_REALLOC);
    return NULL;
}

/* The next three are apart, so that each common path needs fewer registers. */

/* A small block that is hemmed in moves from queue to queue. */
static NOINLINE void *move_small(picket_heap *heap, heap_offset at, size_t size, block_key key,
                                 size_t old_extent) {
    const heap_span old_span = span_of_extent(old_extent);
    ASSUME(size <= MAX_FAST_SPAN - HEADER_BYTES && old_span >= GRANULE && old_span < MAX_FAST_SPAN);
    void *const payload = reuse_oldest(heap, own_queue(heap, span_for(size)), size);
    if (UNLIKELY(payload == NULL)) {
        return fail_realloc(heap);
    }
    FORGET_MEMORY();
    copy_small(payload, payload_of(heap, at), old_extent - HEADER_BYTES);
    hold(heap, own_queue(heap, old_span), (live_block){at, key, old_extent});
    return payload;
}

static NOINLINE void *realloc_any(picket_heap *heap, heap_offset at, size_t size) {
    return realloc_checked(heap, pointer_at(heap, at), size);
}

static NOINLINE void *resize_within_span(picket_heap *heap, heap_offset at, size_t size) {
    const block_view old = view_block(heap, at);
    ASSUME(!has_mode(heap, MODE_WATCHED));
    return payload_of(heap, reshape(heap, old, old, size));
}

void *picket_heap_realloc(picket_heap *heap, void *block, size_t size) {
    const heap_offset at = place_of(heap, block);
    live_block old;
    if (!is_fast_size(heap, size) || !pass_gate(heap, at, &old)) {
        return realloc_any(heap, at, size);
    }
    const heap_span old_span = span_of_extent(old.extent);
    if (span_for(size) <= old_span) {
        return span_for(size) == old_span ? resize_within_span(heap, at, size)
                                          : resize(heap, at, size);
    }
    const bool is_hemmed_in =
        (read_header(heap, at + old_span) & (FLAG_BUSY | FLAG_RETIRED)) == FLAG_BUSY;
    if (!is_hemmed_in || !queue_can_serve(own_queue(heap, span_for(size))) ||
        !fits_window(heap, own_queue(heap, old_span), old_span)) {
        return resize(heap, at, size);
    }
    return move_small(heap, at, size, old.key, old.extent);
}

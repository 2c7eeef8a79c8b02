/* Resizing: in place, else by moving, else after relief, else by sliding down. */
#include "heap/live.h"

/* Ends a live block's old extent and starts its new one, which overlaps it. The pool has already
 * given or taken the difference. */
HOT_INLINE heap_offset reshape(picket_heap *heap, live_block old, heap_offset block, uint32_t size,
                               uint32_t left_flag) {
    const uint32_t old_size = requested_size(old.header);
    const uint32_t kept = size < old_size ? size : old_size;
    const heap_offset old_end = old.at + span_of(old.header);
    if (size > old_size) {
        /* The old canary becomes payload, where it would give its pattern away. */
        for (uint32_t half = 0; half < GRANULE; half += sizeof(uint64_t)) {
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
    make_live(heap, block, size, left_flag, CONTENTS_KEPT);
    if (IS_WATCHED(heap)) {
        const heap_offset end = block + span_for(size);
        picket_watch_resize(heap, payload_of(heap, old.at), payload_of(heap, block), kept, size,
                            address_of(heap, end > old_end ? end : old_end));
    }
    return block;
}

HOT_INLINE heap_offset try_in_place(picket_heap *heap, live_block old, uint32_t size) {
    const heap_span old_span = span_of(old.header);
    const heap_span span = span_for(size);
    const heap_offset right = old.at + old_span;
    if (span > old_span) {
        if (room_at(heap, right, load64(heap, right)) < span - old_span) {
            return FOUND_NOTHING;
        }
        if (!picket_pool_take(heap, right, span - old_span)) {
            return FOUND_DAMAGE;
        }
    } else if (span < old_span && !picket_pool_release(heap, old.at + span, old_span - span,
                                                       FLAG_LEFT_BUSY, NEEDS_WIPING)) {
        return FOUND_DAMAGE;
    }
    return reshape(heap, old, old.at, size, left_flag_of(old.header));
}

/* Only a growing block ever moves. */
static heap_offset try_moving(picket_heap *heap, live_block old, uint32_t size,
                              search_depth depth) {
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
static heap_offset try_sliding(picket_heap *heap, live_block old, uint32_t size) {
    if (left_flag_of(old.header) != 0) {
        return FOUND_NOTHING;
    }
    const heap_span left_span = free_span_before(heap, old.at);
    const heap_offset right = old.at + span_of(old.header);
    const heap_span right_room = room_at(heap, right, load64(heap, right));
    const heap_span missing = span_for(size) - span_of(old.header) - right_room;
    if (left_span < missing) {
        return left_span == 0 ? FOUND_DAMAGE : FOUND_NOTHING;
    }
    if (!picket_pool_take_after(heap, old.at - left_span, left_span - missing, missing) ||
        (right_room != 0 && !picket_pool_take(heap, right, right_room))) {
        return FOUND_DAMAGE;
    }
    const heap_offset block = old.at - missing;
    return reshape(heap, old, block, size, left_flag_of(load64(heap, block)));
}

HOT_INLINE heap_offset try_resize(picket_heap *heap, live_block old, uint32_t size,
                                  search_depth depth) {
    const heap_offset block = try_in_place(heap, old, size);
    return block != FOUND_NOTHING ? block : try_moving(heap, old, size, depth);
}

static COLD heap_offset resize_with_relief(picket_heap *heap, live_block old, uint32_t size) {
    for (relief step = RELIEF_FLUSH; step != RELIEF_NONE; step++) {
        if (!picket_heap_relieve(heap, step, span_for(size), old.at)) {
            return FOUND_DAMAGE;
        }
        old.header = load64(heap, old.at);
        const heap_offset block = try_resize(heap, old, size, SEARCH_THOROUGH);
        if (block != FOUND_NOTHING) {
            return block;
        }
    }
    return try_sliding(heap, old, size);
}

HOT_INLINE void *resize(picket_heap *heap, void *pointer, size_t size) {
    const live_block old = pass_gate(heap, pointer);
    if (UNLIKELY(old.at == 0)) {
        picket_heap_reject(heap, PICKET_CALL_REALLOC, pointer);
        return NULL;
    }
    if (UNLIKELY(size > MAX_REQUEST)) {
        return NULL;
    }
    heap_offset block = try_resize(heap, old, (uint32_t)size, SEARCH_QUICK);
    if (UNLIKELY(block == FOUND_NOTHING)) {
        block = resize_with_relief(heap, old, (uint32_t)size);
    }
    if (UNLIKELY(block == FOUND_DAMAGE)) {
        picket_heap_salvage(heap, PICKET_CALL_REALLOC);
    }
    return block > FOUND_REPORTED ? payload_of(heap, block) : NULL;
}

void *picket_heap_realloc(picket_heap *heap, void *block, size_t size) {
    if (block == NULL) {
        return picket_heap_alloc(heap, size);
    }
    const bool enters = !takes_fast_paths(heap);
    if (enters) {
        picket_heap_enter(heap, PICKET_CALL_REALLOC);
    }
    void *const payload = resize(heap, block, size);
    if (enters) {
        picket_heap_leave(heap, PICKET_CALL_REALLOC);
    }
    return payload;
}

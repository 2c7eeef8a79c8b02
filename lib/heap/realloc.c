/* Resizing: in place, else by moving, else after relief, else by sliding down. */
#include "heap/live.h"

/* Ends a live block's old extent and starts its new one at `block`, which overlaps it. The pool has
 * already given or taken the difference. */
HOT_INLINE void reshape(picket_heap *heap, heap_offset old, size_t old_extent, heap_offset block,
                        size_t size) {
    const size_t old_size = old_extent - HEADER_BYTES;
    block_site site;
    locate(heap, &site, old, reach_of(old_extent));
    if (size > old_size) {
        fill_slack(heap, site, ZEROS_AFTER_DATA);
    }
    count_freed(heap, site.reach);
    if (block != old) {
        unsigned char *const to = payload_of(heap, block);
        const size_t distance = old - block;
        if (IS_WATCHED(heap)) {
            picket_watch_allow(to, distance);
        }
        picket_copy(to, to + distance, old_size);
        /* Even without wiping, since the old header may be among these bytes. */
        picket_wipe(to + old_size, distance);
    }
    locate(heap, &site, block, reach_for(size));
    make_live(heap, site, left_flag_of(read_header(heap, block)), CANARY_AFTER_DATA);
    if (IS_WATCHED(heap)) {
        const heap_offset end = block + span_for(size);
        const heap_offset old_end = old + span_of_extent(old_extent);
        picket_watch_resize(heap, payload_of(heap, old), payload_of(heap, block),
                            size < old_size ? size : old_size, size,
                            address_of(heap, end > old_end ? end : old_end));
    }
}

/* Takes the last `missing` bytes of the free block before `old`, if there is one. Returns where
 * they start, or why not. */
static heap_offset take_from_left(picket_heap *heap, heap_offset old, heap_span missing) {
    if (left_flag_of(read_header(heap, old)) == 0) {
        return FOUND_NOTHING;
    }
    const heap_span left_span = free_span_before(heap, old);
    if (left_span < missing) {
        return left_span == 0 ? FOUND_DAMAGE : FOUND_NOTHING;
    }
    return picket_pool_take_after(heap, old - left_span, left_span - missing, missing)
               ? old - missing
               : FOUND_DAMAGE;
}

/* Only a growing block ever moves. */
HOT_INLINE heap_offset try_moving(picket_heap *heap, heap_offset old, size_t old_size, size_t size,
                                  relief after) {
    const heap_offset block = picket_heap_try_alloc(heap, size, after);
    if (block <= FOUND_DAMAGE) {
        return block;
    }
    if (IS_WATCHED(heap)) {
        picket_watch_alloc(heap, payload_of(heap, block), size);
    }
    picket_copy(payload_of(heap, block), payload_of(heap, old), old_size);
    if (LIKELY(picket_heap_discard(heap, old))) {
        return block;
    }
    /* The call fails, so the copy must go. The lists have to be mended first. */
    picket_heap_salvage(heap, PICKET_CALL_REALLOC);
    return picket_heap_discard(heap, block) ? FOUND_REPORTED : FOUND_DAMAGE;
}

heap_offset picket_heap_try_resize(picket_heap *heap, const request *wanted) {
    const heap_offset old = wanted->resized;
    const size_t old_extent = extent_of(read_header(heap, old));
    const heap_span old_span = span_of_extent(old_extent);
    const heap_span span = span_for(wanted->size);
    heap_offset block = old;
    if (span > old_span) {
        const heap_span room = room_at(heap, old + old_span);
        heap_span growth = span - old_span;
        if (room < growth) {
            if (wanted->step != RELIEF_SLIDE) {
                return try_moving(heap, old, old_extent - HEADER_BYTES, wanted->size, wanted->step);
            }
            block = take_from_left(heap, old, growth - room);
            if (block <= FOUND_DAMAGE) {
                return block;
            }
            growth = room;
            JOIN(growth);
        }
        if (growth != 0 && !picket_pool_take(heap, old + old_span, growth)) {
            return FOUND_DAMAGE;
        }
    } else if (span < old_span &&
               !picket_pool_release(heap, old + span, old_span - span, 0, NEEDS_WIPING)) {
        return FOUND_DAMAGE;
    }
    reshape(heap, old, old_extent, block, wanted->size);
    return block;
}

/* For a block that has passed the gate. */
HOT_APART void *resize(picket_heap *heap, heap_offset block, size_t size) {
    return picket_heap_serve(heap, &(request){.size = size, .resized = block});
}

/* The general path. */
HOT_APART void *realloc_checked(picket_heap *heap, void *pointer, size_t size) {
    if (pointer == NULL) {
        return picket_heap_alloc(heap, size);
    }
    const bool passed = picket_heap_admit(heap, PICKET_CALL_REALLOC, pointer, NULL) == PICKET_OK;
    void *const payload = passed ? resize(heap, place_of(heap, pointer), size) : NULL;
    picket_heap_leave(heap, PICKET_CALL_REALLOC);
    return payload;
}

/* The functions from here to picket_heap_realloc are apart, so that each needs few registers. */

HOT_APART void *realloc_any(picket_heap *heap, heap_offset at, size_t size) {
    void *const pointer = pointer_at(heap, at);
    block_site site;
    return takes_fast_paths(heap) && LIKELY(pass_gate(heap, pointer, &site))
               ? resize(heap, site.at, size)
               : realloc_checked(heap, pointer, size);
}

HOT_APART void *copy_and_hold(picket_heap *heap, heap_offset at, heap_offset block, size_t reach) {
    assume_fast_span(span_of_reach(reach));
    const heap_span span = span_of_reach(reach);
    granules_copy(payload_of(heap, block), payload_of(heap, at), span - GRANULE);
    REFRESH(at);
    REFRESH(reach);
    block_site old;
    locate(heap, &old, at, reach);
    old.span = span;
    old.end = at + span;
    /* The old canary stays behind, and so does the smallest block's header. */
    const granule tail = load128(heap, old.end - GRANULE) & ~slack_mask(reach);
    if (LIKELY(span != GRANULE)) {
        store128(heap, block + span - GRANULE, tail);
    } else {
        store64(heap, block + HEADER_BYTES, tail[1]);
    }
    void *payload = payload_of(heap, block);
    REFRESH(payload);
    hold(heap, own_queue(heap, span), old);
    return payload;
}

/* For a new size whose queue cannot serve. */
HOT_APART void *move_to_pool(picket_heap *heap, heap_offset old, size_t reach, size_t old_reach) {
    const size_t size = size_of_reach(reach);
    const heap_offset block = picket_fit_alloc(heap, size, RELIEF_NONE);
    if (UNLIKELY(block == FOUND_DAMAGE)) {
        picket_heap_salvage(heap, PICKET_CALL_REALLOC);
        return NULL;
    }
    return LIKELY(block != FOUND_NOTHING) ? copy_and_hold(heap, old, block, old_reach)
                                          : resize(heap, old, size);
}

/* A small block that is hemmed in moves from queue to queue. */
HOT_APART void *move_small(picket_heap *heap, heap_offset old, size_t reach, size_t old_reach) {
    assume_fast_span(span_of_reach(reach));
    held_queue *const queue = own_queue(heap, span_of_reach(reach));
    if (UNLIKELY(!queue_can_serve(queue))) {
        return move_to_pool(heap, old, reach, old_reach);
    }
    heap_offset block = 0;
    return LIKELY(reuse_oldest(heap, queue, reach, &block))
               ? copy_and_hold(heap, old, block, old_reach)
               : resize(heap, old, size_of_reach(reach));
}

HOT_APART void *resize_within_span(picket_heap *heap, heap_offset block, size_t reach,
                                   size_t old_reach, block_key key) {
    block_site site;
    locate(heap, &site, block, old_reach);
    site.key = key;
    if (UNLIKELY(!end_holds(heap, &site, 0, AS_WORDS))) {
        return realloc_any(heap, site.at, size_of_reach(reach));
    }
    count_freed(heap, site.reach);
    count_in(&heap->count.live, reach);
    add_to_header(heap, site.at, ((int32_t)reach - (int32_t)site.reach) * (1 << REACH_SHIFT));
    fill_slack(heap, site, ZEROS_AFTER_DATA);
    site.reach = reach;
    fill_slack(heap, site, CANARY_AFTER_DATA);
    return payload_of(heap, site.at);
}

void *picket_heap_realloc(picket_heap *heap, void *block, size_t size) {
    if (!is_fast_size(heap, size)) {
        return realloc_any(heap, place_of(heap, block), size);
    }
    block_site site;
    if (UNLIKELY(!is_small_and_live(heap, block, &site))) {
        return realloc_any(heap, site.at, size);
    }
    if (span_for(size) == site.span) {
        return resize_within_span(heap, site.at, reach_for(size), site.reach, site.key);
    }
    /* The block is hemmed in if its right neighbour is live or held. */
    return LIKELY(span_for(size) > site.span) &&
                   LIKELY(fits_window(heap, own_queue(heap, site.span), site.span)) &&
                   LIKELY(end_holds(heap, &site, STATE_FREE, AS_WORDS))
               ? move_small(heap, site.at, reach_for(size), site.reach)
               : realloc_any(heap, site.at, size);
}

/* Resizing: in place, else by moving, else after relief, else by sliding down. */
#include "heap/live.h"

/* Ends a live block's old extent and starts its new one at `block`, which overlaps it. The pool has
 * already given or taken the difference. */
HOT_INLINE void reshape(picket_heap *heap, heap_offset old, size_t old_extent, heap_offset block,
                        size_t size) {
    const size_t old_size = old_extent - HEADER_BYTES;
    if (size > old_size) {
        fill_slack(heap, old, old_extent, ZEROS_AFTER_DATA);
    }
    count_freed(heap, old_extent);
    if (block != old) {
        store64(heap, old, 0);
        if (IS_WATCHED(heap)) {
            picket_watch_allow(payload_of(heap, block), old - block);
        }
        picket_copy(payload_of(heap, block), payload_of(heap, old), old_size);
    }
    make_live(heap, block, size, STATE_LIVE | left_flag_of(read_header(heap, block)));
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
HOT_APART void *realloc_any(picket_heap *heap, heap_offset at, size_t size) {
    void *const pointer = pointer_at(heap, at);
    if (pointer == NULL) {
        return picket_heap_alloc(heap, size);
    }
    const bool passed = picket_heap_admit(heap, PICKET_CALL_REALLOC, pointer, NULL) == PICKET_OK;
    void *const payload = passed ? resize(heap, at, size) : NULL;
    picket_heap_leave(heap, PICKET_CALL_REALLOC);
    return payload;
}

/* The next three are apart, so that each needs few registers. */

HOT_APART void *copy_and_hold(picket_heap *heap, heap_offset old, heap_offset block,
                              size_t old_extent) {
    const heap_span span = span_of_extent(old_extent);
    ASSUME(span >= GRANULE && span < MAX_FAST_SPAN);
    granules_copy(payload_of(heap, block), payload_of(heap, old), span - GRANULE);
    store64(heap, queue_link_of(block, span), load64(heap, queue_link_of(old, span)));
    fill_slack(heap, block, old_extent, ZEROS_AFTER_DATA);
    REFRESH(old);
    hold(heap, own_queue(heap, span), old, old_extent);
    REFRESH(block);
    return payload_of(heap, block);
}

/* A small block that is hemmed in moves from queue to queue. */
HOT_APART void *move_small(picket_heap *heap, heap_offset old, size_t size, size_t old_extent) {
    ASSUME(size <= MAX_FAST_SPAN - HEADER_BYTES);
    held_queue *const queue = own_queue(heap, span_for(size));
    const heap_offset block = queue->oldest;
    return LIKELY(queue_can_serve(queue)) && LIKELY(reuse_oldest(heap, queue, size))
               ? copy_and_hold(heap, old, block, old_extent)
               : resize(heap, old, size);
}

HOT_APART void *resize_within_span(picket_heap *heap, heap_offset block, size_t size,
                                   size_t old_extent) {
    const size_t extent = size + HEADER_BYTES;
    count_freed(heap, old_extent);
    count_in(&heap->count.live, extent);
    add_to_header(heap, block, ((int32_t)extent - (int32_t)old_extent) * (1 << EXTENT_SHIFT));
    fill_slack(heap, block, old_extent, ZEROS_AFTER_DATA);
    fill_slack(heap, block, extent, CANARY_AFTER_DATA);
    return payload_of(heap, block);
}

void *picket_heap_realloc(picket_heap *heap, void *block, size_t size) {
    const heap_offset at = place_of(heap, block);
    const size_t extent = is_fast_size(heap, size) ? pass_gate(heap, at) : 0;
    if (UNLIKELY(extent == 0)) {
        return realloc_any(heap, at, size);
    }
    const heap_span span = span_of_extent(extent);
    if (span_for(size) == span) {
        return resize_within_span(heap, at, size, extent);
    }
    const bool is_hemmed_in = state_of(read_header(heap, at + span)) <= STATE_HELD;
    return span_for(size) > span && is_hemmed_in && fits_window(heap, own_queue(heap, span), span)
               ? move_small(heap, at, size, extent)
               : resize(heap, at, size);
}

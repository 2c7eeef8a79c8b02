/* Freeing, and the other calls that only pass a pointer through the gate. */
#include "heap/live.h"

bool picket_heap_discard(picket_heap *heap, heap_offset block) {
    const block_header header = read_header(heap, block);
    const size_t extent = extent_of(header);
    const heap_span span = span_of_extent(extent);
    if (has_mode(heap, MODE_NO_QUARANTINE)) {
        if (!picket_pool_release(heap, block, span, left_flag_of(header), NEEDS_WIPING)) {
            return false;
        }
        count_freed(heap, extent);
    } else {
        held_queue *const queue = queue_for(heap, span);
        if (!picket_quarantine_make_room(heap, queue, span)) {
            return false;
        }
        hold(heap, queue, block, extent);
    }
    if (IS_WATCHED(heap)) {
        picket_watch_free(heap, payload_of(heap, block), extent - HEADER_BYTES);
    }
    return true;
}

HOT_APART picket_status free_passed(picket_heap *heap, heap_offset block) {
    return picket_heap_discard(heap, block) ? PICKET_OK
                                            : picket_heap_salvage(heap, PICKET_CALL_FREE);
}

picket_status picket_heap_admit(picket_heap *heap, picket_call call, const void *pointer,
                                const size_t *size) {
    picket_heap_enter(heap, call);
    const heap_offset at = place_of(heap, pointer);
    const size_t extent = BUILT_FOR_SIZE ? picket_live_extent(heap, at) : pass_gate(heap, at);
    return LIKELY(extent != 0 && (size == NULL || *size == extent - HEADER_BYTES))
               ? PICKET_OK
               : picket_heap_reject(heap, call, pointer);
}

/* The general path. */
static NOINLINE picket_status free_checked(picket_heap *heap, void *pointer, const size_t *size) {
    if (pointer == NULL) {
        return PICKET_OK;
    }
    picket_status status = picket_heap_admit(heap, PICKET_CALL_FREE, pointer, size);
    if (status == PICKET_OK) {
        status = free_passed(heap, place_of(heap, pointer));
    }
    picket_heap_leave(heap, PICKET_CALL_FREE);
    return status;
}

HOT_APART picket_status hold_small(picket_heap *heap, heap_offset block, size_t extent) {
    ASSUME(span_of_extent(extent) >= GRANULE && span_of_extent(extent) <= MAX_FAST_SPAN);
    hold(heap, own_queue(heap, span_of_extent(extent)), block, extent);
    return PICKET_OK;
}

/* These two are apart, so that the common path needs fewer registers. */
HOT_APART picket_status free_past_window(picket_heap *heap, heap_offset block, size_t extent) {
    const heap_span span = span_of_extent(extent);
    ASSUME(span >= GRANULE && span <= MAX_FAST_SPAN);
    held_queue *const queue = own_queue(heap, span);
    if (UNLIKELY(!queues_may_grow(heap) || !recheck_next(heap, queue, span))) {
        return free_passed(heap, block);
    }
    return hold_small(heap, block, extent);
}

HOT_APART picket_status free_any(picket_heap *heap, heap_offset at) {
    return free_checked(heap, pointer_at(heap, at), NULL);
}

picket_status picket_heap_free(picket_heap *heap, void *block) {
    const heap_offset at = place_of(heap, block);
    const size_t extent = takes_fast_paths(heap) ? pass_gate(heap, at) : 0;
    if (UNLIKELY(extent == 0)) {
        return free_any(heap, at);
    }
    /* Taking the extent for the size errs on the safe side, and saves a step. */
    if (!is_fast_size(heap, extent)) {
        return free_passed(heap, at);
    }
    const heap_span span = span_of_extent(extent);
    if (UNLIKELY(!fits_window(heap, own_queue(heap, span), span))) {
        return free_past_window(heap, at, extent);
    }
    hold(heap, own_queue(heap, span), at, extent);
    return PICKET_OK;
}

picket_status picket_heap_free_sized(picket_heap *heap, void *block, size_t size) {
    return free_checked(heap, block, &size);
}

size_t picket_heap_block_size(picket_heap *heap, const void *block) {
    if (block == NULL) {
        return 0;
    }
    size_t size = 0;
    if (picket_heap_admit(heap, PICKET_CALL_SIZE, block, NULL) == PICKET_OK) {
        size = extent_if(heap, place_of(heap, block), STATE_LIVE) - HEADER_BYTES;
    }
    picket_heap_leave(heap, PICKET_CALL_SIZE);
    return size;
}

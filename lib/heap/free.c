/* Freeing, and the other calls that only pass a pointer through the gate. */
#include "heap/live.h"

bool picket_heap_discard(picket_heap *heap, heap_offset at) {
    const block_view block = view_block(heap, at);
    const heap_span span = span_of(block.header);
    if (has_mode(heap, MODE_NO_QUARANTINE)) {
        if (!picket_pool_release(heap, at, span, left_flag_of(block.header), NEEDS_WIPING)) {
            return false;
        }
        heap->freed += tally_of(requested_size(block.header));
    } else {
        if (!picket_quarantine_make_room(heap, span)) {
            return false;
        }
        hold(heap, queue_for(heap, span), as_live(block));
    }
    if (IS_WATCHED(heap)) {
        picket_watch_free(heap, payload_of(heap, at), requested_size(block.header));
    }
    return true;
}

static NOINLINE picket_status free_passed(picket_heap *heap, heap_offset block) {
    return picket_heap_discard(heap, block) ? PICKET_OK
                                            : picket_heap_salvage(heap, PICKET_CALL_FREE);
}

/* The general path. `size` is what the caller says that it requested, or NULL. */
static NOINLINE picket_status free_checked(picket_heap *heap, void *pointer, const size_t *size) {
    if (pointer == NULL) {
        return PICKET_OK;
    }
    picket_heap_enter(heap, PICKET_CALL_FREE);
    live_block block;
    picket_status status = PICKET_OK;
    if (!pass_gate(heap, place_of(heap, pointer), &block)) {
        status = picket_heap_reject(heap, PICKET_CALL_FREE, pointer);
    } else if (size != NULL && *size != block.extent - HEADER_BYTES) {
        picket_fault fault;
        picket_blame_block(heap, PICKET_WRONG_SIZE, PICKET_RULE_NONE, block.at,
                           block.at + HEADER_BYTES, &fault);
        status = picket_heap_report(heap, PICKET_CALL_FREE, &fault);
    } else {
        status = free_passed(heap, block.at);
    }
    picket_heap_leave(heap, PICKET_CALL_FREE);
    return status;
}

/* These two are apart, so that the common path needs fewer registers. */
static NOINLINE picket_status free_past_window(picket_heap *heap, heap_offset at, block_key key,
                                               size_t extent) {
    const heap_span span = span_of_extent(extent);
    ASSUME(span >= GRANULE && span <= MAX_FAST_SPAN);
    held_queue *const queue = own_queue(heap, span);
    if (UNLIKELY(!queues_may_grow(heap) || !recheck_next(heap, queue, span))) {
        return free_passed(heap, at);
    }
    hold(heap, queue, (live_block){at, key, extent});
    return PICKET_OK;
}

static NOINLINE picket_status free_any(picket_heap *heap, heap_offset at) {
    return free_checked(heap, pointer_at(heap, at), NULL);
}

picket_status picket_heap_free(picket_heap *heap, void *block) {
    const heap_offset at = place_of(heap, block);
    live_block live;
    if (!takes_fast_paths(heap) || !pass_gate(heap, at, &live)) {
        return free_any(heap, at);
    }
    FORGET_MEMORY();
    if (!is_fast_size(heap, live.extent - HEADER_BYTES)) {
        return free_passed(heap, at);
    }
    const heap_span span = span_of_extent(live.extent);
    if (UNLIKELY(!fits_window(heap, own_queue(heap, span), span))) {
        return free_past_window(heap, at, live.key, live.extent);
    }
    hold(heap, own_queue(heap, span), live);
    return PICKET_OK;
}

picket_status picket_heap_free_sized(picket_heap *heap, void *block, size_t size) {
    return free_checked(heap, block, &size);
}

size_t picket_heap_block_size(picket_heap *heap, const void *block) {
    if (block == NULL) {
        return 0;
    }
    picket_heap_enter(heap, PICKET_CALL_SIZE);
    live_block live;
    const bool passed = pass_gate(heap, place_of(heap, block), &live);
    if (!passed) {
        picket_heap_reject(heap, PICKET_CALL_SIZE, block);
    }
    picket_heap_leave(heap, PICKET_CALL_SIZE);
    return passed ? live.extent - HEADER_BYTES : 0;
}

/* Freeing, and the other calls that only pass a pointer through the gate. */
#include "heap/live.h"

bool picket_heap_discard(picket_heap *heap, heap_offset block) {
    const block_header header = read_header(heap, block);
    block_site site;
    locate(heap, &site, block, reach_of(extent_of(header)));
    if (has_mode(heap, MODE_NO_QUARANTINE)) {
        if (!picket_pool_release(heap, block, site.span, left_flag_of(header), NEEDS_WIPING)) {
            return false;
        }
        heap->count.held.blocks--;
        count_freed(heap, site.reach);
    } else {
        held_queue *const queue = queue_for(heap, site.span);
        if (!picket_quarantine_make_room(heap, queue, site.span)) {
            return false;
        }
        hold(heap, queue, site);
    }
    if (IS_WATCHED(heap)) {
        picket_watch_free(heap, payload_of(heap, block), size_at(&site));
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
    block_site site;
    const size_t extent = BUILT_FOR_SIZE ? picket_live_extent(heap, place_of(heap, pointer))
                          : pass_gate(heap, pointer, &site) ? size_at(&site) + HEADER_BYTES
                                                            : 0;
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

/* The functions from here to picket_heap_free are apart, so that each needs few registers. The
 * first three are for heaps with no caps. */

HOT_APART picket_status hold_small(picket_heap *heap, heap_offset block, size_t reach) {
    block_site site;
    locate(heap, &site, block, reach);
    assume_fast_span(site.span);
    hold(heap, own_queue(heap, site.span), site);
    return PICKET_OK;
}

HOT_APART picket_status free_past_window(picket_heap *heap, heap_offset block, size_t reach) {
    const heap_span span = span_of_reach(reach);
    assume_fast_span(span);
    return LIKELY(queues_may_grow(heap)) && LIKELY(recheck_next(heap, own_queue(heap, span), span))
               ? hold_small(heap, block, reach)
               : free_passed(heap, block);
}

HOT_APART picket_status hold_large(picket_heap *heap, heap_offset block, size_t reach) {
    held_queue *const queue = &heap->queues[SHARED_QUEUE];
    if (queue->oldest != 0 && UNLIKELY(!picket_quarantine_release(heap, queue))) {
        return picket_heap_salvage(heap, PICKET_CALL_FREE);
    }
    block_site site;
    locate(heap, &site, block, reach);
    hold(heap, queue, site);
    return PICKET_OK;
}

/* For what is_small_and_live turns away, which includes the last queued spans. */
HOT_APART picket_status free_any(picket_heap *heap, heap_offset at) {
    void *const pointer = pointer_at(heap, at);
    block_site site;
    if (UNLIKELY(!pass_gate(heap, pointer, &site))) {
        return free_checked(heap, pointer, NULL);
    }
    if (UNLIKELY(heap->setup.fast_sizes == 0)) {
        return free_passed(heap, site.at);
    }
    if (site.span > heap->setup.queued_span) {
        return hold_large(heap, site.at, site.reach);
    }
    return fits_window(heap, own_queue(heap, site.span), site.span)
               ? hold_small(heap, site.at, site.reach)
               : free_past_window(heap, site.at, site.reach);
}

picket_status picket_heap_free(picket_heap *heap, void *block) {
    if (!takes_fast_paths(heap)) {
        return free_checked(heap, block, NULL);
    }
    block_site site;
    if (UNLIKELY(!is_small_and_live(heap, block, &site)) ||
        UNLIKELY(!end_holds(heap, &site, 0, AS_VECTOR))) {
        return free_any(heap, site.at);
    }
    assume_fast_span(site.span);
    held_queue *const queue = own_queue(heap, site.span);
    if (UNLIKELY(!fits_window(heap, queue, site.span))) {
        return free_past_window(heap, site.at, site.reach);
    }
    hold(heap, queue, site);
    return PICKET_OK;
}

picket_status picket_heap_free_sized(picket_heap *heap, void *block, size_t size) {
    block_site site;
    return takes_fast_paths(heap) && is_small_and_live(heap, block, &site) && size_at(&site) == size
               ? picket_heap_free(heap, block)
               : free_checked(heap, block, &size);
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

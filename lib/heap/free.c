/* Freeing, and the other calls that only pass a pointer through the gate. */
#include "heap/live.h"

bool picket_heap_discard(picket_heap *heap, heap_offset block) {
    const block_header header = load64(heap, block);
    const heap_span span = span_of(header);
    if (has_mode(heap, MODE_NO_QUARANTINE)) {
        if (!picket_pool_release(heap, block, span, left_flag_of(header), NEEDS_WIPING)) {
            return false;
        }
    } else {
        if (!quarantine_has_room(heap, span) && !picket_quarantine_make_room(heap, span)) {
            return false;
        }
        /* Making room may have freed the left neighbour, and so changed the header. */
        hold(heap, block, load64(heap, block));
    }
    heap->freed += tally_of(requested_size(header));
    if (IS_WATCHED(heap)) {
        picket_watch_free(heap, payload_of(heap, block), requested_size(header));
    }
    return true;
}

static picket_status free_passed(picket_heap *heap, heap_offset block) {
    return picket_heap_discard(heap, block) ? PICKET_OK
                                            : picket_heap_salvage(heap, PICKET_CALL_FREE);
}

/* The general path. `size` is what the caller says that it requested, or NULL. */
static NOINLINE picket_status free_checked(picket_heap *heap, void *pointer, const size_t *size) {
    if (pointer == NULL) {
        return PICKET_OK;
    }
    picket_heap_enter(heap, PICKET_CALL_FREE);
    const live_block block = pass_gate(heap, pointer);
    picket_status status = PICKET_OK;
    if (block.at == 0) {
        status = picket_heap_reject(heap, PICKET_CALL_FREE, pointer);
    } else if (size != NULL && *size != requested_size(block.header)) {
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

picket_status picket_heap_free(picket_heap *heap, void *block) {
    if (takes_fast_paths(heap)) {
        const live_block live = pass_gate(heap, block);
        if (LIKELY(live.at != 0)) {
            if (has_mode(heap, MODE_NO_QUARANTINE) ||
                !quarantine_has_room(heap, span_of(live.header))) {
                return free_passed(heap, live.at);
            }
            heap->freed += tally_of(requested_size(live.header));
            hold(heap, live.at, live.header);
            return PICKET_OK;
        }
    }
    return free_checked(heap, block, NULL);
}

picket_status picket_heap_free_sized(picket_heap *heap, void *block, size_t size) {
    return free_checked(heap, block, &size);
}

size_t picket_heap_block_size(picket_heap *heap, const void *block) {
    if (block == NULL) {
        return 0;
    }
    picket_heap_enter(heap, PICKET_CALL_SIZE);
    const live_block live = pass_gate(heap, block);
    if (live.at == 0) {
        picket_heap_reject(heap, PICKET_CALL_SIZE, block);
    }
    picket_heap_leave(heap, PICKET_CALL_SIZE);
    return live.at != 0 ? requested_size(live.header) : 0;
}

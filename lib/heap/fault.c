#include "heap/fault.h"

#include "core/port.h"
#include "heap/inspect.h"
#include "heap/lists.h"
#include "heap/pool.h"
#include "heap/quarantine.h"
#include "heap/walker.h"

picket_status picket_heap_report(const picket_heap *heap, picket_call call, picket_fault *fault) {
    fault->call = call;
    if (!picket_heap_setup_holds(heap) || heap->setup.on_fault == NULL) {
        picket_port_fail(fault);
    }
    heap->setup.on_fault(fault, heap->setup.context);
    return fault->kind;
}

/* Only a walk from the first block can tell a damaged header from a place that never was one. */
static void diagnose(const picket_heap *heap, const void *pointer, picket_fault *fault) {
    picket_blame_heap(heap, PICKET_RULE_NONE, 0, fault);
    fault->kind = PICKET_INVALID_POINTER;
    fault->block = pointer;
    const uintptr_t at = (uintptr_t)pointer - (uintptr_t)heap - HEADER_BYTES;
    if (!is_block_place(heap, at)) {
        return;
    }
    heap_offset left = 0;
    heap_offset block = heap->setup.first;
    heap_offset right = picket_next_header(heap, block);
    while (right <= at) {
        left = block;
        block = right;
        right = picket_next_header(heap, block);
    }
    const block_header header = read_header(heap, block);
    const block_state state = state_of(header);
    if (!header_is_sound(heap, block, header)) {
        const block_header original = picket_original_header(heap, block);
        const bool was_freed = original != 0 && state_of(original) != STATE_LIVE;
        if (was_freed) {
            fault->kind = PICKET_DOUBLE_FREE;
        } else if (block == at || original == 0) {
            picket_blame_header(heap, left, block, fault);
        }
    } else if (state != STATE_LIVE) {
        fault->kind = PICKET_DOUBLE_FREE;
        if (state == STATE_HELD && block == at) {
            fault->size = requested_size(header);
        }
    } else if (block != at) {
        return;
    } else if (picket_inspect_canary(heap, block, fault) == PICKET_OK) {
        picket_blame_header(heap, block, right, fault);
    }
}

picket_status picket_heap_reject(const picket_heap *heap, picket_call call, const void *pointer) {
    picket_fault fault;
    if (picket_heap_control_holds(heap)) {
        diagnose(heap, pointer, &fault);
    } else {
        picket_blame_heap(heap, PICKET_RULE_CONTROL, 0, &fault);
    }
    return picket_heap_report(heap, call, &fault);
}

/* Reports each damaged header and freed block, and retires the latter. Returns the first kind. */
static picket_status retire_damaged(picket_heap *heap, picket_call call) {
    picket_status first_kind = PICKET_OK;
    heap_offset left = 0;
    heap_offset block = heap->setup.first;
    while (left != heap->top) {
        const block_header header = read_header(heap, block);
        picket_fault fault;
        picket_status kind = PICKET_OK;
        if (!header_is_sound(heap, block, header)) {
            kind = picket_blame_header(heap, left, block, &fault);
        } else if (state_of(header) == STATE_FREE || state_of(header) == STATE_HELD) {
            kind = picket_inspect_freed(heap, block, 0, span_of(header), &fault);
            if (kind != PICKET_OK) {
                write_header(heap, block, span_of(header), STATE_RETIRED);
            }
        }
        if (kind != PICKET_OK) {
            picket_heap_report(heap, call, &fault);
            first_kind = first_kind != PICKET_OK ? first_kind : kind;
        }
        left = block;
        block = picket_next_header(heap, block);
    }
    return first_kind;
}

/* Lists the freed memory from `start` to `end`, if any, as one block. Returns the left flag for the
 * header at `end`. Blocks come in address order, so each goes last on its list. */
static uint32_t relist(picket_heap *heap, heap_offset start, heap_offset end) {
    if (start == end) {
        return FLAG_LEFT_BUSY;
    }
    const list_index list = list_for(heap, end - start);
    const heap_offset head = head_of(heap, list);
    list_block(heap, list, (list_gap){read_link(heap, head, PREV), head}, start, end - start);
    return 0;
}

static void rebuild(picket_heap *heap) {
    /* A damaged header stays as evidence. If it is the sentinel, a new one goes behind it. */
    if (!is_sound(heap, heap->top) && heap->top < top_limit(heap)) {
        heap->top += GRANULE;
        write_header(heap, heap->top, 0, STATE_RETIRED | FLAG_LEFT_BUSY);
    }
    const heap_offset latest = heap->latest;
    picket_pool_reset(heap);
    heap->retired_bytes = 0;
    note_change(heap);

    heap_offset run = heap->setup.first; /* where the freed memory before `block` starts */
    for (heap_offset block = run, left = 0; left != heap->top;) {
        const block_header header = read_header(heap, block);
        const block_state state = state_of(header);
        const heap_offset right = picket_next_header(heap, block);
        if (!header_is_sound(heap, block, header)) {
            /* Nothing may ever need to rewrite this header, so a retired granule fences it off. */
            if (run != block) {
                const uint32_t left_flag = relist(heap, run, block - GRANULE);
                write_header(heap, block - GRANULE, GRANULE, STATE_RETIRED | left_flag);
                heap->retired_bytes += GRANULE;
            }
            run = right;
        } else if (state == STATE_FREE ||
                   (state == STATE_HELD && (block != latest || !is_sound(heap, right)))) {
            wipe_granules(heap, block, GRANULE);
            store64(heap, right - LINK_BYTES, 0);
        } else {
            write_left_flag(heap, view_block(heap, block), relist(heap, run, block));
            if (state == STATE_HELD) {
                enqueue(heap, queue_for(heap, span_of(header)), as_live(view_block(heap, block)));
            } else if (state == STATE_RETIRED) {
                heap->retired_bytes += (uint32_t)span_of(header);
            }
            run = right;
        }
        left = block;
        block = right;
    }
}

picket_status picket_heap_salvage(picket_heap *heap, picket_call call) {
    picket_fault fault;
    const bool can_rebuild = picket_heap_control_holds(heap);
    picket_status kind = can_rebuild ? retire_damaged(heap, call) : PICKET_OK;
    if (kind == PICKET_OK) {
        /* The blocks are whole, so the damage is in the control block or between the links. */
        if (picket_heap_walk(heap, &fault) == PICKET_OK) {
            picket_blame_heap(heap, PICKET_RULE_LINK, heap->heads, &fault);
        }
        kind = picket_heap_report(heap, call, &fault);
    }
    if (can_rebuild) {
        rebuild(heap);
    }
    return kind;
}

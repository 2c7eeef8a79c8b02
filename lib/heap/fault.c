#include "heap/fault.h"

#include "core/port.h"
#include "heap/lists.h"
#include "heap/pool.h"
#include "heap/quarantine.h"
#include "heap/walker.h"

picket_status picket_heap_report(const probe *view) {
    const picket_heap *const heap = view->heap;
    if (!picket_heap_setup_holds(heap) || heap->setup.on_fault == NULL) {
        picket_port_fail(&view->fault);
    }
    heap->setup.on_fault(&view->fault, heap->setup.context);
    return view->fault.kind;
}

/* Only a walk from the first block can tell a damaged header from a place that never was one. */
static void diagnose(probe *view, const void *pointer) {
    picket_blame_heap(view, PICKET_RULE_NONE, 0);
    view->fault.kind = PICKET_INVALID_POINTER;
    view->fault.block = pointer;
    const heap_offset at = (uintptr_t)pointer - (uintptr_t)view->heap - HEADER_BYTES;
    if (!is_block_place(view->heap, at)) {
        return;
    }
    while (picket_probe_right(view) <= at) {
        picket_probe_step(view);
    }
    if (view->state == STATE_DAMAGED) {
        picket_probe_restore(view);
        if (view->state == STATE_DAMAGED || (view->state == STATE_LIVE && view->block == at)) {
            picket_blame_header(view);
            return;
        }
    } else if (view->block == at && view->state <= STATE_HELD) {
        /* This gives the size. If the block is live and whole, that was the cause. */
        picket_blame_block(view, PICKET_WRONG_SIZE, PICKET_RULE_NONE, at + HEADER_BYTES);
        if (view->state == STATE_LIVE) {
            if (picket_inspect_canary(view) == PICKET_OK &&
                picket_probe_step(view) == STATE_DAMAGED) {
                picket_blame_header(view);
            }
            return;
        }
    }
    if (view->state != STATE_LIVE) {
        view->fault.kind = PICKET_DOUBLE_FREE;
    }
}

picket_status picket_heap_reject(const picket_heap *heap, picket_call call, const void *pointer) {
    probe view;
    if (picket_probe_open(&view, heap, call) == PICKET_OK) {
        diagnose(&view, pointer);
    }
    return picket_heap_report(&view);
}

/* A free block never has a free neighbour, so these flags can mark one for rebuild to retire. Until
 * then it passes for free, as it must when its neighbours' links are judged. */
enum { CONDEMNED = STATE_FREE | LEFT_FREE };

/* Reports each damaged header and freed block, and condemns the latter. Returns the first kind. */
static picket_status report_damaged(picket_heap *heap, probe *view) {
    picket_status first_kind = PICKET_OK;
    for (; view->left != heap->top; picket_probe_step(view)) {
        if (view->state == STATE_DAMAGED) {
            picket_blame_header(view);
        } else if (is_freed(view->state) &&
                   picket_inspect_freed(view, 0, view->span) != PICKET_OK) {
            write_header(heap, view->block, view->span, CONDEMNED);
        } else {
            continue;
        }
        const picket_status kind = picket_heap_report(view);
        first_kind = first_kind != PICKET_OK ? first_kind : kind;
    }
    return first_kind;
}

static void rebuild(picket_heap *heap, probe *view) {
    /* A damaged header stays as evidence. If it is the sentinel, a new one goes behind it. */
    if (picket_probe_at(view, heap->top) == STATE_DAMAGED && heap->top < top_limit(heap)) {
        place_sentinel(heap, heap->top + GRANULE);
    }
    const heap_offset latest = heap->latest;
    picket_pool_reset(heap);
    note_change(heap);

    heap_offset run = heap->setup.first; /* where the freed memory before the probe starts */
    for (picket_probe_rewind(view); view->left != heap->top; picket_probe_step(view)) {
        const heap_offset right = picket_probe_right(view);
        if ((view->state | view->left_flag) == CONDEMNED) {
            view->state = STATE_RETIRED;
        }
        if (view->state == STATE_FREE ||
            (view->state == STATE_HELD &&
             (view->block != latest || picket_state_at(heap, right) == STATE_DAMAGED))) {
            scrub_start(heap, view->block);
            store64(heap, right - LINK_BYTES, 0);
            continue;
        }
        heap_offset block = view->block;
        size_t extent = view->extent;
        block_state state = view->state;
        if (state == STATE_DAMAGED) {
            /* Nothing may ever need to rewrite this header, so a retired granule fences it off. */
            block -= GRANULE;
            extent = GRANULE;
            state = STATE_RETIRED;
        }
        if (run <= block) {
            if (run != block) {
                /* Blocks come in address order, so each goes last on its list. */
                fill_gap(heap, run, block - run, announce_block(heap, block - run));
            }
            write_header(heap, block, extent, state | (run != block ? LEFT_FREE : 0));
            if (state == STATE_HELD) {
                block_site site;
                locate(heap, &site, block, reach_of(extent));
                enqueue(heap, queue_for(heap, site.span), site);
                heap->count.held.blocks++;
            } else if (state == STATE_RETIRED && extent != 0) {
                count_in(&heap->count.retired, extent);
            }
        }
        run = right;
    }
}

picket_status picket_heap_salvage(picket_heap *heap, picket_call call) {
    probe view;
    if (picket_probe_open(&view, heap, call) != PICKET_OK) {
        return picket_heap_report(&view);
    }
    picket_status kind = report_damaged(heap, &view);
    if (kind == PICKET_OK) {
        /* The blocks are whole, so the damage is in the control block or between the links. */
        if (picket_heap_walk(&view) == PICKET_OK) {
            picket_blame_heap(&view, PICKET_RULE_LINK, heap->setup.heads);
        }
        kind = picket_heap_report(&view);
    }
    rebuild(heap, &view);
    return kind;
}

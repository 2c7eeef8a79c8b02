/* Looking at a heap without changing it: statistics, iteration, the largest request. */
#include "heap/fault.h"
#include "heap/lists.h"
#include "heap/pool.h"
#include "heap/quarantine.h"

static void gather_stats(const picket_heap *heap, picket_heap_stats *stats) {
    const bool follows_free = left_flag_of(read_header(heap, heap->top)) != 0;
    const heap_span untouched = top_limit(heap) - heap->top;
    const tallies *const count = &heap->count;
    stats->high_water = heap->top + HEADER_BYTES;
    stats->region_bytes = stats->high_water + untouched;
    stats->overhead_bytes = heap->setup.first + HEADER_BYTES;
    stats->live_blocks = live_blocks(heap);
    stats->requested_bytes = (uint32_t)(count->live.bytes - stats->live_blocks * reach_for(0));
    stats->held_blocks = held_blocks(heap);
    stats->held_bytes = count->held.bytes;
    stats->free_blocks = count->free.blocks + (untouched != 0 && !follows_free);
    stats->free_bytes = count->free.bytes + untouched;
    stats->retired_bytes = count->retired.bytes;
    stats->used_bytes = heap->top - heap->setup.first - count->held.bytes - count->free.bytes -
                        count->retired.bytes;
}

picket_heap_stats picket_heap_get_stats(const picket_heap *heap) {
    picket_heap_stats stats;
    picket_heap_enter(heap, PICKET_CALL_SIZE);
    gather_stats(heap, &stats);
    picket_heap_leave(heap, PICKET_CALL_SIZE);
    return stats;
}

/* NULL for a head, the end of a queue, or a damaged link. */
static void *linked_payload(const picket_heap *heap, heap_offset block) {
    return is_block_place(heap, block) ? payload_of(heap, block) : NULL;
}

/* The untouched end is described as part of the last free block, or of the sentinel. */
static void describe(probe *view, picket_heap_block *info) {
    const picket_heap *const heap = view->heap;
    picket_wipe(info, sizeof *info);
    info->address = payload_of(heap, view->block);
    info->state = (picket_block_state)(view->state / 2);
    heap_offset next = 0;
    if (view->state == STATE_HELD) {
        info->list = (uint32_t)queue_index(heap, view->span);
        next = next_held(heap, view->block, view->span);
    } else if (view->state == STATE_FREE) {
        next = block_of(read_link(heap, node_of(view->block), NEXT));
        info->prev = linked_payload(heap, block_of(read_link(heap, node_of(view->block), PREV)));
    }
    info->next = linked_payload(heap, next);
    const heap_span room = room_at(heap, view->block);
    if (room != 0) {
        info->state = PICKET_BLOCK_FREE;
        info->list = (uint32_t)list_for(heap, view->span != 0 ? view->span : room);
        view->extent = view->span = room;
    }
    info->size = view->extent - HEADER_BYTES;
    info->span = view->span;
}

typedef enum fault_handling { KEEP_QUIET, REPORT_FAULT } fault_handling;

static picket_status visit_blocks(const picket_heap *heap, picket_heap_visitor *visit,
                                  void *context, fault_handling handling) {
    picket_heap_enter(heap, PICKET_CALL_ITERATE);
    probe view;
    picket_status status = picket_probe_open(&view, heap, PICKET_CALL_ITERATE);
    while (status == PICKET_OK && view.block < top_limit(heap)) {
        if (view.state == STATE_DAMAGED) {
            status = picket_blame_header(&view);
            continue;
        }
        picket_heap_block info;
        describe(&view, &info);
        if (!visit(&info, context)) {
            break;
        }
        picket_probe_step(&view);
    }
    if (status != PICKET_OK && handling == REPORT_FAULT) {
        picket_heap_report(&view);
    }
    picket_heap_leave(heap, PICKET_CALL_ITERATE);
    return status;
}

picket_status picket_heap_iterate(const picket_heap *heap, picket_heap_visitor *visit,
                                  void *context) {
    return visit_blocks(heap, visit, context, REPORT_FAULT);
}

/* Runs of free and held blocks, which a request in need would merge. */
typedef struct freed_runs {
    size_t present;
    size_t longest;
} freed_runs;

static bool measure_run(const picket_heap_block *block, void *context) {
    freed_runs *const runs = context;
    const bool may_merge = block->state == PICKET_BLOCK_FREE || block->state == PICKET_BLOCK_HELD;
    runs->present = may_merge ? runs->present + block->span : 0;
    runs->longest = runs->present > runs->longest ? runs->present : runs->longest;
    return true;
}

bool picket_heap_largest_request(const picket_heap *heap, size_t *size) {
    freed_runs runs = {0, 0};
    const bool fits =
        visit_blocks(heap, measure_run, &runs, KEEP_QUIET) == PICKET_OK && runs.longest != 0;
    *size = fits ? runs.longest - HEADER_BYTES : 0;
    return fits;
}

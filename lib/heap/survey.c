/* Looking at a heap without changing it: statistics, iteration, the largest request. */
#include "heap/fault.h"
#include "heap/inspect.h"
#include "heap/lists.h"
#include "heap/pool.h"
#include "heap/quarantine.h"

picket_heap_stats picket_heap_get_stats(const picket_heap *heap) {
    picket_heap_stats stats;
    picket_heap_enter(heap, PICKET_CALL_SIZE);
    const tally live = heap->allocated - heap->freed;
    const heap_span untouched = top_limit(heap) - heap->top;
    const bool untouched_stands_alone =
        untouched != 0 && left_flag_of(read_header(heap, heap->top)) != 0;
    stats.region_bytes = top_limit(heap) + HEADER_BYTES;
    stats.overhead_bytes = heap->setup.first + HEADER_BYTES;
    stats.live_blocks = tally_blocks(live);
    stats.requested_bytes = tally_bytes(live);
    stats.held_blocks = tally_blocks(heap->held);
    stats.held_bytes = tally_bytes(heap->held);
    stats.free_blocks = tally_blocks(heap->free) + untouched_stands_alone;
    stats.free_bytes = tally_bytes(heap->free) + untouched;
    stats.retired_bytes = heap->retired_bytes;
    stats.used_bytes = stats.region_bytes - stats.overhead_bytes - stats.held_bytes -
                       stats.free_bytes - stats.retired_bytes;
    stats.high_water = heap->top + HEADER_BYTES;
    picket_heap_leave(heap, PICKET_CALL_SIZE);
    return stats;
}

/* NULL for a head, the end of a queue, or a damaged link. */
static void *linked_payload(const picket_heap *heap, uint64_t block) {
    return block < heap->top && is_block_place(heap, (uintptr_t)block)
               ? payload_of(heap, (heap_offset)block)
               : NULL;
}

static void describe(const picket_heap *heap, heap_offset block, block_header header,
                     picket_heap_block *info) {
    const block_state state = state_of(header);
    const heap_span room = room_at(heap, block);
    picket_wipe(info, sizeof *info);
    info->address = payload_of(heap, block);
    info->span = span_of(header);
    info->size = requested_size(header);
    if (state == STATE_HELD) {
        info->state = PICKET_BLOCK_HELD;
        info->list = (uint32_t)queue_index(heap, span_of(header));
        info->next =
            linked_payload(heap, read_queue_link(heap, block, span_of(read_header(heap, block))));
    } else if (room != 0) {
        info->state = PICKET_BLOCK_FREE;
        info->span = room;
        info->size = room - HEADER_BYTES;
        info->list = (uint32_t)list_for(heap, state == STATE_FREE ? span_of(header) : room);
        if (state == STATE_FREE) {
            info->next = linked_payload(heap, block_of(read_link(heap, node_of(block), NEXT)));
            info->prev = linked_payload(heap, block_of(read_link(heap, node_of(block), PREV)));
        }
    } else {
        info->state = state == STATE_LIVE ? PICKET_BLOCK_LIVE : PICKET_BLOCK_RETIRED;
    }
}

static picket_status visit_blocks(const picket_heap *heap, picket_heap_visitor *visit,
                                  void *context, picket_fault *fault) {
    if (!picket_heap_control_holds(heap)) {
        return picket_blame_heap(heap, PICKET_RULE_CONTROL, 0, fault);
    }
    for (heap_offset block = heap->setup.first, left = 0; block < top_limit(heap);) {
        const block_header header = read_header(heap, block);
        if (!header_is_sound(heap, block, header)) {
            return picket_blame_header(heap, left, block, fault);
        }
        picket_heap_block info;
        describe(heap, block, header, &info);
        left = block;
        block += (heap_span)info.span;
        if (!visit(&info, context)) {
            break;
        }
    }
    return PICKET_OK;
}

picket_status picket_heap_iterate(const picket_heap *heap, picket_heap_visitor *visit,
                                  void *context) {
    picket_fault fault;
    picket_heap_enter(heap, PICKET_CALL_ITERATE);
    const picket_status status = visit_blocks(heap, visit, context, &fault);
    if (status != PICKET_OK) {
        picket_heap_report(heap, PICKET_CALL_ITERATE, &fault);
    }
    picket_heap_leave(heap, PICKET_CALL_ITERATE);
    return status;
}

/* Runs of free and held blocks, which a request in need would merge. */
typedef struct freed_runs {
    size_t present;
    size_t longest;
} freed_runs;

static bool measure_run(const picket_heap_block *block, void *context) {
    freed_runs *const runs = context;
    const bool is_freed = block->state == PICKET_BLOCK_FREE || block->state == PICKET_BLOCK_HELD;
    runs->present = is_freed ? runs->present + block->span : 0;
    runs->longest = runs->present > runs->longest ? runs->present : runs->longest;
    return true;
}

bool picket_heap_largest_request(const picket_heap *heap, size_t *size) {
    freed_runs runs = {0, 0};
    picket_fault fault;
    picket_heap_enter(heap, PICKET_CALL_ITERATE);
    const bool fits = visit_blocks(heap, measure_run, &runs, &fault) == PICKET_OK && runs.longest;
    picket_heap_leave(heap, PICKET_CALL_ITERATE);
    *size = fits ? runs.longest - HEADER_BYTES : 0;
    return fits;
}

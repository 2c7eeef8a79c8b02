/* No write of a script can make a true tag or mutual links, so most of the walker's rules would
 * never be broken. This breaks them around one block, with the heap's own tools. */
#include "heap/lists.h"
#include "heap/quarantine.h"
#include "script/heap_state.h"

typedef struct forgery {
    script_run *run;
    picket_heap *heap;
    const void *truth; /* a copy of all that the heap has used */
    size_t used;
    heap_offset block;
    block_header header;
    heap_span span;
} forgery;

static picket_fault walk_and_put_back(const forgery *lie) {
    picket_fault fault = {0};
    picket_heap_check(lie->heap, &fault);
    __builtin_memcpy(lie->heap, lie->truth, lie->used);
    return fault;
}

/* `at` is the byte that the fault must name. For the rule NONE, the walker must pass. */
static void expect(const forgery *lie, picket_rule rule, heap_offset at) {
    const picket_fault fault = walk_and_put_back(lie);
    const uintptr_t named = (uintptr_t)fault.block + (uintptr_t)fault.offset - (uintptr_t)lie->heap;
    if (fault.rule != rule ||
        (rule != PICKET_RULE_NONE && (fault.kind != PICKET_CORRUPT || named != at))) {
        run_fail(lie->run, fault.kind == PICKET_OK ? SCRIPT_RULE_MISSED : SCRIPT_RULE_DIAGNOSIS, 0,
                 0, "the walker names the rule that a false record breaks, and its place",
                 "it named '%s' at %zu, not '%s' at %zu", picket_rule_name(fault.rule),
                 (size_t)named, picket_rule_name(rule), at);
    }
}

static void rewrite(const forgery *lie, size_t extent, block_flags flags) {
    write_header(lie->heap, lie->block, extent, flags);
}

static void forge_header(const forgery *lie) {
    picket_heap *const heap = lie->heap;
    const block_flags flags = state_of(lie->header) | left_flag_of(lie->header);
    rewrite(lie, extent_of(lie->header), flags ^ LEFT_FREE);
    expect(lie, PICKET_RULE_NEIGHBOUR_BIT, lie->block);
    rewrite(lie, heap->top - lie->block + 1, flags);
    expect(lie, PICKET_RULE_TILING, lie->block);
    rewrite(lie, HEADER_BYTES - 1, flags);
    expect(lie, PICKET_RULE_TILING, lie->block);
    if (left_flag_of(lie->header) != 0) {
        rewrite(lie, lie->span, STATE_FREE | LEFT_FREE);
        expect(lie, PICKET_RULE_COALESCED, lie->block);
    }
    const block_flags last_flag = left_flag_of(read_header(heap, heap->top));
    write_header(heap, heap->top, GRANULE, STATE_RETIRED | last_flag);
    expect(lie, PICKET_RULE_TILING, heap->top);
    write_header(heap, heap->top, 0, STATE_LIVE | last_flag);
    expect(lie, PICKET_RULE_TILING, heap->top);
}

static void forge_live(const forgery *lie) {
    picket_heap *const heap = lie->heap;
    rewrite(lie, lie->span, STATE_RETIRED | left_flag_of(lie->header));
    expect(lie, PICKET_RULE_COUNTERS, offsetof(picket_heap, frees));
    heap->latest = (stored_offset)lie->block;
    expect(lie, PICKET_RULE_QUARANTINE, offsetof(picket_heap, latest));

    held_queue *const queue = queue_for(heap, lie->span);
    if (lie->span <= heap->setup.queued_span && fits_window(heap, queue, lie->span)) {
        const bool is_full = held_blocks(heap) == heap->setup.held_block_cap ||
                             heap->count.held.bytes > heap->setup.held_byte_cap;
        block_site site;
        locate(heap, &site, lie->block, reach_of(extent_of(lie->header)));
        enqueue(heap, queue, site);
        rewrite(lie, extent_of(lie->header), STATE_HELD | left_flag_of(lie->header));
        count_freed(heap, site.reach);
        __builtin_memset(payload_of(heap, lie->block), 0, lie->span - GRANULE);
        expect(lie, is_full ? PICKET_RULE_QUARANTINE : PICKET_RULE_NONE,
               offsetof(picket_heap, latest));
    }
    /* It joins the first list that has blocks, second in line. */
    const list_index list = first_filled_list(heap, 0);
    if (list < heap->setup.lists && extent_of(lie->header) >= HEADER_BYTES + LINK_BYTES) {
        const heap_offset first = read_link(heap, head_of(heap, list), NEXT);
        connect(heap, node_of(lie->block), read_link(heap, first, NEXT));
        connect(heap, first, node_of(lie->block));
        expect(lie, PICKET_RULE_LINK, first);
    }
}

static void put_first_on(const forgery *lie, list_index list) {
    picket_heap *const heap = lie->heap;
    unlist_block(heap, lie->block, lie->span);
    *bitmap_word(heap, list / BITMAP_WORD_BITS) |= 1U << list % BITMAP_WORD_BITS;
    heap->bitmap_summary |= (uint16_t)(1U << list / BITMAP_WORD_BITS);
    count_in(&heap->count.free, lie->span);
    fill_gap(heap, lie->block, lie->span, read_link(heap, head_of(heap, list), NEXT));
}

static void forge_free(const forgery *lie) {
    picket_heap *const heap = lie->heap;
    const list_index list = list_for(heap, lie->span);
    const heap_offset first = read_link(heap, head_of(heap, list), NEXT);
    unlist_block(heap, lie->block, lie->span);
    count_in(&heap->count.free, lie->span);
    expect(lie, PICKET_RULE_LISTED, heap->setup.heads);
    if (heap->setup.lists > 1) {
        put_first_on(lie, (list + 1) % heap->setup.lists);
        expect(lie, PICKET_RULE_RIGHT_LIST, node_of(lie->block));
    }
    const bool descends = has_mode(heap, MODE_ADDRESS_ORDER) && first != node_of(lie->block);
    put_first_on(lie, list);
    expect(lie, descends ? PICKET_RULE_ORDER : PICKET_RULE_NONE, first);
}

static void forge_held(const forgery *lie) {
    picket_heap *const heap = lie->heap;
    held_queue *const queue = queue_for(heap, lie->span);
    const heap_offset place = (heap_offset)((uintptr_t)queue - (uintptr_t)heap);
    const heap_offset oldest = queue->oldest;
    store64(heap, queue_link_of(lie->block, lie->span),
            key_of(heap, lie->block) ^ lie->block * ENCODER);
    expect(lie, PICKET_RULE_QUARANTINE, place);

    queue->oldest = (stored_offset)next_held(heap, oldest, lie->span);
    queue->newest = queue->oldest != 0 ? queue->newest : 0;
    queue->bytes -= (uint32_t)lie->span;
    expect(lie, PICKET_RULE_LISTED, heap->setup.heads);

    const size_t other = (queue_index(heap, lie->span) + 1) % queue_count(heap);
    if (heap->queues[other].oldest == 0) {
        heap->queues[other] = *queue;
        *queue = (held_queue){0};
        expect(lie, PICKET_RULE_RIGHT_LIST, node_of(oldest));
    }
    if (oldest != queue->newest) {
        heap->latest = (stored_offset)oldest;
        expect(lie, PICKET_RULE_QUARANTINE, offsetof(picket_heap, latest));
        const bool is_past_window = queue->bytes > heap->setup.window;
        queue->unchecked ^= GRANULE;
        expect(lie, is_past_window ? PICKET_RULE_QUARANTINE : PICKET_RULE_NONE, place);
    }
}

void script_heap_forge_records(script_run *run, const picket_heap_block *block) {
    const script_memory *const memory = run->options.memory;
    picket_heap *const heap = ((const heap_state *)run->state)->heap;
    const size_t used = heap->top + HEADER_BYTES;
    void *const truth = memory->obtain(memory->context, used);
    if (truth == NULL) {
        run_out_of_memory(run);
        return;
    }
    __builtin_memcpy(truth, heap, used);
    const heap_offset at = (uintptr_t)block->address - (uintptr_t)heap - HEADER_BYTES;
    const forgery lie = {run, heap, truth, used, at, read_header(heap, at), block->span};
    forge_header(&lie);
    if (block->state == PICKET_BLOCK_LIVE) {
        forge_live(&lie);
    } else if (block->state == PICKET_BLOCK_FREE) {
        forge_free(&lie);
    } else {
        forge_held(&lie);
    }
    memory->release(memory->context, truth, used);
}

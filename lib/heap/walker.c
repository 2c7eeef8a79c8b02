/* The walker. A pass goes through stages: the control block, the blocks in address order, each free
 * list, each queue, and the totals. It can stop after any unit of work. */
#include "heap/walker.h"

#include "heap/lists.h"
#include "heap/quarantine.h"

enum { WIPED_BYTES_PER_UNIT = 256 };
enum { STAGE_START, STAGE_BLOCKS, STAGE_FIRST_LIST };

/* The private part of a picket_heap_cursor. */
typedef struct __attribute__((may_alias)) walk {
    uint32_t stage;
    bool interrupted;  /* the heap changed during this pass */
    uint32_t stamp;    /* of the heap when the last step ended */
    stored_offset at;  /* the block to check, or the last one seen on the present list, or 0 */
    uint32_t progress; /* bytes checked within the block, or within the queue */
    /* The count and summed offsets of freed blocks that were met in memory but not on a list. */
    tally unlisted;
    tallies count;
} walk;

_Static_assert(sizeof(walk) <= sizeof(((picket_heap_cursor *)0)->private_state), "walk must fit");

static heap_offset offset_in(const picket_heap *heap, const void *field) {
    return (heap_offset)((uintptr_t)field - (uintptr_t)heap);
}

HOT_SHARED picket_status next_stage(walk *pass) {
    pass->stage++;
    pass->at = 0;
    pass->progress = 0;
    return PICKET_OK;
}

/* Moves the pass on to the probe's block, and checks its header and what that says of its left
 * neighbour, whose flag it should have. */
HOT_INLINE picket_status check_boundary(probe *view, walk *pass, block_flags left_flag) {
    pass->at = (stored_offset)view->block;
    pass->progress = 0;
    if (UNLIKELY(view->state == STATE_DAMAGED)) {
        return picket_blame_header(view);
    }
    const bool both_free = left_flag != 0 && view->state == STATE_FREE;
    if (UNLIKELY(both_free || view->left_flag != left_flag)) {
        const picket_rule rule = both_free ? PICKET_RULE_COALESCED : PICKET_RULE_NEIGHBOUR_BIT;
        return picket_blame_block(view, PICKET_CORRUPT, rule, view->block);
    }
    return PICKET_OK;
}

static picket_status start_pass(probe *view, walk *pass) {
    picket_wipe(pass, sizeof *pass);
    pass->stage = STAGE_BLOCKS;
    picket_probe_rewind(view);
    return check_boundary(view, pass, 0);
}

/* Checks as much of a free or held block as the budget allows, and notes how far that is. */
HOT_INLINE picket_status check_freed(probe *view, walk *pass, size_t *budget) {
    const size_t from = pass->progress < view->span ? pass->progress : 0;
    size_t to = view->span;
    if (!has_mode(view->heap, MODE_NO_WIPE)) {
        /* Many units in one call are only faster. */
        const size_t spare = BUILT_FOR_SIZE ? 0 : *budget;
        const size_t wanted = (to - from - 1) / WIPED_BYTES_PER_UNIT;
        if (wanted > spare) {
            to = from + (spare + 1) * WIPED_BYTES_PER_UNIT;
        }
        *budget -= wanted < spare ? wanted : spare;
    }
    pass->progress = (uint32_t)to;
    return picket_inspect_freed(view, from, to);
}

HOT_INLINE picket_status check_block(probe *view, walk *pass, size_t *budget) {
    const block_state state = view->state;
    size_t bytes = view->span;
    if (bytes == 0) {
        return next_stage(pass);
    }
    if (state == STATE_LIVE) {
        const picket_status status = picket_inspect_canary(view);
        if (status != PICKET_OK) {
            return status;
        }
        bytes = reach_of(view->extent);
    } else if (state != STATE_RETIRED) {
        const picket_status status = check_freed(view, pass, budget);
        if (status != PICKET_OK || pass->progress != bytes) {
            return status;
        }
        count_in(&pass->unlisted, view->block);
    }
    count_in(&pass->count.by_state[state / 2], bytes);
    picket_probe_step(view);
    return check_boundary(view, pass, state == STATE_FREE ? LEFT_FREE : 0);
}

/* Moves the pass on to the probe's block, which a list or queue has led to. */
HOT_SHARED picket_status arrive(probe *view, walk *pass, picket_rule broken) {
    pass->at = (stored_offset)view->block;
    count_out(&pass->unlisted, view->block);
    return broken == PICKET_RULE_NONE
               ? PICKET_OK
               : picket_blame_block(view, PICKET_CORRUPT, broken, node_of(view->block));
}

/* Checks the bits for one list, and that the last list has none after it. */
HOT_INLINE picket_status check_bitmap(probe *view, list_index list, bool has_blocks) {
    const picket_heap *const heap = view->heap;
    const uint32_t own = list + 1 < heap->setup.lists ? 1 : UINT32_MAX;
    const raw_u32 *const bits = bitmap_word(heap, list / BITMAP_WORD_BITS);
    heap_offset at = offset_in(heap, bits);
    if ((*bits >> list % BITMAP_WORD_BITS & own) == has_blocks) {
        if (((uint32_t)heap->bitmap_summary >> list / BITMAP_WORD_BITS & own) == (*bits != 0)) {
            return PICKET_OK;
        }
        at = offsetof(picket_heap, bitmap_summary);
    }
    return picket_blame_heap(view, PICKET_RULE_BITMAP, at);
}

/* Follows one link. Mutual links cannot form a loop that misses the head, so the list ends. */
HOT_INLINE picket_status check_list_link(probe *view, walk *pass, list_index list) {
    const picket_heap *const heap = view->heap;
    const heap_offset head = head_of(heap, list);
    const heap_offset next = follow(heap, pass->at != 0 ? node_of(pass->at) : head, NEXT);
    if (next != 0 && pass->at == 0 && check_bitmap(view, list, next != head) != PICKET_OK) {
        return PICKET_CORRUPT;
    }
    if (next == head) {
        return next_stage(pass);
    }
    picket_rule broken = PICKET_RULE_NONE;
    if (picket_probe_at(view, block_of(next)) != STATE_FREE) {
        if (pass->at == 0) {
            return picket_blame_heap(view, PICKET_RULE_LINK, head);
        }
        picket_probe_at(view, pass->at);
        broken = PICKET_RULE_LINK;
    } else if (list_for(heap, view->span) != list) {
        broken = PICKET_RULE_RIGHT_LIST;
    } else if (has_mode(heap, MODE_ADDRESS_ORDER) && next < pass->at) {
        broken = PICKET_RULE_ORDER;
    }
    return arrive(view, pass, broken);
}

HOT_INLINE picket_status check_queue_link(probe *view, walk *pass, const held_queue *queue) {
    const picket_heap *const heap = view->heap;
    JOIN(queue);
    const heap_offset next = pass->at != 0 ? next_held(heap, pass->at, view->span) : queue->oldest;
    if (next == 0 && pass->at == queue->newest && pass->progress == queue->bytes) {
        return next_stage(pass);
    }
    /* More bytes than the heap has are a loop. */
    if (picket_probe_at(view, next) != STATE_HELD || view->span > heap->top - pass->progress ||
        (next != queue->unchecked && pass->at != 0 &&
         heap->setup.window - (queue->bytes - pass->progress) < view->span)) {
        return picket_blame_heap(view, PICKET_RULE_QUARANTINE, offset_in(heap, queue));
    }
    pass->progress += (uint32_t)view->span;
    return arrive(view, pass,
                  queue_for(heap, view->span) != queue ? PICKET_RULE_RIGHT_LIST : PICKET_RULE_NONE);
}

static bool caps_hold(probe *view) {
    const picket_heap *const heap = view->heap;
    view->span = 0;
    if (heap->latest != 0 && (picket_probe_at(view, heap->latest) != STATE_HELD ||
                              queue_for(heap, view->span)->newest != view->block)) {
        return false;
    }
    return heap->count.held.bytes - view->span <= heap->setup.held_byte_cap &&
           held_blocks(heap) <= heap->setup.held_block_cap;
}

static picket_status check_totals(probe *view, walk *pass) {
    const picket_heap *const heap = view->heap;
    pass->stage = STAGE_START;
    if (!pass->interrupted) {
        if ((pass->unlisted.blocks | pass->unlisted.bytes) != 0) {
            return picket_blame_heap(view, PICKET_RULE_LISTED, heap->setup.heads);
        }
        pass->count.held.blocks += pass->count.live.blocks;
        pass->count.live.blocks += heap->frees;
        for (size_t word = 0; word < sizeof(tallies) / sizeof(uint32_t); word++) {
            JOIN(word);
            if (((const raw_u32 *)&pass->count)[word] != ((const raw_u32 *)&heap->count)[word]) {
                return picket_blame_heap(view, PICKET_RULE_COUNTERS, offsetof(picket_heap, frees));
            }
        }
    }
    return caps_hold(view)
               ? PICKET_OK
               : picket_blame_heap(view, PICKET_RULE_QUARANTINE, offsetof(picket_heap, latest));
}

/* The heap may have been used or damaged since the last step, so the position is checked anew. */
static picket_status resume(probe *view, walk *pass) {
    const uint32_t stamp = view->heap->count.live.blocks + view->heap->frees;
    const bool changed = pass->stamp != stamp;
    pass->interrupted |= changed;
    if (pass->at != 0) {
        if (changed && pass->stage > STAGE_BLOCKS) {
            next_stage(pass); /* the block may be on another list by now */
        } else if (picket_probe_at(view, pass->at) == STATE_DAMAGED) {
            pass->stage = STAGE_START;
        }
    }
    const picket_status status = pass->stage == STAGE_START ? start_pass(view, pass) : PICKET_OK;
    pass->stamp = stamp;
    return status;
}

/* Works until the budget is spent, a rule breaks, or the pass ends. The probe must be open. */
static picket_status advance(probe *view, walk *pass, size_t budget) {
    picket_status status = resume(view, pass);
    while (status == PICKET_OK && pass->stage != STAGE_START && budget-- > 0) {
        const size_t lists = view->heap->setup.lists;
        const size_t list = (size_t)pass->stage - STAGE_FIRST_LIST;
        if (list == (size_t)STAGE_BLOCKS - STAGE_FIRST_LIST) {
            status = check_block(view, pass, &budget);
        } else if (list < lists) {
            status = check_list_link(view, pass, list);
        } else if (list - lists < queue_count(view->heap)) {
            status = check_queue_link(view, pass, &view->heap->queues[list - lists]);
        } else {
            status = check_totals(view, pass);
        }
        JOIN(status);
    }
    return status;
}

picket_status picket_heap_walk(probe *view) {
    walk pass;
    picket_wipe(&pass, sizeof pass);
    return advance(view, &pass, SIZE_MAX);
}

picket_status picket_heap_check_step(const picket_heap *heap, picket_heap_cursor *cursor,
                                     size_t budget, picket_fault *fault) {
    walk *const pass = (walk *)cursor->private_state;
    probe view;
    /* Entering with a broken seal would abort, and a check never does. */
    uint32_t can_enter = picket_heap_setup_holds(heap);
    if (can_enter) {
        picket_heap_enter(heap, PICKET_CALL_CHECK);
    }
    JOIN(can_enter);
    picket_status status = picket_probe_open(&view, heap, PICKET_CALL_CHECK);
    if (status == PICKET_OK) {
        status = advance(&view, pass, budget != 0 ? budget : 1);
    }
    if (can_enter) {
        picket_heap_leave(heap, PICKET_CALL_CHECK);
    }
    JOIN(status);
    if (status != PICKET_OK) {
        pass->stage = STAGE_START;
        if (fault != NULL) {
            picket_copy(fault, &view.fault, sizeof *fault);
        }
    } else if (pass->stage == STAGE_START) {
        cursor->passes++;
    }
    return status;
}

picket_status picket_heap_check(const picket_heap *heap, picket_fault *fault) {
    picket_heap_cursor cursor;
    picket_wipe(&cursor, sizeof cursor);
    return picket_heap_check_step(heap, &cursor, SIZE_MAX, fault);
}

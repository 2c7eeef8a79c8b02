/* The walker. A pass has four phases: the control block, the blocks in address order, the free
 * lists, and the queues; it ends with the totals. It can stop after any unit of work. */
#include "heap/walker.h"

#include "heap/inspect.h"
#include "heap/lists.h"
#include "heap/quarantine.h"

enum { WIPED_BYTES_PER_UNIT = 256 };

typedef enum walk_phase { PHASE_START, PHASE_BLOCKS, PHASE_LISTS, PHASE_QUEUES } walk_phase;

/* The private part of a picket_heap_cursor. */
typedef struct __attribute__((may_alias)) walk {
    tally stamp; /* of the heap when the last step ended */
    tally live;
    tally held;
    tally free;
    /* The count and summed offsets of freed blocks that were met in memory but not on a list. */
    tally unlisted;
    uint32_t retired_bytes;
    stored_offset at;  /* the block to check, or the last one seen on the present list, or 0 */
    uint32_t progress; /* bytes checked within the block, or within the queue */
    uint16_t index;    /* the present list or queue */
    uint8_t phase;
    bool interrupted; /* the heap changed during this pass */
} walk;

_Static_assert(sizeof(walk) <= sizeof(((picket_heap_cursor *)0)->private_state), "walk must fit");

static tally change_stamp(const picket_heap *heap) {
    return heap->allocated + heap->freed;
}

static heap_offset offset_in(const picket_heap *heap, const void *field) {
    return (heap_offset)((uintptr_t)field - (uintptr_t)heap);
}

static picket_status blame_freed(const picket_heap *heap, picket_rule rule, heap_offset block,
                                 picket_fault *fault) {
    return picket_blame_block(heap, PICKET_CORRUPT, rule, block, node_of(block), fault);
}

/* Checks the header at `right` and what it says of its left neighbour, which is 0 for the first. */
HOT_INLINE picket_status check_boundary(const picket_heap *heap, heap_offset left,
                                        bool left_is_free, heap_offset right, picket_fault *fault) {
    const block_header header = read_header(heap, right);
    if (UNLIKELY(!header_is_sound(heap, right, header))) {
        return picket_blame_header(heap, left, right, fault);
    }
    if (UNLIKELY(left_is_free && state_of(header) == STATE_FREE)) {
        return picket_blame_block(heap, PICKET_CORRUPT, PICKET_RULE_COALESCED, right, right, fault);
    }
    if (UNLIKELY(left_is_free != (left_flag_of(header) == 0))) {
        return picket_blame_block(heap, PICKET_CORRUPT, PICKET_RULE_NEIGHBOUR_BIT, right, right,
                                  fault);
    }
    return PICKET_OK;
}

static picket_status start_pass(const picket_heap *heap, walk *pass, picket_fault *fault) {
    uint32_t summary = 0;
    const uint32_t words = bitmap_words(heap->setup.lists);
    for (uint32_t word = 0; word < words; word++) {
        summary |= (uint32_t)(*bitmap_word(heap, word) != 0) << word;
    }
    const uint32_t last_bit = (heap->setup.lists - 1U) % BITMAP_WORD_BITS;
    if (summary != heap->bitmap_summary || *bitmap_word(heap, words - 1) >> last_bit > 1) {
        return picket_blame_heap(heap, PICKET_RULE_BITMAP, offset_in(heap, &heap->bitmap_summary),
                                 fault);
    }
    picket_wipe(pass, sizeof *pass);
    pass->phase = PHASE_BLOCKS;
    pass->at = heap->setup.first;
    return check_boundary(heap, 0, false, pass->at, fault);
}

/* Checks as much of a free or held block as the budget allows. Its progress ends at 0 if done. */
static picket_status check_freed(const picket_heap *heap, walk *pass, heap_span span,
                                 size_t *budget, picket_fault *fault) {
    const size_t from = pass->progress < span ? pass->progress : 0;
    size_t more_units = (span - from - 1) / WIPED_BYTES_PER_UNIT;
    size_t to = span;
    pass->progress = 0;
    if (has_mode(heap, MODE_NO_WIPE)) {
        more_units = 0;
    } else if (more_units > *budget) {
        more_units = *budget;
        to = from + (more_units + 1) * WIPED_BYTES_PER_UNIT;
        pass->progress = (uint32_t)to;
    }
    *budget -= more_units;
    return picket_inspect_freed(heap, pass->at, from, to, fault);
}

HOT_INLINE picket_status check_block(const picket_heap *heap, walk *pass, size_t *budget,
                                     picket_fault *fault) {
    const heap_offset block = pass->at;
    if (block == heap->top) {
        pass->phase = PHASE_LISTS;
        pass->at = 0;
        return PICKET_OK;
    }
    const block_header header = read_header(heap, block);
    const block_state state = state_of(header);
    const heap_span span = span_of(header);
    if (state == STATE_LIVE) {
        if (picket_inspect_canary(heap, block, fault) != PICKET_OK) {
            return fault->kind;
        }
        pass->live += tally_of(requested_size(header));
    } else if (state == STATE_RETIRED) {
        pass->retired_bytes += (uint32_t)span;
    } else {
        const picket_status status = check_freed(heap, pass, span, budget, fault);
        if (status != PICKET_OK || pass->progress != 0) {
            return status;
        }
        *(state == STATE_FREE ? &pass->free : &pass->held) += tally_of(span);
        pass->unlisted += tally_of(block);
    }
    pass->progress = 0;
    pass->at = (stored_offset)(block + span);
    return check_boundary(heap, block, state == STATE_FREE, block + span, fault);
}

static bool is_block_in_state(const picket_heap *heap, uint64_t block, block_state state) {
    return block < heap->top && is_block_place(heap, (uintptr_t)block) &&
           header_is(heap, (heap_offset)block, read_header(heap, (heap_offset)block), state);
}

/* Follows one link. Mutual links cannot form a loop that misses the head, so the list ends. */
HOT_INLINE picket_status check_list_link(const picket_heap *heap, walk *pass, picket_fault *fault) {
    const list_index list = pass->index;
    const heap_offset head = head_of(heap, list);
    const heap_offset node = pass->at != 0 ? node_of(pass->at) : head;
    const heap_offset next = next_node(heap, node);
    if (next != head && !is_block_in_state(heap, block_of(next), STATE_FREE)) {
        return node == head ? picket_blame_heap(heap, PICKET_RULE_LINK, head, fault)
                            : blame_freed(heap, PICKET_RULE_LINK, pass->at, fault);
    }
    const raw_u32 *const bits = bitmap_word(heap, list / BITMAP_WORD_BITS);
    if (node == head && (*bits >> list % BITMAP_WORD_BITS & 1) != (next != head)) {
        return picket_blame_heap(heap, PICKET_RULE_BITMAP, offset_in(heap, bits), fault);
    }
    if (next == head) {
        pass->at = 0;
        if (++pass->index == heap->setup.lists) {
            pass->phase = PHASE_QUEUES;
            pass->index = 0;
        }
        return PICKET_OK;
    }
    pass->at = (stored_offset)block_of(next);
    pass->unlisted -= tally_of(pass->at);
    if (list_for(heap, span_of(read_header(heap, pass->at))) != list) {
        return blame_freed(heap, PICKET_RULE_RIGHT_LIST, pass->at, fault);
    }
    if (has_mode(heap, MODE_ADDRESS_ORDER) && next < node) {
        return blame_freed(heap, PICKET_RULE_ORDER, pass->at, fault);
    }
    return PICKET_OK;
}

static picket_status check_caps(const picket_heap *heap, picket_fault *fault) {
    heap_span span = 0;
    bool holds = heap->latest == 0;
    if (is_block_in_state(heap, heap->latest, STATE_HELD)) {
        span = span_of(read_header(heap, heap->latest));
        holds = heap->queues[queue_index(heap, span)].newest == heap->latest;
    }
    return holds && tally_bytes(heap->held) - span <= heap->setup.held_byte_cap &&
                   tally_blocks(heap->held) <= heap->setup.held_block_cap
               ? PICKET_OK
               : picket_blame_heap(heap, PICKET_RULE_QUARANTINE, offset_in(heap, &heap->latest),
                                   fault);
}

static picket_status check_totals(const picket_heap *heap, const walk *pass, picket_fault *fault) {
    if (!pass->interrupted) {
        if (pass->unlisted != 0) {
            return picket_blame_heap(heap, PICKET_RULE_LISTED, heap->heads, fault);
        }
        if (pass->live != heap->allocated - heap->freed || pass->held != heap->held ||
            pass->free != heap->free || pass->retired_bytes != heap->retired_bytes) {
            return picket_blame_heap(heap, PICKET_RULE_COUNTERS, offset_in(heap, &heap->allocated),
                                     fault);
        }
    }
    return check_caps(heap, fault);
}

HOT_INLINE picket_status check_queue_link(const picket_heap *heap, walk *pass,
                                          picket_fault *fault) {
    const held_queue *const queue = &heap->queues[pass->index];
    const uint64_t next =
        pass->at != 0 ? read_queue_link(heap, pass->at, span_of(read_header(heap, pass->at)))
                      : queue->oldest;
    if (next == 0 && pass->at == queue->newest && pass->progress == queue->bytes) {
        pass->at = 0;
        pass->progress = 0;
        if (++pass->index < queue_count(heap)) {
            return PICKET_OK;
        }
        pass->phase = PHASE_START;
        return check_totals(heap, pass, fault);
    }
    const heap_span span = is_block_in_state(heap, next, STATE_HELD)
                               ? span_of(read_header(heap, (heap_offset)next))
                               : 0;
    /* More bytes than the heap has are a loop. */
    if (span == 0 || span > heap->top - pass->progress) {
        return picket_blame_heap(heap, PICKET_RULE_QUARANTINE, offset_in(heap, queue), fault);
    }
    const uint32_t newer_bytes = queue->bytes - pass->progress;
    if (pass->at != 0 && newer_bytes <= heap->setup.window &&
        newer_bytes + span > heap->setup.window && next != queue->unchecked) {
        return picket_blame_heap(heap, PICKET_RULE_QUARANTINE, offset_in(heap, queue), fault);
    }
    pass->progress += (uint32_t)span;
    pass->at = (stored_offset)next;
    pass->unlisted -= tally_of(pass->at);
    if (queue_index(heap, span) != pass->index) {
        return blame_freed(heap, PICKET_RULE_RIGHT_LIST, pass->at, fault);
    }
    return PICKET_OK;
}

/* The heap may have been used or damaged since the last step, so the position is checked anew. */
static void resume(const picket_heap *heap, walk *pass) {
    const bool changed = pass->stamp != change_stamp(heap);
    pass->interrupted |= changed;
    if (pass->phase == PHASE_BLOCKS) {
        if (pass->at > heap->top || !is_sound(heap, pass->at)) {
            pass->phase = PHASE_START;
        }
    } else if (changed && pass->phase != PHASE_START && pass->at != 0) {
        /* The block may be on another list by now. Go on with the next list. */
        pass->at = 0;
        pass->progress = 0;
        if (++pass->index == (pass->phase == PHASE_LISTS ? heap->setup.lists : queue_count(heap))) {
            pass->index = 0;
            pass->phase = PHASE_QUEUES;
        }
    } else if (pass->at != 0 && (pass->at > heap->top || !is_sound(heap, pass->at))) {
        pass->phase = PHASE_START; /* its header says where its link is */
    }
}

/* Works until the budget is spent, a rule breaks, or the pass ends. */
static picket_status advance(const picket_heap *heap, walk *pass, size_t budget,
                             picket_fault *fault) {
    picket_status status = PICKET_OK;
    if (!picket_heap_control_holds(heap)) {
        status = picket_blame_heap(heap, PICKET_RULE_CONTROL, 0, fault);
    } else {
        resume(heap, pass);
        if (pass->phase == PHASE_START) {
            status = start_pass(heap, pass, fault);
        }
    }
    while (status == PICKET_OK && pass->phase == PHASE_BLOCKS && budget > 0) {
        budget--;
        status = check_block(heap, pass, &budget, fault);
    }
    for (; status == PICKET_OK && pass->phase == PHASE_LISTS && budget > 0; budget--) {
        status = check_list_link(heap, pass, fault);
    }
    for (; status == PICKET_OK && pass->phase == PHASE_QUEUES && budget > 0; budget--) {
        status = check_queue_link(heap, pass, fault);
    }
    if (status != PICKET_OK) {
        pass->phase = PHASE_START;
    }
    pass->stamp = change_stamp(heap);
    return status;
}

picket_status picket_heap_walk(const picket_heap *heap, picket_fault *fault) {
    walk pass;
    picket_wipe(&pass, sizeof pass);
    return advance(heap, &pass, SIZE_MAX, fault);
}

picket_status picket_heap_check_step(const picket_heap *heap, picket_heap_cursor *cursor,
                                     size_t budget, picket_fault *fault) {
    picket_fault unwanted;
    fault = fault != NULL ? fault : &unwanted;
    walk *const pass = (walk *)cursor->private_state;
    /* Entering with a broken seal would abort, and a check never does. */
    if (!picket_heap_setup_holds(heap)) {
        return picket_blame_heap(heap, PICKET_RULE_CONTROL, 0, fault);
    }
    picket_heap_enter(heap, PICKET_CALL_CHECK);
    const picket_status status = advance(heap, pass, budget != 0 ? budget : 1, fault);
    picket_heap_leave(heap, PICKET_CALL_CHECK);
    cursor->passes += status == PICKET_OK && pass->phase == PHASE_START;
    return status;
}

picket_status picket_heap_check(const picket_heap *heap, picket_fault *fault) {
    picket_heap_cursor cursor;
    picket_wipe(&cursor, sizeof cursor);
    return picket_heap_check_step(heap, &cursor, SIZE_MAX, fault);
}

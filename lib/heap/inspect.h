/* The rules for one block, and who is to blame when one breaks. The walker and the fault path both
 * use these, so that they cannot disagree. Nothing here writes to the heap.
 *
 * Each function that takes a fault returns its kind, and fills it in unless that is PICKET_OK. */
#ifndef PICKET_HEAP_INSPECT_H
#define PICKET_HEAP_INSPECT_H

#include "heap/block.h"

HOT_INLINE bool is_block_place(const picket_heap *heap, uintptr_t at) {
    return at % GRANULE == HEADER_BYTES && at - heap->setup.first < heap->top - heap->setup.first;
}

/* Whether the fields describe a block that can stand here, the sentinel included. */
HOT_INLINE bool fields_fit(const picket_heap *heap, heap_offset block, block_header header) {
    const block_state state = state_of(header);
    const heap_span span = span_of(header);
    if (block == heap->top) {
        return span == 0 && state == STATE_RETIRED;
    }
    const uint32_t known_states =
        1U << STATE_FREE | 1U << STATE_LIVE | 1U << STATE_HELD | 1U << STATE_RETIRED;
    return (known_states >> state & 1) != 0 && span <= heap->top - block &&
           span >= HEADER_BYTES + slack_of(header);
}

HOT_INLINE bool header_is_sound(const picket_heap *heap, heap_offset block, block_header header) {
    return tag_holds(heap, block, header) && fields_fit(heap, block, header);
}

/* The next header after the one at `block`; past a damaged one, the next that is sound. */
HIDDEN heap_offset picket_next_header(const picket_heap *heap, heap_offset block);

/* What a damaged header was, if one byte or only its last four changed; otherwise 0. */
HIDDEN COLD block_header picket_original_header(const picket_heap *heap, heap_offset block);

/* Damage at `at` that belongs to no block. */
HIDDEN COLD picket_status picket_blame_heap(const picket_heap *heap, picket_rule rule,
                                            heap_offset at, picket_fault *fault);

/* Damage at `at` that belongs to the block with this sound header. */
HIDDEN COLD picket_status picket_blame_block(const picket_heap *heap, picket_status kind,
                                             picket_rule rule, heap_offset block, heap_offset at,
                                             picket_fault *fault);

/* For a header that is not sound. `left` is its left neighbour, or 0. */
HIDDEN COLD picket_status picket_blame_header(const picket_heap *heap, heap_offset left,
                                              heap_offset block, picket_fault *fault);

/* The rest take a block whose header is sound. */

HIDDEN picket_status picket_inspect_canary(const picket_heap *heap, heap_offset block,
                                           picket_fault *fault);

/* Checks a free or held block between the offsets `from` and `to` within it, which are multiples
 * of GRANULE: its links, its wiped bytes and its footer. */
HIDDEN picket_status picket_inspect_freed(const picket_heap *heap, heap_offset block, uint32_t from,
                                          uint32_t to, picket_fault *fault);

#endif

/* The rules for one block, and who is to blame when one breaks. The walker and the fault path both
 * use these, so that they cannot disagree. Nothing here writes to the heap.
 *
 * Each function that takes a fault returns its kind, and fills it in unless that is PICKET_OK. */
#ifndef PICKET_HEAP_INSPECT_H
#define PICKET_HEAP_INSPECT_H

#include "heap/block.h"

HOT_INLINE bool is_block_place(const picket_heap *heap, uintptr_t at) {
    return at % GRANULE == HEADER_BYTES && at >= heap->setup.first && at < heap->top;
}

/* Whether the fields describe a block that can stand here, the sentinel included. */
HOT_INLINE bool fields_fit(const picket_heap *heap, heap_offset block, block_header header) {
    const block_state state = state_of(header);
    if (block == heap->top) {
        return header >> EXTENT_SHIFT == 0 && state == STATE_RETIRED;
    }
    const bool is_known =
        state == STATE_FREE || state == STATE_LIVE || state == STATE_HELD || state == STATE_RETIRED;
    return is_known && header >= make_header(HEADER_BYTES, 0) &&
           header_is(heap, block, header, state);
}

HOT_INLINE bool header_is_sound(const picket_heap *heap, heap_offset block, block_header header) {
    return tag_holds(header) && fields_fit(heap, block, header);
}

HOT_INLINE bool is_sound(const picket_heap *heap, heap_offset block) {
    return header_is_sound(heap, block, read_header(heap, block));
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
HIDDEN picket_status picket_inspect_freed(const picket_heap *heap, heap_offset block, size_t from,
                                          size_t to, picket_fault *fault);

#endif

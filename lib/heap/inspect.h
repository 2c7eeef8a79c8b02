/* The rules for one block, and who is to blame when one breaks. The walker and the fault path both
 * use these, so that they cannot disagree. Nothing here writes to the heap.
 *
 * Each function that returns a status has filled in the probe's fault, unless that is PICKET_OK. */
#ifndef PICKET_HEAP_INSPECT_H
#define PICKET_HEAP_INSPECT_H

#include "heap/block.h"

/* A look at one block of a heap that may be damaged anywhere. */
typedef struct probe {
    picket_fault fault;
    const picket_heap *heap;
    heap_offset left; /* the block that the probe stepped from, or 0 */
    heap_offset block;
    uint32_t state; /* a block_state; after STATE_DAMAGED, the rest has no meaning */
    block_flags left_flag;
    size_t extent;
    heap_span span;
} probe;

HOT_INLINE bool is_block_place(const picket_heap *heap, heap_offset at) {
    return at % GRANULE == HEADER_BYTES && at >= heap->setup.first && at < heap->top;
}

HOT_INLINE bool is_freed(block_state state) {
    return (uint32_t)state - STATE_HELD <= STATE_FREE - STATE_HELD;
}

/* Checks the control block and, if that holds, puts the probe on the first block. */
HIDDEN picket_status picket_probe_open(probe *view, const picket_heap *heap, picket_call call);

/* Puts the probe back on the first block. */
HIDDEN NOINLINE void picket_probe_rewind(probe *view);

/* Puts the probe on any offset. It is damaged unless a sound header is there: one with a true tag,
 * whose fields describe a block that can stand at that place. */
HIDDEN block_state picket_probe_at(probe *view, heap_offset block);

/* The same verdict, with no probe to move. */
HIDDEN block_state picket_state_at(const picket_heap *heap, heap_offset block);

/* The next header; past a damaged one, the next that is sound. */
HIDDEN heap_offset picket_probe_right(const probe *view);

/* Moves to that header. */
HIDDEN block_state picket_probe_step(probe *view);

/* Gives a probe on a damaged header the fields that this had, if one byte or only its last four
 * changed. Returns the first changed byte, if that is known, or else the block. */
HIDDEN COLD heap_offset picket_probe_restore(probe *view);

/* Damage at `at` that belongs to no block. */
HIDDEN COLD picket_status picket_blame_heap(probe *view, picket_rule rule, heap_offset at);

/* Damage at `at` that belongs to the probe's block. */
HIDDEN COLD picket_status picket_blame_block(probe *view, picket_status kind, picket_rule rule,
                                             heap_offset at);

/* For a probe on a damaged header. */
HIDDEN COLD picket_status picket_blame_header(probe *view);

/* For a probe on a live block. */
HIDDEN picket_status picket_inspect_canary(probe *view);

/* Stands in for pass_gate in a build for size, and is slower. */
HIDDEN size_t picket_live_extent(const picket_heap *heap, heap_offset block);

/* Checks a free or held block between the offsets `from` and `to` within it, which are multiples
 * of GRANULE: its links, its wiped bytes and its footer. */
HIDDEN picket_status picket_inspect_freed(probe *view, size_t from, size_t to);

#endif

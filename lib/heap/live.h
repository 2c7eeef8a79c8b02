/* A block's passage into and out of the program's hands, shared by alloc, realloc and free. */
#ifndef PICKET_HEAP_LIVE_H
#define PICKET_HEAP_LIVE_H

#include "heap/fault.h"
#include "heap/inspect.h"
#include "heap/pool.h"
#include "heap/quarantine.h"

typedef struct live_block {
    heap_offset at; /* 0 if the pointer did not pass */
    block_header header;
} live_block;

/* The one gate from a caller's pointer to trusted metadata. It reads only inside the heap. */
HOT_INLINE live_block pass_gate(const picket_heap *heap, const void *pointer) {
    const live_block refused = {0, 0};
    const uintptr_t at = (uintptr_t)pointer - (uintptr_t)heap - HEADER_BYTES;
    if (UNLIKELY(!is_block_place(heap, at))) {
        return refused;
    }
    const live_block block = {(heap_offset)at, load64(heap, (heap_offset)at)};
    if (UNLIKELY(!header_is(heap, block.at, block.header, STATE_LIVE))) {
        return refused;
    }
    const heap_offset right = block.at + span_of(block.header);
    if (UNLIKELY(!canary_holds(heap, block.at, block.header) ||
                 !tag_holds(heap, right, load64(heap, right)))) {
        return refused;
    }
    return block;
}

typedef enum block_contents { CONTENTS_NEW, CONTENTS_KEPT } block_contents;

/* Gives a block its canary and live header, and counts it. Returns its payload. */
HOT_INLINE void *make_live(picket_heap *heap, heap_offset block, uint32_t size, uint32_t left_flag,
                           block_contents contents) {
    const heap_span span = span_for(size);
    const uint32_t slack = span - HEADER_BYTES - size;
    const uint64_t canary = canary_of(heap, block);
    for (uint32_t half = 0; half < GRANULE; half += sizeof canary) {
        const heap_offset at = block + span - GRANULE + half;
        const uint64_t mask = canary_mask(slack, half);
        const uint64_t payload = contents == CONTENTS_KEPT ? load64(heap, at) & ~mask : 0;
        store64(heap, at, payload | (canary & mask));
    }
    /* After the canary, since the smallest block's first half is its header. */
    write_header(heap, block, span, STATE_LIVE | left_flag, slack);
    heap->allocated += tally_of(size);
    return payload_of(heap, block);
}

/* What a request that found no room tries, in turn. The block just freed is its last resort. */
typedef enum relief {
    RELIEF_FLUSH,
    RELIEF_GROW,
    RELIEF_LATEST,
    RELIEF_GROW_LESS, /* the latest may have joined the free memory at the end */
    RELIEF_NONE,
} relief;

/* Tries to make room for `span` bytes, which may start at the block `resized`, or 0. Returns false
 * on damage. */
HIDDEN bool picket_heap_relieve(picket_heap *heap, relief step, heap_span span,
                                heap_offset resized);

/* Frees a block that has passed the gate. Returns false on damage, with the block still live. */
HIDDEN bool picket_heap_discard(picket_heap *heap, heap_offset block);

/* Allocates without relief. Returns the block's offset, FOUND_NOTHING or FOUND_DAMAGE. */
HIDDEN heap_offset picket_heap_try_alloc(picket_heap *heap, uint32_t size, search_depth depth);

#endif

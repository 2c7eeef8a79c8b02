/* Free memory as a whole: the listed blocks and the untouched end. Splits and merges.
 *
 * A function here that meets damage returns at once, and reports nothing. It leaves the headers
 * true, but maybe not the lists: the caller must then call picket_heap_salvage. */
#ifndef PICKET_HEAP_POOL_H
#define PICKET_HEAP_POOL_H

#include "heap/block.h"

/* Where a search ends: at a block's offset, or one of these. */
enum {
    FOUND_NOTHING = 0,
    FOUND_DAMAGE = 1,
    FOUND_REPORTED = 2, /* damage that needs no more salvage; only realloc has this */
};

/* Empties the lists and the queues, and forgets all but the live blocks. */
HIDDEN void picket_pool_reset(picket_heap *heap);

/* The bytes that can be taken at a verified header: 0 unless it is free or the sentinel. */
static inline heap_span room_at(const picket_heap *heap, heap_offset block) {
    const heap_span span = extent_if(heap, block, STATE_FREE);
    return block + span == heap->top ? top_limit(heap) - block : span;
}

HOT_SHARED void place_sentinel(picket_heap *heap, heap_offset top) {
    write_header(heap, top, 0, STATE_RETIRED);
    heap->top = (stored_offset)top;
}

/* Clears a header and its links once they are inside another block. Stale ones would verify. */
HOT_INLINE void scrub_start(picket_heap *heap, heap_offset block) {
    store64(heap, block, 0);
    store64(heap, block + HEADER_BYTES, 0);
}

/* Takes `span` bytes from the start of the room at `block`. The caller gives them a header. */
HIDDEN bool picket_pool_take(picket_heap *heap, heap_offset block, heap_span span);

/* Takes `span` bytes that lie `lead` bytes into the room at `block`; the lead stays free. They get
 * a retired header, with the true left flag, for the caller to replace. */
HIDDEN bool picket_pool_take_after(picket_heap *heap, heap_offset block, heap_span lead,
                                   heap_span span);

/* Makes a live block at the start of the room at `at`. Returns `at`, or FOUND_DAMAGE. */
HIDDEN heap_offset picket_pool_alloc_at(picket_heap *heap, heap_offset at, size_t size);

typedef enum release_contents { ALREADY_WIPED, NEEDS_WIPING } release_contents;

/* Makes a busy range free, merged with its free neighbours. On damage the range is unchanged. */
HIDDEN bool picket_pool_release(picket_heap *heap, heap_offset block, heap_span span,
                                block_flags left_flag, release_contents contents);

#endif

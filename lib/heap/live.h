/* A block's passage into and out of the program's hands, shared by alloc, realloc and free. */
#ifndef PICKET_HEAP_LIVE_H
#define PICKET_HEAP_LIVE_H

#include "heap/fault.h"
#include "heap/fit.h"
#include "heap/inspect.h"
#include "heap/quarantine.h"

/* Where the header of the caller's pointer would be. It may be any value. */
HOT_INLINE heap_offset place_of(const picket_heap *heap, const void *pointer) {
    heap_offset at = (uintptr_t)pointer - (uintptr_t)heap - HEADER_BYTES;
    OPAQUE(at);
    return at;
}

HOT_INLINE void *pointer_at(const picket_heap *heap, heap_offset place) {
    return (void *)((uintptr_t)heap + place + HEADER_BYTES);
}

/* The one gate from such a place to trusted metadata. It reads only inside the heap. */
HOT_INLINE bool pass_gate(const picket_heap *heap, heap_offset at, live_block *block) {
    if (UNLIKELY((at + HEADER_BYTES) % GRANULE != 0 || at >= heap->top)) {
        return false;
    }
    const block_view view = view_block(heap, at);
    const uint64_t extent = extent_in_state(view.header, STATE_LIVE);
    if (UNLIKELY(extent > heap->top - at)) {
        return false;
    }
    *block = (live_block){at, view.key, (size_t)extent};
    FORGET_MEMORY();
    return LIKELY(tag_holds(read_header(heap, at + span_of_extent(block->extent)))) &&
           LIKELY(canary_holds(heap, *block));
}

/* The fast paths need no lock, no sanitizer, no cap but the window, and no call to wipe. */
HOT_INLINE bool is_fast_size(const picket_heap *heap, size_t size) {
    if (BUILT_FOR_SIZE || UNLIKELY(size >= heap->setup.fast_sizes)) {
        return false;
    }
    ASSUME(size <= MAX_FAST_SPAN - HEADER_BYTES);
    return true;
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
HIDDEN heap_offset picket_heap_try_alloc(picket_heap *heap, size_t size, search_depth depth);

#endif

/* A block's passage into and out of the program's hands, shared by alloc, realloc and free. */
#ifndef PICKET_HEAP_LIVE_H
#define PICKET_HEAP_LIVE_H

#include "heap/fault.h"
#include "heap/fit.h"
#include "heap/quarantine.h"

/* Where the header of the caller's pointer would be. It may be any value. */
HOT_INLINE heap_offset place_of(const picket_heap *heap, const void *pointer) {
    heap_offset at = (uintptr_t)pointer - (uintptr_t)heap - HEADER_BYTES;
    REFRESH(at);
    return at;
}

HOT_INLINE void *pointer_at(const picket_heap *heap, heap_offset place) {
    return (void *)((uintptr_t)heap + place + HEADER_BYTES);
}

/* The gate from such a place to trusted metadata. It reads only inside the heap. Returns the
 * live block's extent, or 0. */
HOT_INLINE size_t pass_gate(const picket_heap *heap, heap_offset at) {
    if (UNLIKELY((at + HEADER_BYTES) % GRANULE != 0 || at >= heap->top)) {
        return 0;
    }
    const size_t extent = extent_if(heap, at, STATE_LIVE);
    return LIKELY(extent != 0) &&
                   LIKELY(tag_holds(read_header(heap, at + span_of_extent(extent)))) &&
                   LIKELY(canary_holds(heap, at, extent))
               ? extent
               : 0;
}

/* The fast paths need no lock, no sanitizer, no cap but the window, and no call to wipe. */
HOT_INLINE bool is_fast_size(const picket_heap *heap, size_t size) {
    if (BUILT_FOR_SIZE || UNLIKELY(size >= heap->setup.fast_sizes)) {
        return false;
    }
    ASSUME(size <= MAX_FAST_SPAN - HEADER_BYTES);
    return true;
}

typedef struct request {
    size_t size;
    heap_span padding;   /* the most that alignment adds */
    heap_offset resized; /* the block that realloc was given, or 0 */
    relief step;         /* the last that was taken */
} request;

/* Makes attempts until one ends, and salvages on damage. Returns the payload, or NULL. */
HIDDEN void *picket_heap_serve(picket_heap *heap, request *wanted);

/* One attempt. Returns the block's offset, or why there is none. */
HIDDEN heap_offset picket_heap_try_resize(picket_heap *heap, const request *wanted);

/* Enters the heap and takes a pointer through the gate, or reports why not. `size` is what the
 * caller says that it requested, or NULL. */
HIDDEN picket_status picket_heap_admit(picket_heap *heap, picket_call call, const void *pointer,
                                       const size_t *size);

/* Frees a block that has passed the gate. Returns false on damage, with the block still live. */
HIDDEN bool picket_heap_discard(picket_heap *heap, heap_offset block);

/* Allocates without relief. Returns the block's offset, FOUND_NOTHING or FOUND_DAMAGE. */
HIDDEN heap_offset picket_heap_try_alloc(picket_heap *heap, size_t size, relief after);

#endif

/* A block's passage into and out of the program's hands, shared by alloc, realloc and free. */
#ifndef PICKET_HEAP_LIVE_H
#define PICKET_HEAP_LIVE_H

#include "heap/fault.h"
#include "heap/fit.h"
#include "heap/inspect.h"
#include "heap/quarantine.h"

/* Where the header of the caller's pointer would be. It may be any value. */
HOT_INLINE heap_offset place_of(const picket_heap *heap, const void *pointer) {
    return (uintptr_t)pointer - (uintptr_t)heap - HEADER_BYTES;
}

HOT_INLINE void *pointer_at(const picket_heap *heap, heap_offset place) {
    return (void *)((uintptr_t)heap + place + HEADER_BYTES);
}

HOT_INLINE bool could_be_block(const picket_heap *heap, const void *pointer) {
    return LIKELY((uintptr_t)pointer % GRANULE == 0) && LIKELY(place_of(heap, pointer) < heap->top);
}

/* Checks what an overflow would reach: the canary and the next header, which must also have none of
 * the `unwanted` flags. */
HOT_INLINE bool end_holds(const picket_heap *heap, block_site *site, block_flags unwanted,
                          tail_reading how) {
    const block_header fields = ((block_header)1 << FIELD_BITS) - 1;
    if (UNLIKELY(!decodes_within(load64(heap, site->end) - key_of(heap, site->end),
                                 fields - unwanted))) {
        return false;
    }
    REFRESH(site->end);
    REFRESH(site->reach);
    return canary_holds(heap, site, how);
}

/* The gate from a caller's pointer to trusted metadata. It reads only inside the heap. */
HOT_INLINE bool pass_gate(const picket_heap *heap, const void *pointer, block_site *site) {
    if (!could_be_block(heap, pointer)) {
        return false;
    }
    const heap_offset at = place_of(heap, pointer);
    const size_t extent = extent_if(heap, at, STATE_LIVE);
    locate(heap, site, at, reach_of(extent));
    return LIKELY(extent != 0) && end_holds(heap, site, 0, AS_VECTOR);
}

/* The gate's first half, for the blocks that the fast paths serve. end_holds is the second.
 * The site gets its place even if the block is turned away. */
HOT_INLINE bool is_small_and_live(const picket_heap *heap, const void *pointer, block_site *site) {
    site->at = place_of(heap, pointer);
    if (!could_be_block(heap, pointer)) {
        return false;
    }
    site->key = key_of(heap, site->at);
    const uint64_t unkeyed = load64(heap, site->at) - site->key;
    if (UNLIKELY(!decodes_within(unkeyed, (SHORT_REACH - 1) << REACH_SHIFT | LEFT_FREE))) {
        return false;
    }
    /* All that follows waits for the span, so that does not wait for the multiplication. */
    const size_t low_fields = (size_t)(unkeyed >> (8 + REACH_SHIFT));
    site->span = span_of_reach(low_fields % SHORT_REACH);
    if (UNLIKELY(site->span == 0) || UNLIKELY((uint16_t)site->span >= heap->setup.fast_sizes)) {
        return false;
    }
    site->end = site->at + site->span;
    site->reach = low_fields % SHORT_REACH;
    return LIKELY(site->end <= heap->top);
}

/* The fast paths need no lock, no sanitizer, no cap but the window, and no call to wipe. */
HOT_INLINE bool is_fast_size(const picket_heap *heap, size_t size) {
    if (BUILT_FOR_SIZE || UNLIKELY(size >= heap->setup.fast_sizes)) {
        return false;
    }
    ASSUME(size <= MAX_FAST_SPAN - HEADER_BYTES);
    return true;
}

ALWAYS_INLINE void assume_fast_span(heap_span span) {
    ASSUME(span - GRANULE <= MAX_FAST_SPAN - GRANULE);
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

/* Choosing the free memory for a request: a listed block that fits, else the end of the region.
 *
 * As in pool.h, whoever is told of damage here must call picket_heap_salvage. */
#ifndef PICKET_HEAP_FIT_H
#define PICKET_HEAP_FIT_H

#include "heap/pool.h"
#include "heap/quarantine.h"

/* What a request that finds no room tries, in turn. The block just freed is its last resort.
 * Searches are quick before any of this, and thorough after. The odd steps merge, and the even ones
 * grow. */
typedef enum relief {
    RELIEF_NONE,
    RELIEF_FLUSH,
    RELIEF_GROW,
    RELIEF_LATEST,
    RELIEF_GROW_LESS, /* the latest may have joined the free memory at the end */
    RELIEF_SLIDE,     /* nothing is left to merge, but realloc may move its block down */
} relief;

/* Where the free memory at the region's end starts, or FOUND_DAMAGE. */
HIDDEN heap_offset picket_fit_tail(const picket_heap *heap);

/* Where there is room for `span` bytes. */
HIDDEN heap_offset picket_fit_find(const picket_heap *heap, heap_span span, relief after);

/* Finds room for a request that its queue cannot serve, and makes it a live block. */
HIDDEN heap_offset picket_fit_alloc(picket_heap *heap, size_t size, relief after);

/* Whether the sentinel is whole, and has a busy block on its left. */
HOT_INLINE bool sentinel_stands_alone(const picket_heap *heap) {
    return load64(heap, heap->top) == encode_header(heap, heap->top, 0, STATE_RETIRED);
}

/* Whether it is plain that picket_fit_alloc would take untouched memory, and do nothing else. */
HOT_INLINE bool only_the_top_fits(const picket_heap *heap, heap_span span) {
    return first_filled_list(heap, list_for(heap, span)) == NO_LIST &&
           !quarantine_is_swollen(heap) && span <= top_limit(heap) - heap->top &&
           sentinel_stands_alone(heap);
}

/* The sentinel must stand alone, with enough room. */
HOT_INLINE heap_offset alloc_at_top(picket_heap *heap, size_t size) {
    const heap_offset block = heap->top;
    make_live(heap, block, size, STATE_FREE);
    place_sentinel(heap, block + span_for(size));
    return block;
}

#endif

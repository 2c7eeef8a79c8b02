/* Choosing the free memory for a request: a listed block that fits, else the end of the region.
 *
 * As in pool.h, whoever is told of damage here must call picket_heap_salvage. */
#ifndef PICKET_HEAP_FIT_H
#define PICKET_HEAP_FIT_H

#include "heap/pool.h"

typedef enum search_depth { SEARCH_QUICK, SEARCH_THOROUGH } search_depth;

/* Where the free memory at the region's end starts, or FOUND_DAMAGE. */
HIDDEN heap_offset picket_fit_tail(const picket_heap *heap);

/* Where there is room for `span` bytes. */
HIDDEN heap_offset picket_fit_find(const picket_heap *heap, heap_span span, search_depth depth);

/* Finds room for a request that its queue cannot serve, and makes it a live block. */
HIDDEN heap_offset picket_fit_alloc(picket_heap *heap, size_t size, search_depth depth);

#endif

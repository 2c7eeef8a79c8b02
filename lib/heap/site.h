/* A busy block, with all that the steps of a call need of it worked out once. Handing these on
 * is faster than working them out again. A build for size finds the opposite, so there the steps
 * that it shares get `end` and `key` from the functions below. */
#ifndef PICKET_HEAP_SITE_H
#define PICKET_HEAP_SITE_H

#include "heap/block.h"

typedef struct block_site {
    heap_offset at;
    heap_offset end; /* the next header */
    heap_span span;
    size_t reach;
    block_key key;
} block_site;

ALWAYS_INLINE void locate(const picket_heap *heap, block_site *site, heap_offset block,
                          size_t reach) {
    site->at = block;
    site->reach = reach;
    site->span = span_of_reach(reach);
    site->end = block + site->span;
    site->key = BUILT_FOR_SIZE ? 0 : key_of(heap, block);
}

ALWAYS_INLINE heap_offset end_at(const block_site *site) {
    return BUILT_FOR_SIZE ? site->at + site->span : site->end;
}

ALWAYS_INLINE block_key key_at(const picket_heap *heap, const block_site *site) {
    return BUILT_FOR_SIZE ? key_of(heap, site->at) : site->key;
}

/* The live header, as it is stored. */
ALWAYS_INLINE uint64_t header_at(const picket_heap *heap, const block_site *site,
                                 block_flags left_flag) {
    const size_t extent = extent_of_reach(site->reach);
    return BUILT_FOR_SIZE ? encode_header(heap, site->at, extent, left_flag)
                          : encode_fields(make_header(extent, left_flag)) + site->key;
}

ALWAYS_INLINE size_t size_at(const block_site *site) {
    return size_of_reach(site->reach);
}

#endif

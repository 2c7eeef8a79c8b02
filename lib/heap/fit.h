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

/* Where there is room for `span` bytes. It may first merge some held blocks. */
HIDDEN heap_offset picket_fit_find(picket_heap *heap, heap_span span, relief after);

/* Finds room for a request that its queue cannot serve, and makes it a live block. */
HIDDEN heap_offset picket_fit_alloc(picket_heap *heap, size_t size, relief after);

/* Whether the sentinel is whole, and has a busy block on its left. */
HOT_INLINE bool sentinel_stands_alone(const picket_heap *heap) {
    return load64(heap, heap->top) == encode_header(heap, heap->top, 0, STATE_RETIRED);
}

/* Whether the bitmap shows at a glance that no listed block has room for a fast span. Where lists
 * are finest, the first word has one for each span below 512. A shift that wraps is only wary. */
HOT_INLINE bool lists_are_too_short(const picket_heap *heap, heap_span span) {
    return LIKELY((uint64_t)*bitmap_word(heap, 0) >> span / GRANULE % 64 == 0) &&
           LIKELY(heap->bitmap_summary <= 1) && LIKELY(heap->setup.coarseness == 0);
}

/* Whether it is plain that picket_fit_alloc would take this site, and do nothing else. */
HOT_INLINE bool only_the_top_fits(const picket_heap *heap, const block_site *site) {
    return lists_are_too_short(heap, site->span) &&
           (is_roomy(heap, site->end) ||
            (site->span <= top_limit(heap) - heap->top && !quarantine_is_swollen(heap))) &&
           LIKELY(sentinel_stands_alone(heap));
}

/* The sentinel must stand alone, with enough room. */
HOT_INLINE void alloc_at_top(picket_heap *heap, block_site *site) {
    place_sentinel(heap, site->end);
    REFRESH(site->at);
    heap->count.held.blocks++;
    make_live(heap, *site, 0, CANARY_AFTER_ZEROS);
}

#endif

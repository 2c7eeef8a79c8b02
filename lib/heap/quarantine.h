/* Freed blocks are first held, each in a FIFO for its span. That delays their reuse, and it is also
 * the fast path: the next request for that span takes the oldest, with no split and no merge.
 *
 * A block is rechecked when it leaves, or else once a window's worth of newer blocks have joined
 * its queue. So a queue may be long and still park nothing unseen:
 *
 *   oldest                 unchecked                      newest
 *   | rechecked | rechecked | ...... at most the window ...... |
 *
 * As in pool.h, whoever is told of damage here must call picket_heap_salvage. */
#ifndef PICKET_HEAP_QUARANTINE_H
#define PICKET_HEAP_QUARANTINE_H

#include "heap/lists.h"
#include "heap/slack.h"

enum {
    SHARED_QUEUE = 0,       /* holds the latest block that is too large for a queue of its own */
    MIN_BATCH_BYTES = 1024, /* the bounds on what is cut into blocks of one span at a time */
    MAX_BATCH_BYTES = 3 * MAX_FAST_SPAN,
    ROOMY_32NDS = 21, /* about two thirds; merging later than that costs utilisation */
    ROOMY_PEAKS = 2,
    MIN_ROOMY_REGION = 1 << 20,
    SWOLLEN_SHARE = 32,
    ALWAYS_HELD_SHARE = 2048,
};

/* The link comes last, which leaves the wiped bytes aligned for vectors. */
HOT_INLINE heap_offset queue_link_of(heap_offset block, heap_span span) {
    return block + span - LINK_BYTES;
}

/* A link's value if the word is damaged. */
#define BROKEN_LINK SIZE_MAX

/* The next newer block, 0 after the newest, or BROKEN_LINK. Unlike a header, a link meets its key
 * by XOR, so that no carry can spread a damaged byte. */
HOT_SHARED heap_offset decode_link(const picket_heap *heap, heap_offset block, uint64_t word) {
    const uint64_t next = decode(word ^ key_of(heap, block));
    return LIKELY(next < heap->top) ? (heap_offset)next : BROKEN_LINK;
}

HOT_INLINE heap_offset next_held(const picket_heap *heap, heap_offset block, heap_span span) {
    return decode_link(heap, block, load64(heap, queue_link_of(block, span)));
}

HOT_INLINE size_t queue_index(const picket_heap *heap, heap_span span) {
    return span <= heap->setup.queued_span ? span / GRANULE : SHARED_QUEUE;
}

HOT_SHARED held_queue *queue_for(const picket_heap *heap, heap_span span) {
    return (held_queue *)address_of(heap, offsetof(picket_heap, queues)) + queue_index(heap, span);
}

/* For a span that has a queue to itself. */
HOT_INLINE held_queue *own_queue(picket_heap *heap, heap_span span) {
    return (held_queue *)((unsigned char *)heap->queues + span);
}

/* Appends a block that has, or is about to get, its held header. */
HOT_INLINE void enqueue(picket_heap *heap, held_queue *queue, block_site site) {
    queue->bytes += (uint32_t)site.span;
    heap->count.held.bytes += (uint32_t)site.span;
    const heap_offset newest = queue->newest;
    queue->newest = (stored_offset)site.at;
    heap->latest = (stored_offset)site.at;
    store64(heap, end_at(&site) - LINK_BYTES, key_at(heap, &site));
    if (LIKELY(newest != 0)) {
        /* Changing the old link, where one might replace it, keeps any damage to it in sight. */
        const heap_offset link = queue_link_of(newest, site.span);
        store64(heap, link, load64(heap, link) ^ encode(site.at));
    } else {
        queue->oldest = (stored_offset)site.at;
    }
}

/* Holds a verified live block, and counts it as freed. The quarantine must have room. */
HOT_INLINE void hold(picket_heap *heap, held_queue *queue, block_site site) {
    REFRESH(site.at);
    enqueue(heap, queue, site);
    add_to_header(heap, site.at, STATE_HELD - STATE_LIVE);
    wipe_granules(heap, site.at + HEADER_BYTES, site.span - GRANULE);
    count_freed(heap, site.reach);
}

/* Cuts wiped memory into held blocks, ahead of the one block that their queue may have. */
HOT_INLINE void stock_queue(picket_heap *heap, heap_offset from, heap_offset to, heap_span span) {
    held_queue *const queue = own_queue(heap, span);
    heap_offset next = queue->oldest;
    queue->newest = next != 0 ? queue->newest : (stored_offset)(to - span);
    queue->oldest = (stored_offset)from;
    queue->bytes += (uint32_t)(to - from);
    heap->count.held.bytes += (uint32_t)(to - from);
    for (heap_offset block = to; block != from; next = block) {
        block -= span;
        const uint64_t link = key_of(heap, block) ^ encode(next);
        write_header(heap, block, span, STATE_HELD);
        store64(heap, queue_link_of(block, span), link);
        heap->count.held.blocks++;
    }
}

/* Checks all of a held block that should have the span of this reach. Returns its link, or
 * BROKEN_LINK. */
HOT_INLINE heap_offset check_held(const picket_heap *heap, heap_offset block, size_t reach) {
    const heap_span span = span_of_reach(reach);
    if (UNLIKELY(!granules_are_wiped(heap, block + HEADER_BYTES, span - GRANULE))) {
        return BROKEN_LINK;
    }
    /* This leaves the left flag, and how the slack differs. */
    const block_header rest =
        read_header(heap, block) ^ ((block_header)reach << REACH_SHIFT | STATE_HELD);
    const block_header may_differ = (GRANULE - 1) << REACH_SHIFT | LEFT_FREE;
    return LIKELY((rest & ~may_differ) == 0) ? next_held(heap, block, span) : BROKEN_LINK;
}

/* Takes the oldest block, once checked, off its queue. If it was the only one, the caller clears
 * `newest`. */
HOT_INLINE void dequeue(picket_heap *heap, held_queue *queue, heap_span span, heap_offset next) {
    queue->oldest = (stored_offset)next;
    queue->bytes -= (uint32_t)span;
    heap->count.held.bytes -= (uint32_t)span;
}

/* A queue's newest block always stays. */
HOT_INLINE bool queue_can_serve(const held_queue *queue) {
    return queue->oldest != queue->newest;
}

/* Makes the oldest block live, and gives it through `block`. Damage changes nothing. */
HOT_INLINE bool reuse_oldest(picket_heap *heap, held_queue *queue, size_t reach,
                             heap_offset *block) {
    const heap_offset next = check_held(heap, queue->oldest, reach);
    if (UNLIKELY(next == BROKEN_LINK)) {
        return false;
    }
    block_site site;
    locate(heap, &site, queue->oldest, reach);
    const block_flags left_flag = left_flag_of(read_header(heap, site.at));
    REFRESH(site.at);
    REFRESH(site.reach);
    dequeue(heap, queue, site.span, next);
    PREFETCH(address_of(heap, next));
    make_live(heap, site, left_flag, CANARY_AFTER_ZEROS);
    *block = site.at;
    return true;
}

HOT_INLINE bool fits_window(const picket_heap *heap, const held_queue *queue, heap_span span) {
    return queue->bytes + (uint32_t)span <= heap->setup.window;
}

/* Checks the block that one more would push out of the window. Damage changes nothing. */
HOT_INLINE bool recheck_next(const picket_heap *heap, held_queue *queue, heap_span span) {
    const bool is_past = LIKELY(queue->bytes > heap->setup.window);
    const heap_offset next = check_held(heap, is_past ? queue->unchecked : queue->oldest, span);
    if (UNLIKELY(next == BROKEN_LINK)) {
        return false;
    }
    queue->unchecked = (stored_offset)next;
    PREFETCH(address_of(heap, next));
    PREFETCH(address_of(heap, queue_link_of(next, span)));
    return true;
}

HOT_INLINE uint32_t spare_bytes(const picket_heap *heap) {
    return heap->end - heap->top + heap->count.free.bytes;
}

/* A queue outgrows its window only while at most twice as much is held as is free. */
HOT_INLINE bool queues_may_grow(const picket_heap *heap) {
    return heap->count.held.bytes / 2 <= spare_bytes(heap);
}

/* Whether a heap with this many busy bytes can afford to leave its held blocks as they are. That
 * strews the live ones over more of the region, so it is bounded by their peak, and a small region
 * never does it. */
HOT_INLINE bool is_roomy(const picket_heap *heap, heap_span busy) {
    return !BUILT_FOR_SIZE && LIKELY(busy <= (heap_span)heap->end / 32 * ROOMY_32NDS) &&
           LIKELY(busy / ROOMY_PEAKS <= heap->peak) && LIKELY(heap->end >= MIN_ROOMY_REGION);
}

HOT_INLINE void note_peak(picket_heap *heap) {
    if (!BUILT_FOR_SIZE) {
        heap->peak = heap->count.live.bytes > heap->peak ? heap->count.live.bytes : heap->peak;
    }
}

/* Held blocks break up free memory. Past a share of it, they are merged before more is taken. */
HOT_INLINE bool quarantine_is_swollen(const picket_heap *heap) {
    return !is_roomy(heap, heap->top - heap->count.free.bytes) &&
           heap->count.held.bytes - heap->queues[SHARED_QUEUE].bytes >
               spare_bytes(heap) / SWOLLEN_SHARE + heap->end / ALWAYS_HELD_SHARE;
}

/* Merges a queue's oldest block into the pool. */
HIDDEN bool picket_quarantine_release(picket_heap *heap, held_queue *queue);

/* Prepares for one more block of this span: rechecks or releases older ones, as the caps demand. */
HIDDEN bool picket_quarantine_make_room(picket_heap *heap, held_queue *queue, heap_span span);

/* Releases a bounded batch of blocks for a request of this span, but never the latest. */
HIDDEN bool picket_quarantine_shed(picket_heap *heap, heap_span span);

/* Releases every held block but `kept`, which is 0 or the newest of its queue. */
HIDDEN bool picket_quarantine_flush(picket_heap *heap, heap_offset kept);

#endif

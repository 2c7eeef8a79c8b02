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

enum {
    SHARED_QUEUE = 0,   /* holds the latest block that is too large for a queue of its own */
    BATCH_BYTES = 1024, /* the most that is cut into blocks of one span at a time */
    SWOLLEN_SHARE = 16,
    ALWAYS_HELD_SHARE = 2048,
};

/* The link comes last, which leaves the wiped bytes aligned for vectors. */
HOT_INLINE heap_offset queue_link_of(heap_offset block, heap_span span) {
    return block + span - LINK_BYTES;
}

/* Unlike a header, a link meets its key by XOR, so that no carry can spread a damaged byte. */
HOT_INLINE uint64_t decode_link(block_key key, uint64_t word) {
    return (word ^ key) * DECODER;
}

/* The next newer block, 0 after the newest, or at least the top if the link is damaged. */
HOT_INLINE uint64_t read_queue_link(const picket_heap *heap, heap_offset block, heap_span span) {
    return decode_link(key_of(heap, block), load64(heap, queue_link_of(block, span)));
}

HOT_INLINE size_t queue_index(const picket_heap *heap, heap_span span) {
    return span <= heap->setup.queued_span ? span / GRANULE : SHARED_QUEUE;
}

HOT_SHARED held_queue *queue_for(picket_heap *heap, heap_span span) {
    return &heap->queues[queue_index(heap, span)];
}

/* For a span that has a queue to itself. */
HOT_INLINE held_queue *own_queue(picket_heap *heap, heap_span span) {
    return (held_queue *)((unsigned char *)heap->queues + span * (sizeof(held_queue) / GRANULE));
}

/* Appends a block that has its held header. */
HOT_INLINE void enqueue(picket_heap *heap, held_queue *queue, live_block block) {
    const heap_span span = span_of_extent(block.extent);
    const heap_offset newest = queue->newest;
    queue->newest = (stored_offset)block.at;
    queue->bytes += (uint32_t)span;
    heap->latest = (stored_offset)block.at;
    heap->held += tally_of(span);
    if (LIKELY(newest != 0)) {
        /* Changing the old link, where one might replace it, keeps any damage to it in sight. */
        const heap_offset link = queue_link_of(newest, span);
        store64(heap, link, load64(heap, link) ^ block.at * ENCODER);
    } else {
        queue->oldest = (stored_offset)block.at;
    }
    store64(heap, queue_link_of(block.at, span), block.key);
}

/* Holds a verified live block, and counts it as freed. The quarantine must have room. */
HOT_INLINE void hold(picket_heap *heap, held_queue *queue, live_block block) {
    store64(heap, block.at, load64(heap, block.at) + encode(0, FLAG_HELD));
    heap->freed += tally_of(block.extent - HEADER_BYTES);
    enqueue(heap, queue, block);
    if (!has_mode(heap, MODE_NO_WIPE)) {
        wipe_granules(heap, block.at + HEADER_BYTES, span_of_extent(block.extent) - GRANULE);
    }
}

/* Cuts wiped memory into held blocks, ahead of the one block that their queue may have. */
HOT_INLINE void stock_queue(picket_heap *heap, heap_offset from, heap_offset to, heap_span span) {
    held_queue *const queue = own_queue(heap, span);
    heap_offset next = queue->oldest;
    queue->newest = next != 0 ? queue->newest : (stored_offset)(to - span);
    queue->oldest = (stored_offset)from;
    queue->bytes += (uint32_t)(to - from);
    for (heap_offset block = to; block != from; next = block) {
        block -= span;
        const block_key key = key_of(heap, block);
        store64(heap, block, encode(key, make_header(span, STATE_HELD | FLAG_LEFT_BUSY)));
        store64(heap, queue_link_of(block, span), key ^ next * ENCODER);
        heap->held += tally_of(span);
    }
}

/* Checks all of a held block that should have this span, and gives the next newer one. */
HOT_INLINE bool held_block_holds(const picket_heap *heap, heap_offset at, heap_span span,
                                 block_view *block, stored_offset *next) {
    if (!has_mode(heap, MODE_NO_WIPE) &&
        UNLIKELY(!granules_are_wiped(heap, at + HEADER_BYTES, span - GRANULE))) {
        return false;
    }
    OPAQUE(at);
    *block = view_block(heap, at);
    /* This leaves the slack, the left flag and nothing else. */
    const block_header rest = make_header(span, STATE_HELD | FLAG_LEFT_BUSY) - block->header;
    if (UNLIKELY((rest & ~make_header(GRANULE - 1, FLAG_LEFT_BUSY)) != 0)) {
        return false;
    }
    const uint64_t link = read_queue_link(heap, at, span);
    if (UNLIKELY(link >= heap->top)) {
        return false;
    }
    *next = (stored_offset)link;
    return true;
}

/* Checks the oldest block and takes it off its queue. If it was the only one, the caller clears
 * `newest`. */
HOT_INLINE bool dequeue(picket_heap *heap, held_queue *queue, heap_span span, block_view *oldest) {
    if (UNLIKELY(!held_block_holds(heap, queue->oldest, span, oldest, &queue->oldest))) {
        return false;
    }
    queue->bytes -= (uint32_t)span;
    heap->held -= tally_of(span);
    return true;
}

/* A queue's newest block always stays. */
HOT_INLINE bool queue_can_serve(const held_queue *queue) {
    return queue->oldest != queue->newest;
}

/* Makes the oldest block live. Returns its payload, or NULL on damage. */
HOT_INLINE void *reuse_oldest(picket_heap *heap, held_queue *queue, size_t size) {
    block_view oldest;
    if (UNLIKELY(!dequeue(heap, queue, span_for(size), &oldest))) {
        return NULL;
    }
    __builtin_prefetch(address_of(heap, queue->oldest));
    OPAQUE(oldest.at);
    return make_live(heap, oldest, size, CONTENTS_NEW);
}

HOT_INLINE bool fits_window(const picket_heap *heap, const held_queue *queue, heap_span span) {
    return queue->bytes + (uint32_t)span <= heap->setup.window;
}

HOT_INLINE uint32_t spare_bytes(const picket_heap *heap) {
    return heap->end - heap->top + tally_bytes(heap->free);
}

/* A queue outgrows its window only while less is held than is free. */
HOT_INLINE bool queues_may_grow(const picket_heap *heap) {
    return tally_bytes(heap->held) <= spare_bytes(heap);
}

/* Checks the block that one more would push out of the window. Damage changes nothing. */
HOT_INLINE bool recheck_next(const picket_heap *heap, held_queue *queue, heap_span span) {
    const heap_offset due = queue->bytes > heap->setup.window ? queue->unchecked : queue->oldest;
    block_view block;
    return held_block_holds(heap, due, span, &block, &queue->unchecked);
}

/* Held blocks break up free memory. Past a share of it, they are merged before more is taken. */
HOT_INLINE bool quarantine_is_swollen(const picket_heap *heap) {
    return tally_bytes(heap->held) - heap->queues[SHARED_QUEUE].bytes >
           spare_bytes(heap) / SWOLLEN_SHARE + heap->end / ALWAYS_HELD_SHARE;
}

/* Merges a queue's oldest block into the pool. */
HIDDEN bool picket_quarantine_release(picket_heap *heap, held_queue *queue);

/* Prepares for one more block of this span: rechecks or releases older ones, as the caps demand. */
HIDDEN bool picket_quarantine_make_room(picket_heap *heap, heap_span span);

/* Releases a bounded batch of blocks for a request of this span, but never the latest. */
HIDDEN bool picket_quarantine_shed(picket_heap *heap, heap_span span);

/* Releases every held block but `kept`, which is 0 or the newest of its queue. */
HIDDEN bool picket_quarantine_flush(picket_heap *heap, heap_offset kept);

#endif

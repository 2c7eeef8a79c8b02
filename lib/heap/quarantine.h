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
    SHARED_QUEUE = 0,   /* holds the latest block that is too large for a queue of its own */
    BATCH_BYTES = 1024, /* the most that is cut into blocks of one span at a time */
    SWOLLEN_SHARE = 16,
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
    return (held_queue *)((unsigned char *)heap->queues + span * (sizeof(held_queue) / GRANULE));
}

/* Appends a block that has, or is about to get, its held header. */
HOT_INLINE void enqueue(picket_heap *heap, held_queue *queue, heap_offset block, heap_span span) {
    queue->bytes += (uint32_t)span;
    const heap_offset newest = queue->newest;
    queue->newest = (stored_offset)block;
    heap->latest = (stored_offset)block;
    count_in(&heap->count.held, span);
    store64(heap, queue_link_of(block, span), key_of(heap, block));
    if (LIKELY(newest != 0)) {
        /* Changing the old link, where one might replace it, keeps any damage to it in sight. */
        REFRESH(span);
        const heap_offset link = queue_link_of(newest, span);
        store64(heap, link, load64(heap, link) ^ encode(block));
    } else {
        queue->oldest = (stored_offset)block;
    }
}

/* Holds a verified live block, and counts it as freed. The quarantine must have room. */
HOT_INLINE void hold(picket_heap *heap, held_queue *queue, heap_offset block, size_t extent) {
    const heap_span span = span_of_extent(extent);
    count_freed(heap, extent);
    enqueue(heap, queue, block, span);
    REFRESH(block);
    add_to_header(heap, block, STATE_HELD - STATE_LIVE);
    wipe_granules(heap, block + HEADER_BYTES, span - GRANULE);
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

/* Checks all of a held block that should have this span. Returns its link, or BROKEN_LINK. */
HOT_INLINE heap_offset check_held(const picket_heap *heap, heap_offset block, heap_span span) {
    if (UNLIKELY(!granules_are_wiped(heap, block + HEADER_BYTES, span - GRANULE))) {
        return BROKEN_LINK;
    }
    /* This leaves the slack, the left flag and nothing else. */
    const block_header rest = make_header(span, STATE_HELD | LEFT_FREE) - read_header(heap, block);
    return LIKELY((rest & ~make_header(GRANULE - 1, LEFT_FREE)) == 0) ? next_held(heap, block, span)
                                                                      : BROKEN_LINK;
}

/* Takes the oldest block, once checked, off its queue. If it was the only one, the caller clears
 * `newest`. */
HOT_INLINE void dequeue(picket_heap *heap, held_queue *queue, heap_span span, heap_offset next) {
    queue->oldest = (stored_offset)next;
    queue->bytes -= (uint32_t)span;
    count_out(&heap->count.held, span);
}

/* A queue's newest block always stays. */
HOT_INLINE bool queue_can_serve(const held_queue *queue) {
    return queue->oldest != queue->newest;
}

/* Makes the oldest block live. Damage changes nothing. */
HOT_INLINE bool reuse_oldest(picket_heap *heap, held_queue *queue, size_t size) {
    const heap_offset block = queue->oldest;
    const heap_offset next = check_held(heap, block, span_for(size));
    if (UNLIKELY(next == BROKEN_LINK)) {
        return false;
    }
    const block_flags left_flag = left_flag_of(read_header(heap, block));
    dequeue(heap, queue, span_for(size), next);
    if (!BUILT_FOR_SIZE) {
        __builtin_prefetch(address_of(heap, next));
    }
    make_live(heap, block, size, STATE_HELD | left_flag);
    return true;
}

HOT_INLINE bool fits_window(const picket_heap *heap, const held_queue *queue, heap_span span) {
    return queue->bytes + (uint32_t)span <= heap->setup.window;
}

HOT_INLINE uint32_t spare_bytes(const picket_heap *heap) {
    return heap->end - heap->top + heap->count.free.bytes;
}

/* A queue outgrows its window only while less is held than is free. */
HOT_INLINE bool queues_may_grow(const picket_heap *heap) {
    return heap->count.held.bytes <= spare_bytes(heap);
}

/* Checks the block that one more would push out of the window. Damage changes nothing. */
HOT_INLINE bool recheck_next(const picket_heap *heap, held_queue *queue, heap_span span) {
    const heap_offset due = queue->bytes > heap->setup.window ? queue->unchecked : queue->oldest;
    const heap_offset next = check_held(heap, due, span);
    if (UNLIKELY(next == BROKEN_LINK)) {
        return false;
    }
    queue->unchecked = (stored_offset)next;
    return true;
}

/* Held blocks break up free memory. Past a share of it, they are merged before more is taken. */
HOT_INLINE bool quarantine_is_swollen(const picket_heap *heap) {
    return heap->count.held.bytes - heap->queues[SHARED_QUEUE].bytes >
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

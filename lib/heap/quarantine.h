/* Freed blocks are first held, each in a FIFO for its span. That delays their reuse, and it is also
 * the fast path: the next request for that span takes the oldest, with no split and no merge.
 *
 * As in pool.h, whoever is told of damage here must call picket_heap_salvage. */
#ifndef PICKET_HEAP_QUARANTINE_H
#define PICKET_HEAP_QUARANTINE_H

#include "heap/block.h"

enum { SHARED_QUEUE = 0 }; /* holds the latest block that is too large for a queue of its own */

/* A queue link is stored multiplied, so that any change to it decodes to a place far outside. */
#define MIX_INVERSE UINT64_C(0xF1DE83E19937733D)
_Static_assert((MIX_MULTIPLIER * MIX_INVERSE) == 1, "links must decode");

HOT_INLINE uint64_t decode_queue_link(const picket_heap *heap, heap_offset block, uint64_t word) {
    return (word ^ heap->setup.key ^ block) * MIX_INVERSE;
}

/* The next newer block, 0 after the newest, or at least the top if the link is damaged. */
HOT_INLINE uint64_t read_queue_link(const picket_heap *heap, heap_offset block) {
    return decode_queue_link(heap, block, load64(heap, block + HEADER_BYTES));
}

HOT_INLINE uint32_t queue_for(const picket_heap *heap, heap_span span) {
    return span <= heap->setup.queued_span ? span / GRANULE : SHARED_QUEUE;
}

/* Appends a block that already has its held header and its wiped payload. */
HOT_INLINE void enqueue(picket_heap *heap, heap_offset block, heap_span span) {
    held_queue *const queue = &heap->queues[queue_for(heap, span)];
    const heap_offset newest = queue->newest;
    queue->newest = block;
    heap->latest = block;
    heap->held += tally_of(span);
    if (LIKELY(newest != 0)) {
        /* Changing the old link, where one might replace it, keeps any damage to it in sight. */
        const heap_offset link = newest + HEADER_BYTES;
        store64(heap, link, load64(heap, link) ^ block * MIX_MULTIPLIER);
    } else {
        queue->oldest = block;
    }
    store64(heap, block + HEADER_BYTES, heap->setup.key ^ block);
}

/* Holds a verified live block. The quarantine must have room. */
HOT_INLINE void hold(picket_heap *heap, heap_offset block, block_header header) {
    const heap_span span = span_of(header);
    enqueue(heap, block, span);
    store64(heap, block, tagged(heap, block, header | flags_in_header(FLAG_HELD)));
    if (!has_mode(heap, MODE_NO_WIPE) && span != GRANULE) {
        wipe_range(heap, block + GRANULE, span - GRANULE);
    }
}

/* Takes the oldest block off a queue, after checking all of it. Returns its header, or 0 on damage.
 * If that was the queue's only block, the caller clears `newest`. */
HOT_INLINE block_header dequeue(picket_heap *heap, held_queue *queue) {
    const heap_offset block = queue->oldest;
    const block_header header = load64(heap, block);
    const heap_span span = span_of(header);
    const uint64_t next = read_queue_link(heap, block);
    if (UNLIKELY(!header_is(heap, block, header, STATE_HELD) || next >= heap->top)) {
        return 0;
    }
    if (!has_mode(heap, MODE_NO_WIPE) && span != GRANULE &&
        UNLIKELY(!range_is_wiped(heap, block + GRANULE, span - GRANULE))) {
        return 0;
    }
    queue->oldest = (heap_offset)next;
    heap->held -= tally_of(span);
    return header;
}

/* Whether one more block of this span can be held. The block itself does not count in the bytes. */
HOT_INLINE bool quarantine_has_room(const picket_heap *heap, heap_span span) {
    return tally_bytes(heap->held) <= heap->held_byte_cap &&
           tally_blocks(heap->held) < heap->setup.held_block_cap &&
           (span <= heap->setup.queued_span || heap->queues[SHARED_QUEUE].oldest == 0);
}

/* Releases held blocks until there is room for one of this span. */
HIDDEN bool picket_quarantine_make_room(picket_heap *heap, heap_span span);

/* Releases every held block but `kept`, which is 0 or the newest of its queue. */
HIDDEN bool picket_quarantine_flush(picket_heap *heap, heap_offset kept);

#endif

#include "heap/quarantine.h"

#include "heap/pool.h"

enum {
    MIN_BATCH = 4,
    MAX_BATCH = 32,
    REQUEST_BYTES_PER_RELEASE = 64,
    SHORT_QUEUE_SHARE = 128, /* more than there are queues, so that not all can be short */
};

bool picket_quarantine_release(picket_heap *heap, held_queue *queue) {
    const size_t index = (size_t)(queue - heap->queues);
    const heap_span span = index == SHARED_QUEUE ? queue->bytes : index * GRANULE;
    const heap_offset block = queue->oldest;
    const heap_offset next = check_held(heap, block, span);
    if (UNLIKELY(next == BROKEN_LINK)) {
        return false;
    }
    dequeue(heap, queue, span, next);
    heap->count.held.blocks--;
    heap->latest = block != heap->latest ? heap->latest : 0;
    queue->newest = next != 0 ? queue->newest : 0;
    return picket_pool_release(heap, block, span, left_flag_of(read_header(heap, block)),
                               ALREADY_WIPED);
}

/* A queue of more than `least` bytes whose oldest block is not `kept`, or NULL. The queues take
 * turns, so that a size which has gone out of use cannot keep the room. */
static held_queue *next_victim(picket_heap *heap, heap_offset kept, uint32_t least) {
    for (size_t tries = queue_count(heap); tries > 0; tries--) {
        held_queue *queue = &heap->queues[heap->next_victim];
        OPAQUE(queue);
        if (queue->bytes > least && queue->oldest != kept) {
            return queue;
        }
        heap->next_victim =
            (uint16_t)((heap->next_victim != 0 ? heap->next_victim : queue_count(heap)) - 1);
    }
    return NULL;
}

bool picket_quarantine_make_room(picket_heap *heap, held_queue *queue, heap_span span) {
    bool is_full = queue == &heap->queues[SHARED_QUEUE];
    if (!is_full && !fits_window(heap, queue, span)) {
        if (!recheck_next(heap, queue, span)) {
            return false;
        }
        is_full = !queues_may_grow(heap);
    }
    if (is_full && queue->oldest != 0 && !picket_quarantine_release(heap, queue)) {
        return false;
    }
    while (heap->count.held.bytes > heap->setup.held_byte_cap ||
           held_blocks(heap) >= heap->setup.held_block_cap) {
        held_queue *const victim = next_victim(heap, 0, 0);
        if (victim == NULL || !picket_quarantine_release(heap, victim)) {
            return false;
        }
    }
    return true;
}

bool picket_quarantine_shed(picket_heap *heap, heap_span span) {
    const size_t extra = span / REQUEST_BYTES_PER_RELEASE;
    size_t left = MIN_BATCH + (extra < MAX_BATCH - MIN_BATCH ? extra : MAX_BATCH - MIN_BATCH);
    do {
        /* Short queues are those in busy use, and keep little memory. Sparing them is faster. */
        const uint32_t least = BUILT_FOR_SIZE ? 0 : heap->count.held.bytes / SHORT_QUEUE_SHARE;
        held_queue *const victim = next_victim(heap, heap->latest, least);
        if (victim == NULL) {
            break;
        }
        if (!picket_quarantine_release(heap, victim)) {
            return false;
        }
    } while (--left > 0);
    return true;
}

bool picket_quarantine_flush(picket_heap *heap, heap_offset kept) {
    note_change(heap);
    for (held_queue *queue; (queue = next_victim(heap, kept, 0)) != NULL;) {
        if (!picket_quarantine_release(heap, queue)) {
            return false;
        }
    }
    return true;
}

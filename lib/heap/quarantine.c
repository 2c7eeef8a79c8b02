#include "heap/quarantine.h"

#include "heap/pool.h"

static bool release_oldest(picket_heap *heap, held_queue *queue) {
    const heap_offset block = queue->oldest;
    const block_header header = dequeue(heap, queue);
    if (queue->oldest == 0) {
        queue->newest = 0;
    }
    return header != 0 &&
           picket_pool_release(heap, block, span_of(header), left_flag_of(header), ALREADY_WIPED);
}

bool picket_quarantine_make_room(picket_heap *heap, heap_span span) {
    /* The queues take turns, so that a size which has gone out of use cannot keep the room. */
    uint32_t empty_queues = 0;
    while (!quarantine_has_room(heap, span)) {
        held_queue *queue = &heap->queues[SHARED_QUEUE];
        if (queue->oldest == 0) {
            queue = &heap->queues[heap->next_victim];
        }
        if (queue->oldest != 0) {
            if (!release_oldest(heap, queue)) {
                return false;
            }
        } else if (++empty_queues > queue_count(heap)) {
            return false;
        } else {
            const uint32_t victim = heap->next_victim != 0 ? heap->next_victim : queue_count(heap);
            heap->next_victim = (uint16_t)(victim - 1);
        }
    }
    return true;
}

bool picket_quarantine_flush(picket_heap *heap, heap_offset kept) {
    note_change(heap);
    for (uint32_t index = 0; index < queue_count(heap); index++) {
        held_queue *const queue = &heap->queues[index];
        while (queue->oldest != 0 && queue->oldest != kept) {
            if (!release_oldest(heap, queue)) {
                return false;
            }
        }
    }
    return true;
}

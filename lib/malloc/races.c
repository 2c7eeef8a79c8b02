/* Two frees of one block that race both queue it, and the later mark decides which keeps the slot.
 * The loser's entry is dropped when its turn comes. Until then it may outlive its slab, and the
 * common path follows an own queue's entry with no other test than the mark. So its state word must
 * stay mapped, and must not get that mark again for another slot. */
#include "malloc/internal.h"
#include "malloc/slot.h"

static uint64_t owner_bit(const thread_context *thread) {
    return bit_run(thread->id % 64, 1);
}

/* An own queue's mark is only ever put on the slots of its thread's slabs. */
void picket_note_new_owner(thread_context *thread, const slab *owned) {
    static state_word never_marked;
    atomic_fetch_or_explicit(&owned->segment->past_owners, owner_bit(thread), memory_order_relaxed);
    const queue *const ring = &thread->queues[view_of(owned)->class_id][QUEUE_OWN];
    for (uint32_t position = LOAD(ring->head); position != LOAD(ring->tail); position++) {
        queue_entry *const entry = entry_at(ring, position);
        if (!is_current(view_at(thread->heap, entry->slot), ring, *entry)) {
            entry->state = &never_marked;
        }
    }
}

static bool points_into(const queue *ring, const segment *home) {
    const uint32_t tail = ACQUIRE(ring->tail);
    for (uint32_t position = LOAD(ring->head); (int32_t)(tail - position) > 0; position++) {
        const uintptr_t state = (uintptr_t)peek_entry(ring, position).state;
        if (state - (uintptr_t)home->memory.start < home->memory.length) {
            return true;
        }
    }
    return false;
}

bool picket_is_pointed_into(const instance *heap, const segment *home) {
    const uint64_t owners = LOAD(home->past_owners);
    for (const thread_context *thread = ACQUIRE(heap->threads); thread != NULL;
         thread = thread->next) {
        for (size_class class_id = 0; (owners & owner_bit(thread)) != 0 && class_id < CLASS_COUNT;
             class_id++) {
            if (points_into(&thread->queues[class_id][QUEUE_OWN], home)) {
                return true;
            }
        }
    }
    return false;
}

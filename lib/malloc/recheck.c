/* Rechecks freed memory that allocation is not about to reach, so that a write to it is found soon
 * wherever it is parked. Each freed slot is rechecked once in each place where it rests. */
#include "malloc/internal.h"

/* A little under half of what is promised, since a thread must be seen idle twice. */
enum { PERIOD_ALLOCATIONS = 230, PERIOD_BYTES = 112 * 1024 };

/* For one recheck's visits to other contexts. Reading a busy one's queue costs both a cache miss.
 */
enum { VISIT_BUDGET = 256, BUSY_VISIT_COST = 32 };

uint32_t picket_recheck_period(const instance *heap, size_t slot_size) {
    return (uint32_t)smaller(larger(PERIOD_ALLOCATIONS, PERIOD_BYTES / slot_size),
                             heap->config.recheck_period);
}

static void recheck_queue(thread_context *owner, size_class class_id, queue_kind kind,
                          picket_fault *fault) {
    const queue *const ring = &owner->queues[class_id][kind];
    _Atomic uint32_t *const checked = &owner->sets[class_id].checked[kind];
    const uint32_t tail = LOAD(ring->tail);
    if (fault->kind != PICKET_OK || LOAD(*checked) == tail || LOAD(ring->head) == tail) {
        return;
    }
    instance *const heap = owner->heap;
    picket_lock(heap, &heap->pool.lock);
    if (picket_inspect_queue(heap, ring, LOAD(*checked), fault)) {
        STORE(*checked, tail);
    } else {
        const slab_view *const view = view_at(heap, fault->block);
        picket_retire(view, (size_t)((const unsigned char *)fault->block - view->slots) /
                                view->slot_size);
    }
    picket_unlock(heap, &heap->pool.lock);
}

/* A context that is using this class does its own rechecks. Returns the visit's cost. */
static unsigned recheck_other(thread_context *other, size_class class_id, picket_fault *fault) {
    slab_set *const set = &other->sets[class_id];
    const uint32_t activity = queue_activity(&other->queues[class_id][QUEUE_OWN]);
    const uint32_t changes = activity + LOAD(other->queues[class_id][QUEUE_FOREIGN].tail);
    if (LOAD(set->settled_at) == changes && !LOAD(set->has_unchecked)) {
        return 1;
    }
    recheck_queue(other, class_id, QUEUE_FOREIGN, fault);
    const bool was_busy = LOAD(set->seemed_busy);
    const bool is_busy = LOAD(set->seen_activity) != activity;
    STORE(set->seemed_busy, is_busy);
    if (is_busy) {
        STORE(set->seen_activity, activity);
        return was_busy ? BUSY_VISIT_COST : 1;
    }
    recheck_queue(other, class_id, QUEUE_OWN, fault);
    if (picket_try_lock(other->heap, &other->lock)) {
        picket_slabs_recheck(other, class_id, fault);
        picket_unlock(other->heap, &other->lock);
        if (fault->kind == PICKET_OK) {
            STORE(set->settled_at, changes);
        }
    }
    return 1;
}

void picket_recheck(thread_context *thread, size_class class_id) {
    instance *const heap = thread->heap;
    queue *const ring = &thread->queues[class_id][QUEUE_OWN];
    ring->recheck_at = (uint16_t)(LOAD(ring->head) + picket_recheck_period(heap, ring->slot_size));

    /* The own queue needs none: allocation reaches all of it within a period. */
    recheck_queue(thread, class_id, QUEUE_FOREIGN, &thread->fault);
    if (LOAD(thread->sets[class_id].has_unchecked)) {
        picket_lock(heap, &thread->lock);
        picket_slabs_recheck(thread, class_id, &thread->fault);
        picket_unlock(heap, &thread->lock);
    }
    picket_pool_recheck(heap, &thread->fault);

    thread_context **const cursor = &thread->sets[class_id].rechecked;
    const thread_context *first = NULL;
    for (unsigned spent = 0; spent < VISIT_BUDGET;) {
        thread_context *const next = thread_after(heap, *cursor);
        if (next == first) {
            break;
        }
        first = first != NULL ? first : next;
        *cursor = next;
        if (next != thread) {
            spent += recheck_other(next, class_id, &thread->fault);
        }
    }
}

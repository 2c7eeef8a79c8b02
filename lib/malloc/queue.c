/* A thread's queues: refilling them from slabs, and flushing them back. */
#include "malloc/internal.h"
#include "malloc/slot.h"

enum {
    QUEUE_BYTES = 32 * 1024,
    FIRST_SLOTS = 16,
    OWN_SLOTS_MAX = 1 << (RING_LENGTHS - 1),
    FOREIGN_SLOTS_MAX = 256,
    LAG_MAX = 4,
    SHUFFLED_RUN = 8,
    FIRST_BATCH_BYTES = 1024,
    SPARSE_LIMIT = 4,
    SWEEP_BYTES = 64 * 1024,
    SWEPT_SLOT_MIN = 512,
};

static size_t most_slots(const thread_context *thread, queue_kind kind, size_t slot_size) {
    const size_t by_kind = kind == QUEUE_OWN ? OWN_SLOTS_MAX : FOREIGN_SLOTS_MAX;
    return smaller((size_t)1 << highest_bit(QUEUE_BYTES / slot_size | 2),
                   smaller(by_kind, thread->heap->config.queue_slots));
}

/* Records are never given back, so an outgrown ring waits for the next queue that needs one. */
static queue_entry *take_ring(thread_context *thread, size_t capacity) {
    queue_entry **const spare = &thread->spare_rings[lowest_bit(capacity)];
    queue_entry *const entries = *spare;
    if (entries == NULL) {
        return picket_new_record(thread->heap, capacity * sizeof *entries);
    }
    *spare = (void *)entries->slot;
    return entries;
}

static void spare_ring(thread_context *thread, queue_entry *entries, size_t capacity) {
    queue_entry **const spare = &thread->spare_rings[lowest_bit(capacity)];
    entries->slot = (void *)*spare;
    *spare = entries;
}

/* Queues start small, since most are little used. */
bool picket_queue_open(thread_context *thread, size_class class_id, queue_kind kind) {
    queue *const ring = &thread->queues[class_id][kind];
    if (ring->entries != NULL) {
        return true;
    }
    const uint32_t slot_size = class_slot_size(class_id);
    const size_t most = most_slots(thread, kind, slot_size);
    const size_t capacity = smaller(most, FIRST_SLOTS);
    ring->entries = take_ring(thread, capacity);
    if (ring->entries == NULL) {
        return false;
    }
    ring->slot_size = slot_size;
    ring->mask = (uint16_t)(capacity - 1);
    ring->limit = (uint16_t)capacity;
    ring->stride = stride_for(slot_size);
    ring->second = second_for(slot_size);
    ring->lag = (uint16_t)smaller(larger(most / 32, 1), LAG_MAX);
    const size_t place = kind == QUEUE_OWN ? class_id : CLASS_COUNT;
    ring->mark = STATE_QUEUED | ((thread->id * (CLASS_COUNT + 1U) + place) & STATE_MARK_BITS);
    ring->recheck_at = (uint16_t)picket_recheck_period(thread->heap, slot_size);
    return true;
}

static bool grow(thread_context *thread, queue *ring, queue_kind kind) {
    const size_t capacity = 2 * ((size_t)ring->mask + 1);
    if (capacity > most_slots(thread, kind, ring->slot_size)) {
        return false;
    }
    queue_entry *const entries = take_ring(thread, capacity);
    if (entries == NULL) {
        return false;
    }
    for (uint32_t position = LOAD(ring->head); position != LOAD(ring->tail); position++) {
        entries[position & (capacity - 1)] = ring->entries[position & ring->mask];
    }
    /* Other threads read a queue's entries only under this lock. */
    picket_lock(thread->heap, &thread->heap->pool.lock);
    spare_ring(thread, ring->entries, capacity / 2);
    ring->entries = entries;
    ring->mask = (uint16_t)(capacity - 1);
    ring->limit = (uint16_t)capacity;
    picket_unlock(thread->heap, &thread->heap->pool.lock);
    return true;
}

static void count_taken(thread_context *thread, size_t slots, size_t slot_size) {
    STORE(thread->taken_slots, LOAD(thread->taken_slots) + slots);
    STORE(thread->taken_bytes, LOAD(thread->taken_bytes) + slots * slot_size);
}

/* Removes entries without counting them as allocations. */
static void skip_entries(queue *ring, uint32_t count) {
    ring->recheck_at = (uint16_t)(ring->recheck_at + count);
    STORE(ring->head, LOAD(ring->head) + count);
    atomic_thread_fence(memory_order_release);
}

void picket_queue_drop(thread_context *thread, queue *ring) {
    skip_entries(ring, 1);
    count_taken(thread, SIZE_MAX, ring->slot_size);
}

static void requeue_oldest(queue *ring) {
    const queue_entry oldest = oldest_entry(ring);
    skip_entries(ring, 1);
    queue_push(ring, oldest);
}

/* Trades the lock of `held`, which may be NULL, for that of the slab's owner. */
static thread_context *lock_owner(instance *heap, const slab *owned, thread_context *held) {
    for (thread_context *owner; (owner = ACQUIRE(owned->owner)) != held; held = owner) {
        if (held != NULL) {
            picket_unlock(heap, &held->lock);
        }
        picket_lock(heap, &owner->lock);
    }
    return held;
}

static slab *slab_at(const instance *heap, const void *slot) {
    segment *const home = segment_of(heap, slot);
    return &home->slabs[home->views[unit_of(slot)].first_unit];
}

void picket_send_home(thread_context *thread, const queue_entry *entry) {
    slab *const owned = slab_at(thread->heap, entry->slot);
    const slab_view *const view = view_of(owned);
    thread_context *const owner = lock_owner(thread->heap, owned, NULL);
    count_taken(thread, SIZE_MAX, view->slot_size);
    STORE(*entry->state, STATE_FREE);
    picket_slab_give(owned, 1,
                     bit_run((unsigned)(entry->state - view->states) >> owned->stripe_shift, 1));
    picket_unlock(thread->heap, &owner->lock);
}

/* Frees those of the oldest `most` entries that lie, one after another, in this slab. */
static uint32_t flush_run(thread_context *thread, queue *ring, slab *owned, uint32_t most) {
    const state_word *const states = view_of(owned)->states;
    const size_t carved = owned->carved_count;
    const unsigned stripe_shift = owned->stripe_shift;
    const queue_entry *const entries = ring->entries;
    const uint32_t head = LOAD(ring->head);
    const uint32_t mask = ring->mask;
    const uint16_t mark = ring->mark;
    uint64_t stripes = 0;
    uint32_t count = 0;
    for (; count < most; count++) {
        state_word *const state = entries[(head + count) & mask].state;
        const size_t index = ((uintptr_t)state - (uintptr_t)states) / sizeof *state;
        if (index >= carved || !has_mark(LOAD(*state), mark)) {
            break;
        }
        STORE(*state, STATE_FREE);
        stripes |= UINT64_C(1) << (index >> stripe_shift);
    }
    if (count == 0) {
        picket_queue_drop(thread, ring);
        return 1;
    }
    skip_entries(ring, count);
    count_taken(thread, 0 - (size_t)count, ring->slot_size);
    picket_slab_give(owned, count, stripes);
    return count;
}

/* Sends the oldest entries home. Returns how many runs of them went to nearly empty slabs. */
static uint32_t flush(thread_context *thread, queue *ring, uint32_t count) {
    thread_context *locked = NULL;
    uint32_t sparse_runs = 0;
    while (count > 0) {
        const queue_entry oldest = oldest_entry(ring);
        if (view_at(thread->heap, oldest.slot)->slot_count == 0) {
            picket_queue_drop(thread, ring);
            count--;
            continue;
        }
        slab *const owned = slab_at(thread->heap, oldest.slot);
        locked = lock_owner(thread->heap, owned, locked);
        sparse_runs += owned->free_count > owned->carved_count - owned->carved_count / 8;
        count -= flush_run(thread, ring, owned, count);
    }
    if (locked != NULL) {
        picket_unlock(thread->heap, &locked->lock);
    }
    return sparse_runs;
}

void picket_queue_make_room(thread_context *thread, size_class class_id, queue_kind kind) {
    queue *const ring = &thread->queues[class_id][kind];
    const uint32_t capacity = ring->mask + 1U;
    /* An own queue grows when it both runs dry and runs over. */
    bool *const refilled = &thread->sets[class_id].refilled;
    const bool wants_more = kind == QUEUE_FOREIGN || *refilled;
    *refilled = *refilled && kind == QUEUE_FOREIGN;
    if (wants_more && ring->limit == capacity && grow(thread, ring, kind)) {
        return;
    }
    /* One that cannot grow keeps half, or it would soon run dry again. */
    const uint32_t half = wants_more && kind == QUEUE_OWN ? queue_length(ring) / 2 : 0;
    const uint32_t count = queue_length(ring) - (uint32_t)larger(ring->lag, half);
    /* When a heap is freed in random order, each entry comes to keep a whole slab in use. */
    if (2 * flush(thread, ring, count) > count) {
        ring->limit = (uint16_t)smaller(ring->lag + SPARSE_LIMIT, capacity);
    } else {
        ring->limit = (uint16_t)capacity;
    }
    picket_limit_idle(thread);
}

static void flush_all_but(thread_context *thread, queue *ring, const void *spared) {
    uint32_t count = queue_length(ring);
    for (uint32_t ahead = 0; ahead < count; ahead++) {
        if (ring->entries[(LOAD(ring->head) + ahead) & ring->mask].slot == spared) {
            flush(thread, ring, ahead);
            requeue_oldest(ring);
            count -= ahead + 1;
            break;
        }
    }
    flush(thread, ring, count);
}

void picket_queues_flush(thread_context *thread, const void *spared) {
    for (size_class class_id = 0; class_id < CLASS_COUNT; class_id++) {
        flush_all_but(thread, &thread->queues[class_id][QUEUE_OWN], spared);
        flush_all_but(thread, &thread->queues[class_id][QUEUE_FOREIGN], spared);
    }
}

/* While the heap grows, takes back the bigger slots of queues that have fallen out of use. A
 * growing buffer leaves such a queue behind in every class. */
static void sweep(thread_context *thread) {
    thread->fresh_bytes = 0;
    for (size_class class_id = class_for_request(SWEPT_SLOT_MIN); class_id < CLASS_COUNT;
         class_id++) {
        queue *const ring = &thread->queues[class_id][QUEUE_OWN];
        if (queue_length(ring) > 0) {
            if (thread->sets[class_id].swept_activity == queue_activity(ring)) {
                flush_all_but(thread, ring, thread->last_freed);
            }
            thread->sets[class_id].swept_activity = queue_activity(ring);
        }
    }
    picket_limit_idle(thread);
}

/* Shuffles each run of eight. Programs revisit blocks in the order of their making, and a longer
 * run hides that order from the processor's prefetcher. */
static void push_shuffled(thread_context *thread, queue *ring, const queue_entry *taken,
                          size_t count) {
    queue_entry *const entries = ring->entries;
    const size_t mask = ring->mask;
    const size_t tail = LOAD(ring->tail);
    for (size_t first = 0; first < count; first += SHUFFLED_RUN) {
        uint64_t bytes = mix_bits(thread->random += MIX_MULTIPLIER);
        const size_t run = smaller(count - first, SHUFFLED_RUN);
        for (size_t i = 0; i < run; i++, bytes >>= 8) {
            queue_entry *const place =
                &entries[(tail + first + (bytes % 256 * (i + 1) >> 8)) & mask];
            entries[(tail + first + i) & mask] = *place;
            *place = taken[first + i];
        }
    }
    RELEASE(ring->tail, (uint32_t)(tail + count));
}

/* Batches soon reach one shuffled run, and then grow slowly, so that a class that is little used
 * touches little memory. */
static size_t batch_after(size_t batch, size_t slot_size) {
    const size_t first = smaller(FIRST_BATCH_BYTES / slot_size, SHUFFLED_RUN);
    const size_t step = batch / (batch < SHUFFLED_RUN ? 2 : 16) + 1;
    return smaller(larger(batch + step, first), BATCH_MAX);
}

void picket_queue_refill(thread_context *thread, size_class class_id, bool urgent) {
    if (thread->fresh_bytes >= SWEEP_BYTES) {
        sweep(thread);
    }
    queue *const ring = &thread->queues[class_id][QUEUE_OWN];
    slab_set *const set = &thread->sets[class_id];
    const size_t needed = ring->lag + 1U - queue_length(ring);
    const size_t batch = batch_after(set->batch, ring->slot_size);
    if (2 * set->batch > ring->mask && 2 * batch > ring->mask + 1U) {
        grow(thread, ring, QUEUE_OWN);
    }
    ring->limit = (uint16_t)(ring->mask + 1);
    set->batch = (uint32_t)smaller(batch, ring->limit / 2);
    set->refilled = true;

    /* Whole runs, since a short one is shuffled less. */
    const size_t wanted = set->batch - (set->batch > SHUFFLED_RUN ? set->batch % SHUFFLED_RUN : 0);
    queue_entry *const taken = thread->taken;
    picket_lock(thread->heap, &thread->lock);
    const size_t count =
        picket_slabs_take(thread, class_id, taken, needed, larger(wanted, needed), urgent);
    picket_unlock(thread->heap, &thread->lock);
    count_taken(thread, count, ring->slot_size);
    push_shuffled(thread, ring, taken, count);
    if (queue_length(ring) > 0 && oldest_entry(ring).slot == thread->last_freed) {
        requeue_oldest(ring);
    }
}

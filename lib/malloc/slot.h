/* The common paths: allocating and freeing a small block through a thread's queue, with no lock.
 * Each try_ function changes nothing unless all is well; calls.c then finds out what is not. */
#ifndef PICKET_MALLOC_SLOT_H
#define PICKET_MALLOC_SLOT_H

#include "core/canary.h"
#include "core/wipe.h"
#include "malloc/layout.h"

/* The canary is one word. Where the slack is too short for it, the word starts inside the block,
 * and those bytes are shifted out. */
HOT_INLINE size_t canary_word_offset(size_t slot_size, size_t size) {
    return smaller(size, slot_size - 1 - CANARY_BYTES);
}

/* Zeroes up to 7 of the block's last bytes. */
HOT_INLINE void write_canary(uint64_t key, unsigned char *slot, size_t slot_size, size_t size) {
    const size_t offset = canary_word_offset(slot_size, size);
    *(unaligned_u64 *)(slot + offset) = canary_word(key, (uintptr_t)slot) << 8 * (size - offset);
}

/* The changed bits of the canary, with its first byte lowest. */
HOT_INLINE uint64_t canary_damage(uint64_t key, const unsigned char *slot, size_t slot_size,
                                  size_t size) {
    const size_t offset = canary_word_offset(slot_size, size);
    const size_t shift = 8 * (size - offset);
    const uint64_t expected = canary_word(key, (uintptr_t)slot) << shift;
    return (*(const unaligned_u64 *)(slot + offset) ^ expected) >> shift;
}

/* The left neighbour's thread may be storing a zero over this zero. */
RACY unsigned char byte_before(const unsigned char *slot) {
    return slot[-1];
}

typedef struct found_slot {
    const slab_view *view; /* NULL outside every segment */
    size_t index;
    state_word *state;
    uint16_t slack;
} found_slot;

/* The gate for small blocks: whether `block` is a live slot. It reads nothing but records. */
HOT_INLINE bool find_live_slot(const thread_context *thread, const void *block, found_slot *found) {
    const segment *const home = segment_at(thread->directory, thread->directory_mask, block);
    if (UNLIKELY(home == NULL)) {
        found->view = NULL;
        return false;
    }
    const slab_view *const view = found->view = &home->views[unit_of(block)];
    const uintptr_t offset = (uintptr_t)block - (uintptr_t)view->slots;
    if (UNLIKELY(offset >= view->span)) {
        return false;
    }
    found->index = (size_t)((uint64_t)offset * view->reciprocal >> 32);
    if (UNLIKELY(found->index * view->slot_size != offset)) {
        return false;
    }
    found->state = &view->states[found->index];
    found->slack = LOAD(*found->state);
    return LIKELY(is_live(found->slack));
}

HOT_INLINE size_t requested_size(const found_slot *found) {
    return (size_t)found->view->slot_size - found->slack;
}

HOT_INLINE bool has_clean_edges(const thread_context *thread, const unsigned char *slot,
                                const found_slot *found) {
    const size_t slot_size = found->view->slot_size;
    return (canary_damage(thread->canary_key, slot, slot_size, requested_size(found)) |
            byte_before(slot) | slot[slot_size - 1]) == 0;
}

HOT_INLINE queue_kind queue_kind_for(const thread_context *thread, const slab_view *view) {
    return LOAD(view->owner_id) == thread->id ? QUEUE_OWN : QUEUE_FOREIGN;
}

HOT_INLINE queue_entry oldest_entry(const queue *ring) {
    return ring->entries[LOAD(ring->head) & ring->mask];
}

HOT_INLINE void queue_push(queue *ring, queue_entry entry) {
    const uint32_t tail = LOAD(ring->tail);
    ring->entries[tail & ring->mask] = entry;
    RELEASE(ring->tail, tail + 1);
}

/* Makes the oldest slot, which has been checked, a live block. */
HOT_INLINE void *hand_out(const thread_context *thread, queue *ring, queue_entry entry,
                          size_t size) {
    const size_t slot_size = ring->slot_size;
    STORE(ring->head, LOAD(ring->head) + 1);
    atomic_thread_fence(memory_order_release);
    write_canary(thread->canary_key, entry.slot, slot_size, size);
    RELEASE(*entry.state, (uint16_t)(slot_size - size));
    return entry.slot;
}

/* Ends a block's life. A walker must see this before it sees the wipe. */
HOT_INLINE void mark_queued(state_word *state, uint16_t mark) {
    STORE(*state, mark);
    atomic_thread_fence(memory_order_release);
}

HOT_INLINE bool can_hand_out(const queue *ring) {
    return LIKELY(queue_length(ring) > ring->lag) && LIKELY(LOAD(ring->head) != ring->recheck_at);
}

enum { SHORT_REQUEST_MAX = WIPE_SHORT_MAX - SLOT_OVERHEAD };

/* For sizes up to the small limit. */
HOT_INLINE void *try_alloc(thread_context *thread, size_t size, bool is_short) {
    const size_class class_id = is_short ? (size_class)(size + 1) / 16 : class_for_request(size);
    queue *const ring = &thread->queues[class_id][QUEUE_OWN];
    if (!can_hand_out(ring)) {
        return NULL;
    }
    const queue_entry entry = oldest_entry(ring);
    if (UNLIKELY(LOAD(*entry.state) != ring->mark) ||
        UNLIKELY(is_short ? !is_wiped_short(entry.slot, ring->slot_size)
                          : !picket_is_wiped(entry.slot, ring->slot_size))) {
        return NULL;
    }
    return hand_out(thread, ring, entry, size);
}

HIDDEN void picket_wipe_slot(unsigned char *slot, size_t length);
HIDDEN void picket_wipe_and_push(queue *ring, unsigned char *slot, state_word *state);

/* Wipes a page at a time, and leaves alone those that are zero, so that none is faulted in. */
HIDDEN void picket_wipe_sparse(unsigned char *start, size_t length);

/* `claimed` is the size that a sized free gave, or NULL. */
HOT_INLINE bool try_free(thread_context *thread, void *block, const size_t *claimed) {
    found_slot found;
    if (!find_live_slot(thread, block, &found) ||
        UNLIKELY(!has_clean_edges(thread, block, &found)) ||
        UNLIKELY(claimed != NULL && *claimed != requested_size(&found))) {
        return false;
    }
    queue *const ring = &thread->queues[found.view->class_id][queue_kind_for(thread, found.view)];
    if (UNLIKELY(queue_length(ring) >= ring->limit)) {
        return false;
    }
    const size_t slot_size = found.view->slot_size;
    thread->last_freed = block;
    mark_queued(found.state, ring->mark);
    if (slot_size <= WIPE_SHORT_MAX) {
        wipe_short(block, slot_size);
        queue_push(ring, (queue_entry){block, found.state});
    } else {
        picket_wipe_and_push(ring, block, found.state);
    }
    return true;
}

#endif

/* The common paths: allocating and freeing a small block through a thread's queue, with no lock.
 * Each try_ function changes nothing unless all is well; calls.c then finds out what is not. */
#ifndef PICKET_MALLOC_SLOT_H
#define PICKET_MALLOC_SLOT_H

#include "core/canary.h"
#include "core/wipe.h"
#include "malloc/lanes/long.h"
#include "malloc/lanes/short.h"

/* The canary is one word. Where the slack is too short for it, the word starts inside the block,
 * by this many bytes, which are shifted out. */
HOT_INLINE size_t canary_overlap(size_t slack) {
    const ptrdiff_t missing = CANARY_BYTES + 1 - (ptrdiff_t)slack;
    return missing > 0 ? (size_t)missing : 0;
}

/* Zeroes up to 7 of the block's last bytes. */
HOT_INLINE void write_canary(uint64_t key, unsigned char *slot, size_t size, size_t slack) {
    const size_t overlap = canary_overlap(slack);
    *(unaligned_u64 *)(slot + size - overlap) = canary_word(key, (uintptr_t)slot) << 8 * overlap;
}

/* The changed bits of the canary, with its first byte lowest. */
HOT_INLINE uint64_t canary_damage(uint64_t key, const unsigned char *slot, size_t size,
                                  size_t slack) {
    const size_t overlap = canary_overlap(slack);
    const uint64_t expected = canary_word(key, (uintptr_t)slot) << 8 * overlap;
    return (*(const unaligned_u64 *)(slot + size - overlap) ^ expected) >> 8 * overlap;
}

/* The left neighbour's thread may be storing a zero over this zero. */
RACY unsigned char byte_before(const unsigned char *slot) {
    return slot[-1];
}

typedef struct found_slot {
    const slab_view *view; /* NULL outside every segment */
    size_t slot_size;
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
    found->slot_size = view->slot_size;
    if (UNLIKELY(found->index * found->slot_size != offset)) {
        return false;
    }
    found->state = &view->states[found->index];
    found->slack = LOAD(*found->state);
    return LIKELY(is_live(found->slack));
}

HOT_INLINE size_t requested_size(const found_slot *found) {
    return found->slot_size - found->slack;
}

HOT_INLINE bool has_clean_edges(const thread_context *thread, const unsigned char *slot,
                                const found_slot *found) {
    return LIKELY((byte_before(slot) | slot[found->slot_size - 1]) == 0) &&
           LIKELY(canary_damage(thread->canary_key, slot, requested_size(found), found->slack) ==
                  0);
}

/* Keeps the compiler from deriving a queue's address anew for each field. */
HOT_INLINE queue *pinned(queue *ring) {
    __asm__("" : "+r"(ring));
    return ring;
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
HOT_INLINE void *hand_out(const thread_context *thread, queue *ring, uint32_t head,
                          queue_entry entry, size_t size) {
    const size_t slack = ring->slot_size - size;
    STORE(ring->head, head + 1);
    atomic_thread_fence(memory_order_release);
    write_canary(thread->canary_key, entry.slot, size, slack);
    RELEASE(*entry.state, (uint16_t)slack);
    if (entry.slot == NULL) {
        __builtin_unreachable(); /* which spares the callers a test */
    }
    return entry.slot;
}

/* Ends a block's life. A walker must see this before it sees the wipe. */
HOT_INLINE void mark_queued(state_word *state, uint16_t mark) {
    STORE(*state, mark);
    atomic_thread_fence(memory_order_release);
}

enum { SHORT_REQUEST_MAX = SHORT_SLOT_MAX - SLOT_OVERHEAD };

/* One slot, or a run of them. */
HOT_INLINE bool is_slot_wiped(unsigned lane_bytes, const unsigned char *slot, size_t length) {
    return length <= SHORT_SLOT_MAX ? is_short_slot_wiped(slot, length, short_stride(length))
                                    : WITH_LANES(lane_bytes, picket_is_long_wiped, slot, length);
}

/* Whether the oldest entry needs nothing but a check of its bytes. */
HOT_INLINE bool peek_ready(const queue *ring, uint32_t head, queue_entry *entry) {
    if (UNLIKELY(LOAD(ring->tail) - head <= ring->lag) || UNLIKELY(head == ring->recheck_at)) {
        return false;
    }
    *entry = ring->entries[head & (uint32_t)ring->mask];
    return LIKELY(LOAD(*entry->state) == ring->mark);
}

HOT_INLINE void *try_short_queue(thread_context *thread, queue *ring, size_t size) {
    const uint32_t head = LOAD(ring->head);
    queue_entry entry;
    return peek_ready(ring, head, &entry) &&
                   LIKELY(is_short_slot_wiped(entry.slot, ring->slot_size, ring->stride))
               ? hand_out(thread, ring, head, entry, size)
               : NULL;
}

/* A class past the small limit has an empty queue. */
HOT_INLINE void *try_alloc_short(thread_context *thread, size_t size) {
    const size_t class_id = (size + SLOT_OVERHEAD - 1) / MIN_ALIGNMENT;
    return try_short_queue(thread, pinned(thread->queues[class_id]), size);
}

/* `padded` picks the class, and is at least the size. */
HOT_INLINE void *try_alloc(thread_context *thread, size_t size, size_t padded) {
    if (UNLIKELY(padded > thread->small_limit)) {
        return NULL;
    }
    queue *const ring = pinned(thread->queues[class_for_request(padded)]);
    return padded <= SHORT_REQUEST_MAX
               ? try_short_queue(thread, ring, size)
               : WITH_LANES(thread->lane_bytes, picket_try_long_queue, thread, ring, size);
}

/* A slot whose size is a multiple of the alignment has that alignment. */
HOT_INLINE size_t padded_for(size_t size, size_t alignment) {
    return round_up(size + SLOT_OVERHEAD, alignment) - SLOT_OVERHEAD;
}

HIDDEN void picket_wipe_slot(unsigned char *slot, size_t length);
HIDDEN void picket_wipe_slot_and_push(unsigned char *slot, queue *ring, state_word *state);

/* Wipes a page at a time, and leaves alone those that are zero, so that none is faulted in. */
HIDDEN void picket_wipe_sparse(unsigned char *start, size_t length);

/* Frees a block that has passed the gate. */
HOT_INLINE bool try_release(thread_context *thread, void *block, const found_slot *found) {
    const slab_view *const view = found->view;
    queue *const ring = pinned(&thread->queues[view->class_id][queue_kind_for(thread, view)]);
    const uint32_t tail = LOAD(ring->tail);
    if (UNLIKELY(tail - LOAD(ring->head) >= ring->limit)) {
        return false;
    }
    thread->last_freed = block;
    mark_queued(found->state, ring->mark);
    if (UNLIKELY(found->slot_size > SHORT_SLOT_MAX)) {
        WITH_LANES(thread->lane_bytes, picket_wipe_and_push, block, ring, found->state);
        return true;
    }
    wipe_short_slot(block, found->slot_size, ring->stride);
    ring->entries[tail & (uint32_t)ring->mask] = (queue_entry){block, found->state};
    RELEASE(ring->tail, tail + 1);
    return true;
}

/* `claimed` is the size that a sized free gave, or NULL. */
HOT_INLINE bool try_free(thread_context *thread, void *block, const size_t *claimed) {
    found_slot found;
    return find_live_slot(thread, block, &found) && has_clean_edges(thread, block, &found) &&
           LIKELY(claimed == NULL || *claimed == requested_size(&found)) &&
           try_release(thread, block, &found);
}

#endif

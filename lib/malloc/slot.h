/* The steps of a slot's life, for the common paths and for calls.c alike. */
#ifndef PICKET_MALLOC_SLOT_H
#define PICKET_MALLOC_SLOT_H

#include "core/canary.h"
#include "core/wipe.h"
#include "malloc/paths/paths.h"

/* The canary is one word. Where the slack is too short for it, the word starts inside the block,
 * by this many bytes, which are shifted out. */
HOT_INLINE size_t canary_overlap(size_t slack) {
    return opaque(larger(slack, CANARY_BYTES + 1) - slack);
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

/* NULL outside every segment. */
HOT_INLINE const slab_view *find_view(const thread_context *thread, const void *block) {
    const uintptr_t place = (uintptr_t)block / (UNIT_BYTES / sizeof(slab_view)) & thread->view_mask;
    const slab_view *const view = (const slab_view *)opaque((uintptr_t)thread->view_table + place);
    ASSUME(view != NULL);
    if (LIKELY(LOAD(view->last_address) == ((uintptr_t)block | (UNIT_BYTES - 1)))) {
        return view;
    }
    const segment *const home = segment_of(thread->heap, block);
    return home != NULL ? &home->views[unit_of(block)] : NULL;
}

/* Divides exactly. This is a bijection, so whatever is no slot's offset gives no slot's index. */
HOT_INLINE size_t index_for(const slab_view *view, uintptr_t offset) {
    const uint64_t product = offset * view->inverse;
    return product >> (view->size_shift & 63) | product << (-view->size_shift & 63);
}

/* The gate for small blocks: whether `block` is a live slot. It reads nothing but records. */
HOT_INLINE bool find_live_slot(const thread_context *thread, const void *block, found_slot *found) {
    const slab_view *const view = found->view = find_view(thread, block);
    if (UNLIKELY(view == NULL)) {
        return false;
    }
    found->index = index_for(view, (uintptr_t)block - (uintptr_t)view->slots);
    if (UNLIKELY(found->index >= view->slot_count)) {
        return false;
    }
    found->slot_size = view->slot_size;
    found->state = &view->states[found->index];
    found->slack = LOAD(*found->state);
    return LIKELY(is_live(found->slack));
}

HOT_INLINE size_t requested_size(const found_slot *found) {
    return found->slot_size - found->slack;
}

HOT_INLINE bool has_clean_edges(const thread_context *thread, const unsigned char *slot,
                                const found_slot *found) {
    const uint64_t damage =
        canary_damage(thread->canary_key, slot, requested_size(found), found->slack);
    return LIKELY((byte_before(slot) | slot[found->slot_size - 1]) == 0) && LIKELY(damage == 0);
}

HOT_INLINE queue_kind queue_kind_for(const thread_context *thread, const slab_view *view) {
    return LOAD(view->owner_id) == thread->id ? QUEUE_OWN : QUEUE_FOREIGN;
}

HOT_INLINE queue_entry *entry_at(const queue *ring, uint32_t position) {
    return &ring->entries[opaque(ring->mask) & position];
}

HOT_INLINE queue_entry oldest_entry(const queue *ring) {
    return *entry_at(ring, LOAD(ring->head));
}

/* For another thread's queue, under the pool's lock. */
RACY queue_entry peek_entry(const queue *ring, uint32_t position) {
    const volatile queue_entry *const entry = &ring->entries[position & ring->mask];
    return (queue_entry){entry->slot, entry->state};
}

/* Whether the entry names a slot of the queue's size, and that slot's state word, in the slab that
 * is there now. Only an entry that lost a race can fail this; see races.c. */
static inline bool is_current(const slab_view *view, const queue *ring, queue_entry entry) {
    const size_t index = index_for(view, (uintptr_t)entry.slot - (uintptr_t)view->slots);
    return index < view->slot_count && view->slot_size == ring->slot_size &&
           entry.state == &view->states[index];
}

HOT_INLINE void queue_push(queue *ring, queue_entry entry) {
    const uint32_t tail = LOAD(ring->tail);
    *entry_at(ring, tail) = entry;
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

/* Resizes a small block within its slot, which is long enough. */
HOT_INLINE void *resize_slot(thread_context *thread, unsigned char *block, const found_slot *found,
                             size_t size) {
    const size_t old_size = requested_size(found);
    const size_t slack = found->slot_size - size;
    mark_queued(found->state, STATE_QUEUED);
    STORE(thread->resizes, LOAD(thread->resizes) + 1);
    const size_t old_overlap = canary_overlap(found->slack);
    *(unaligned_u64 *)(block + old_size - old_overlap) &= ~(UINT64_MAX << 8 * old_overlap);
    if (size < old_size) {
        picket_wipe(block + size, old_size - size);
    }
    unaligned_u64 *const word = (void *)(block + size - canary_overlap(slack));
    const uint64_t last_bytes = *word;
    write_canary(thread->canary_key, block, size, slack);
    *word |= last_bytes;
    RELEASE(*found->state, (uint16_t)slack);
    return block;
}

/* A block stays in the class of its size, where that size's rechecks will find it once it is freed.
 */
HOT_INLINE bool keeps_class(const thread_context *thread, const found_slot *found, size_t size) {
    return size <= thread->small_limit && class_for_request(size) == found->view->class_id;
}

/* A slot whose size is a multiple of the alignment has that alignment. */
HOT_INLINE size_t padded_for(size_t size, size_t alignment) {
    return round_up(size + SLOT_OVERHEAD, alignment) - SLOT_OVERHEAD;
}

HIDDEN void picket_wipe_slot(unsigned char *slot, size_t length);
/* Ends the free of a long slot, whose entry lies just past the queue's tail. */
HIDDEN picket_status picket_wipe_and_publish(unsigned char *slot, queue *ring);

/* Wipes a page at a time, and leaves alone those that are zero, so that none is faulted in. */
HIDDEN void picket_wipe_sparse(unsigned char *start, size_t length);

#endif

/* The common paths, for the lanes that the including file describes. */
#include <string.h>

#include "malloc/paths/zeros.h"
#include "malloc/slot.h"

#define PASTED(name, bytes) name##_##bytes
#define SUFFIXED(name, bytes) PASTED(name, bytes)
#define PATH(name) SUFFIXED(name, LANE_BYTES)

/* Keeps the compiler from deriving a queue's address anew for each field. */
PATH_INLINE queue *pinned(queue *ring) {
    return (queue *)opaque((uintptr_t)ring);
}

typedef enum slot_length { SHORT, MEDIUM, LONG } slot_length;

PATH_INLINE bool is_wiped(const unsigned char *slot, const queue *ring, slot_length length) {
    return length == SHORT    ? is_short_slot_wiped(slot, ring->second, ring->stride)
           : length == MEDIUM ? is_medium_slot_wiped(slot, ring->slot_size)
                              : is_long_slot_wiped(slot, ring->slot_size);
}

PATH_INLINE void *try_queue(thread_context *thread, queue *ring, size_t size, slot_length length) {
    const uint32_t head = LOAD(ring->head);
    if (UNLIKELY((uint16_t)(LOAD(ring->tail) - head) <= ring->lag) ||
        UNLIKELY((uint16_t)head == ring->recheck_at)) {
        return NULL;
    }
    const queue_entry entry = *entry_at(ring, head);
    if (UNLIKELY(LOAD(*entry.state) != ring->mark) ||
        UNLIKELY(!is_wiped(entry.slot, ring, length))) {
        return NULL;
    }
    return hand_out(thread, ring, head, entry, size);
}

/* `padded` picks the class, and is at least the size. */
PATH_INLINE void *try_short(thread_context *thread, size_t size, size_t padded) {
    const size_t class_bytes = (padded + SLOT_OVERHEAD - 1) / MIN_ALIGNMENT * MIN_ALIGNMENT;
    const size_t offset = opaque(class_bytes) * (sizeof thread->queues[0] / MIN_ALIGNMENT);
    return try_queue(thread, pinned((queue *)((char *)thread->queues + offset)), size, SHORT);
}

PATH_INLINE void *try_class(thread_context *thread, size_t size, size_t padded,
                            slot_length length) {
    return try_queue(thread, pinned(thread->queues[class_for_request(padded)]), size, length);
}

PATH_INLINE void *try_alloc(thread_context *thread, size_t size, size_t padded) {
    return padded <= thread->short_limit    ? try_short(thread, size, padded)
           : padded <= thread->medium_limit ? try_class(thread, size, padded, MEDIUM)
           : padded <= thread->small_limit  ? try_class(thread, size, padded, LONG)
                                            : NULL;
}

/* The longer forms stand apart, so that each needs few registers. */
LANE_TARGET NOINLINE static void *alloc_long(size_t size, thread_context *thread) {
    void *const block =
        LIKELY(size <= thread->small_limit) ? try_class(thread, size, size, LONG) : NULL;
    return LIKELY(block != NULL) ? block : picket_alloc_in_full(size, thread);
}

LANE_TARGET NOINLINE static void *alloc_medium(size_t size, thread_context *thread) {
    if (UNLIKELY(size > thread->medium_limit)) {
        return alloc_long(size, thread);
    }
    void *const block = try_class(thread, size, size, MEDIUM);
    return LIKELY(block != NULL) ? block : picket_alloc_in_full(size, thread);
}

LANE_TARGET NOINLINE static picket_status wipe_and_publish(unsigned char *slot,
                                                           thread_context *thread, queue *ring) {
    if (LIKELY(ring->slot_size <= MEDIUM_SLOT_MAX)) {
        wipe_medium_slot(slot, ring->slot_size, thread->sink);
    } else if (ring->slot_size <= DENSE_SLOT_MAX) {
        wipe_long_slot(slot, ring->slot_size);
    } else {
        return picket_wipe_and_publish(slot, ring);
    }
    RELEASE(ring->tail, LOAD(ring->tail) + 1);
    return PICKET_OK;
}

PATH_INLINE queue *queue_for(thread_context *thread, const slab_view *view) {
    queue *const own = pinned((queue *)((char *)thread + view->queue_offset));
    queue *const foreign = pinned(own + QUEUE_FOREIGN);
    return pinned(queue_kind_for(thread, view) == QUEUE_OWN ? own : foreign);
}

/* Frees a block that has passed the gate. */
PATH_INLINE picket_status release(void *block, thread_context *thread, queue *ring,
                                  const found_slot *found) {
    const uint32_t tail = LOAD(ring->tail);
    if (UNLIKELY((uint16_t)(tail - LOAD(ring->head)) >= ring->limit)) {
        return picket_free_in_full(block, thread);
    }
    thread->last_freed = block;
    mark_queued(found->state, ring->mark);
    *entry_at(ring, tail) = (queue_entry){block, found->state};
    if (UNLIKELY(found->slot_size > SHORT_SLOT_MAX)) {
        return wipe_and_publish(block, thread, ring);
    }
    wipe_short_slot(block, ring->second, ring->stride);
    RELEASE(ring->tail, tail + 1);
    return PICKET_OK;
}

PATH_INLINE bool passes_gate(const thread_context *thread, const void *block, found_slot *found) {
    return find_live_slot(thread, block, found) && has_clean_edges(thread, block, found);
}

// NOLINTBEGIN(misc-definitions-in-headers)

LANE_TARGET void *PATH(picket_alloc)(size_t size, thread_context *thread) {
    if (UNLIKELY(size > thread->short_limit)) {
        return alloc_medium(size, thread);
    }
    void *const block = try_short(thread, size, size);
    return LIKELY(block != NULL) ? block : picket_alloc_in_full(size, thread);
}

LANE_TARGET void *PATH(picket_alloc_aligned)(size_t alignment, size_t size,
                                             thread_context *thread) {
    void *const block = size <= thread->small_limit && alignment <= SLAB_ALIGNMENT_MAX
                            ? try_alloc(thread, size, padded_for(size, alignment))
                            : NULL;
    return LIKELY(block != NULL) ? block : picket_alloc_aligned_in_full(alignment, size, thread);
}

LANE_TARGET picket_status PATH(picket_free)(void *block, thread_context *thread) {
    found_slot found;
    return passes_gate(thread, block, &found)
               ? release(block, thread, queue_for(thread, found.view), &found)
               : picket_free_in_full(block, thread);
}

LANE_TARGET picket_status PATH(picket_free_sized)(void *block, size_t size,
                                                  thread_context *thread) {
    found_slot found;
    return passes_gate(thread, block, &found) && LIKELY(size == requested_size(&found))
               ? release(block, thread, queue_for(thread, found.view), &found)
               : picket_free_sized_in_full(block, size, thread);
}

LANE_TARGET void *PATH(picket_realloc)(void *block, size_t size, thread_context *thread) {
    found_slot found;
    if (size > 0 && passes_gate(thread, block, &found)) {
        if (keeps_class(thread, &found, size)) {
            return resize_slot(thread, block, &found, size);
        }
        /* Asked first, so that any fault of the flush is realloc's. */
        queue *const ring = queue_for(thread, found.view);
        void *const moved = queue_length(ring) < ring->limit ? try_alloc(thread, size, size) : NULL;
        if (moved != NULL) {
            memcpy(moved, block, smaller(size, requested_size(&found)));
            release(block, thread, ring, &found);
            return moved;
        }
    }
    return picket_realloc_in_full(block, size, thread);
}

LANE_TARGET bool PATH(picket_are_slots_wiped)(const unsigned char *start, size_t length) {
    return length <= SHORT_SLOT_MAX
               ? is_short_slot_wiped(start, second_for(length), stride_for(length))
           : length <= MEDIUM_SLOT_MAX ? is_medium_slot_wiped(start, length)
                                       : is_long_slot_wiped(start, length);
}

// NOLINTEND(misc-definitions-in-headers)

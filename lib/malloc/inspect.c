/* Judges the bytes of slots, for the calls, the rechecks and the walker alike. */
#include "malloc/internal.h"
#include "malloc/slot.h"

picket_fault picket_bad_pointer(picket_status kind, const void *pointer) {
    return (picket_fault){.kind = kind, .block = pointer, .size = PICKET_SIZE_UNKNOWN};
}

picket_fault picket_damage(picket_status kind, const void *block, size_t size, ptrdiff_t offset) {
    return (picket_fault){
        .kind = kind,
        .rule = kind == PICKET_WRITE_AFTER_FREE ? PICKET_RULE_WIPED : PICKET_RULE_CANARY,
        .block = block,
        .size = size,
        .offset = offset,
    };
}

/* A slot's last byte is the next block's to answer for, while that is live. */
static bool next_is_live(const slab_view *view, size_t index) {
    return index + 1 < view->slot_count && is_live(LOAD(view->states[index + 1]));
}

RACY uint64_t peek_canary(uint64_t key, const unsigned char *slot, size_t size, size_t slack) {
    return canary_damage(key, slot, size, slack);
}

bool picket_inspect_live(uint64_t key, const slab_view *view, size_t index, uint16_t slack,
                         picket_fault *fault) {
    const unsigned char *const slot = slot_at(view, index);
    const size_t size = view->slot_size - slack;
    const uint64_t damage = peek_canary(key, slot, size, slack);
    if (damage != 0) {
        *fault =
            picket_damage(PICKET_OVERFLOW, slot, size, (ptrdiff_t)(size + lowest_bit(damage) / 8));
    } else if (byte_before(slot) != 0) {
        *fault = picket_damage(PICKET_UNDERFLOW, slot, size, -1);
    } else if (byte_before(slot + view->slot_size) != 0 && !next_is_live(view, index)) {
        *fault = picket_damage(PICKET_OVERFLOW, slot, size, (ptrdiff_t)view->slot_size - 1);
    } else {
        return true;
    }
    return false;
}

/* The index of the first byte that is not zero, or the slot's size. */
RACY size_t peek_nonzero(const unsigned char *slot, size_t slot_size) {
    unaligned_vector seen = {0, 0};
    for (size_t at = 0; at < slot_size; at += sizeof seen) {
        seen |= *(const unaligned_vector *)(slot + at);
    }
    for (size_t at = 0; (seen[0] | seen[1]) != 0 && at < slot_size; at += sizeof(uint64_t)) {
        const uint64_t word = *(const volatile raw_u64 *)(slot + at);
        if (word != 0) {
            return at + lowest_bit(word) / 8;
        }
    }
    return slot_size;
}

bool picket_inspect_slot(const slab_view *view, size_t index, picket_fault *fault) {
    const unsigned char *const slot = slot_at(view, index);
    const size_t offset = peek_nonzero(slot, view->slot_size);
    if (offset == view->slot_size || (offset == view->slot_size - 1 && next_is_live(view, index))) {
        return true;
    }
    *fault = picket_damage(PICKET_WRITE_AFTER_FREE, slot, PICKET_SIZE_UNKNOWN, (ptrdiff_t)offset);
    return false;
}

bool picket_inspect_unused(const slab_view *view, const unsigned char *start, size_t length,
                           picket_fault *fault) {
    if (picket_is_wiped(start, length)) {
        return true;
    }
    const unsigned char *const damaged = start + picket_first_nonzero(start, length);
    const size_t offset =
        damaged >= view->slots ? (size_t)(damaged - view->slots) % view->slot_size : 0;
    *fault = picket_damage(PICKET_WRITE_AFTER_FREE, damaged - offset, PICKET_SIZE_UNKNOWN,
                           (ptrdiff_t)offset);
    return false;
}

/* If so, then whatever was read of that entry and its slot before this call is true. */
static bool is_still_queued(const queue *ring, uint32_t position) {
    atomic_thread_fence(memory_order_acquire);
    return (int32_t)(position - LOAD(ring->head)) >= 0;
}

bool picket_inspect_queue(const instance *heap, const queue *ring, uint32_t from,
                          picket_fault *fault) {
    const uint32_t head = LOAD(ring->head);
    const uint32_t tail = ACQUIRE(ring->tail);
    for (uint32_t position = from - head <= tail - head ? from : head;
         (int32_t)(tail - position) > 0; position++) {
        const queue_entry entry = peek_entry(ring, position);
        if (!is_still_queued(ring, position)) {
            continue;
        }
        const slab_view *const view = view_at(heap, entry.slot);
        picket_fault seen;
        if (is_current(view, ring, entry) && LOAD(*entry.state) == ring->mark &&
            !picket_inspect_slot(view, (size_t)(entry.state - view->states), &seen) &&
            is_still_queued(ring, position)) {
            *fault = seen;
            return false;
        }
    }
    return true;
}

void picket_retire(const slab_view *view, size_t index) {
    STORE(view->states[index], STATE_RETIRED);
    /* Or the next block to live beside it would be blamed for an underflow. */
    if (!next_is_live(view, index)) {
        slot_at(view, index)[view->slot_size - 1] = 0;
    }
}

/* The part of the common paths that is too long to inline. */
#include "malloc/slot.h"

enum { SPARSE_STEP = 4096 };

void picket_wipe_sparse(unsigned char *start, size_t length) {
    while (length > 0) {
        const size_t step = smaller(length, SPARSE_STEP - (uintptr_t)start % SPARSE_STEP);
        if (!picket_is_wiped(start, step)) {
            picket_wipe(start, step);
        }
        start += step;
        length -= step;
    }
}

void picket_wipe_slot(unsigned char *slot, size_t length) {
    if (length <= 2 * SPARSE_STEP) {
        picket_wipe(slot, length);
    } else {
        picket_wipe_sparse(slot, length);
    }
}

picket_status picket_wipe_and_publish(unsigned char *slot, queue *ring) {
    picket_wipe_slot(slot, ring->slot_size);
    RELEASE(ring->tail, LOAD(ring->tail) + 1);
    return PICKET_OK;
}

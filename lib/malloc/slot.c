/* The part of the common paths that is too long to inline. */
#include "malloc/slot.h"

enum { SPARSE_STEP = 4096, SPARSE_RUN = 64 * SPARSE_STEP };

void picket_wipe_sparse(unsigned char *start, size_t length) {
    unsigned char *const end = start + length;
    unsigned char *dirty = start; /* where the run that is still to be wiped begins */
    for (unsigned char *page = start + (0 - (uintptr_t)start) % SPARSE_STEP;
         end - page >= SPARSE_STEP; page += SPARSE_STEP) {
        if (*(raw_u64 *)page == 0 && picket_is_wiped(page, SPARSE_STEP)) {
            picket_wipe(dirty, (size_t)(page - dirty));
            dirty = page + SPARSE_STEP;
        } else if (page - dirty >= SPARSE_RUN) {
            picket_wipe(dirty, (size_t)(page - dirty));
            dirty = page;
        }
    }
    picket_wipe(dirty, (size_t)(end - dirty));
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

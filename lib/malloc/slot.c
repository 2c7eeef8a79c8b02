/* The part of the common paths that is too long to inline. */
#include "malloc/slot.h"

enum { SPARSE_STEP = 4096, SPARSE_RUN = 128 * SPARSE_STEP };

/* Even an empty memset is slow on a page that is not yet writable. */
static void wipe_between(unsigned char *start, const unsigned char *end) {
    if (start < end) {
        picket_wipe(start, (size_t)(end - start));
    }
}

void picket_wipe_sparse(unsigned char *start, size_t length) {
    unsigned char *dirty = start; /* where the run that is still to be wiped begins */
    for (size_t at = (0 - (uintptr_t)start) % SPARSE_STEP; at + SPARSE_STEP <= length;
         at += SPARSE_STEP) {
        unsigned char *const page = start + at;
        if (*(raw_u64 *)page == 0 && picket_is_wiped(page, SPARSE_STEP)) {
            wipe_between(dirty, page);
            dirty = page + SPARSE_STEP;
        } else if (page - dirty >= SPARSE_RUN) {
            wipe_between(dirty, page);
            dirty = page;
        }
    }
    wipe_between(dirty, start + length);
}

void picket_wipe_slot(unsigned char *slot, size_t length) {
    if (length <= DENSE_SLOT_MAX) {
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

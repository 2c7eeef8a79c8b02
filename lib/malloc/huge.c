/* Which slabs get huge pages. One costs as much to fault in as forty small pages do, but is
 * resident in full, and a class's first slab often stays nearly empty. */
#include "malloc/internal.h"

enum {
    DENSE_SLOTS = 8,
    PROGRAM_BYTES_MAX = 64 * 1024 * 1024,
    HEAP_SHARE = 8,
    STAKED_SHARE = 4,
};

/* A class that has filled slabs in this context is likely to fill the next. */
static bool is_dense(const slab_set *set) {
    return set->filled_slots >= DENSE_SLOTS;
}

void picket_note_filled(thread_context *thread, const slab *filled) {
    slab_set *const set = &thread->sets[view_of(filled)->class_id];
    if (!is_dense(set)) {
        set->filled_slots = (uint16_t)(set->filled_slots + filled->slot_count);
    }
    if (is_dense(set)) {
        thread->heap->dense_bytes += filled->dirty_bytes;
    }
}

/* What a process can risk on other classes grows with its size, by whole huge pages. */
static size_t most_staked(const instance *heap) {
    const size_t bytes = smaller(LOAD(heap->program_bytes), PROGRAM_BYTES_MAX) +
                         smaller(LOAD(heap->dense_bytes), LOAD(heap->used_bytes)) / HEAP_SHARE;
    return bytes / STAKED_SHARE / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
}

page_kind picket_pages_for_slab(thread_context *thread, size_class class_id, size_t bytes) {
    instance *const heap = thread->heap;
    if (is_dense(&thread->sets[class_id]) && LOAD(heap->dense_bytes) >= heap->config.huge_after) {
        return PAGES_HUGE;
    }
    /* A few slabs of long slots would use up the stake. */
    if (heap->config.huge_after == SIZE_MAX || bytes > UNIT_BYTES ||
        LOAD(heap->staked_bytes) + bytes > most_staked(heap)) {
        return PAGES_SMALL;
    }
    heap->staked_bytes += bytes;
    return PAGES_HUGE;
}

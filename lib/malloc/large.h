/* What large.c, kept.c and placement.c share. Each works on a range that its caller has claimed. */
#ifndef PICKET_MALLOC_LARGE_H
#define PICKET_MALLOC_LARGE_H

#include "malloc/internal.h"

/* Sums of sizes, alignments and fences cannot wrap below this. */
#define LARGE_MAX ((size_t)PTRDIFF_MAX - 4 * HUGE_PAGE_BYTES)

static inline size_t pages_for(const instance *heap, size_t bytes) {
    return round_up(larger(bytes, 1), heap->config.page_size);
}

/* Whole huge pages, unless that would add more than half. */
static inline size_t huge_pages_for(size_t length) {
    const size_t rounded = round_up(length, HUGE_PAGE_BYTES);
    return rounded - length <= length / 2 ? rounded : length;
}

/* A range is at most twice as long as its block, where whole pages allow. */
static inline bool keeps_guard_near(size_t length, size_t size) {
    return length / 2 <= size;
}

static inline unsigned char *place_in(const mapping *memory, const large_request *request) {
    const uintptr_t last = (uintptr_t)memory->start + memory->length - larger(request->size, 1);
    return request->flush ? (unsigned char *)(last & ~(request->alignment - 1)) : memory->start;
}

static inline void note_freed(thread_context *thread, const void *block) {
    thread->last_freed = block;
    STORE(thread->heap->large.last_freed, block);
}

static inline bool was_just_freed(const thread_context *thread, const void *block) {
    return block == thread->last_freed || block == LOAD(thread->heap->large.last_freed);
}

static inline void set_state(instance *heap, large_range *range, range_state state) {
    picket_lock(heap, &heap->large.lock);
    picket_range_set_state(heap, range, state);
    picket_unlock(heap, &heap->large.lock);
}

/* placement.c. Each gives the request at least `length` bytes, at an address not just freed. */
HIDDEN large_range *picket_place_new(thread_context *thread, const large_request *request,
                                     size_t length);
/* Moves the range's pages there, without copying them. Any that do not fit are dropped. */
HIDDEN bool picket_place_anew(thread_context *thread, large_range *range,
                              const large_request *request, size_t length);

/* kept.c */
HIDDEN void picket_keep(instance *heap, large_range *range);
/* A kept range that is now accessible, wiped, and has room for `used` bytes. Or NULL. */
HIDDEN large_range *picket_reuse_kept(thread_context *thread, const large_request *request,
                                      size_t used);
/* Zeroes a range from `from` to the end of what it used, and gives back the pages past `keep`. */
HIDDEN void picket_clear_range(const instance *heap, large_range *range, size_t from, size_t keep);

#endif

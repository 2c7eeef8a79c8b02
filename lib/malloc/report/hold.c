/* The engine reuses a freed range at the next chance, which would leave a stale pointer little time
 * to meet a protected page. So ranges first wait here, still claimed, oldest first. */
#include "malloc/internal.h"
#include "malloc/report/parts.h"

/* Each held range may cost the kernel two mappings. */
enum { HELD_RANGES = 4096, HELD_BYTES = 64 * 1024 * 1024 };

/* Guarded by the large blocks' lock. */
static struct {
    large_range **ranges;
    size_t first;
    size_t count;
    size_t bytes;
} held;

static bool protect(const instance *heap, const large_range *range, bool accessible) {
    return heap->config.pages.protect(heap->config.pages_context, range->memory.start,
                                      range->memory.length, accessible);
}

/* Frees the oldest range if more than these are held. */
static bool release_excess(thread_context *thread, size_t most_ranges, size_t most_bytes) {
    instance *const heap = thread->heap;
    large_range *oldest = NULL;
    picket_lock(heap, &heap->large.lock);
    if (held.count > most_ranges || held.bytes > most_bytes) {
        oldest = held.ranges[held.first];
        held.first = (held.first + 1) % HELD_RANGES;
        held.count--;
        held.bytes -= oldest->used_bytes;
    }
    picket_unlock(heap, &heap->large.lock);
    /* If the system refuses, the range stays protected for good. */
    if (oldest != NULL && protect(heap, oldest, true)) {
        picket_large_free(thread, oldest);
    }
    return oldest != NULL;
}

static bool try_hold(instance *heap, large_range *range) {
    picket_lock(heap, &heap->large.lock);
    if (held.ranges == NULL) {
        held.ranges = picket_new_record(heap, HELD_RANGES * sizeof(void *));
    }
    const bool holds =
        held.ranges != NULL && held.count < HELD_RANGES && protect(heap, range, false);
    if (holds) {
        held.ranges[(held.first + held.count++) % HELD_RANGES] = range;
        held.bytes += range->used_bytes;
    }
    picket_unlock(heap, &heap->large.lock);
    return holds;
}

void picket_hold(thread_context *thread, large_range *range) {
    if (range->used_bytes <= HELD_BYTES / 2) {
        while (release_excess(thread, HELD_RANGES - 1, HELD_BYTES - range->used_bytes)) {
        }
        if (try_hold(thread->heap, range)) {
            return;
        }
    }
    picket_large_free(thread, range);
}

bool picket_release_held(thread_context *thread) {
    bool released = false;
    while (release_excess(thread, 0, 0)) {
        released = true;
    }
    return released;
}

/* Allocation: the oldest held block of the size, else a fit from the pool, else relief. */
#include "heap/live.h"

ALWAYS_INLINE heap_offset try_alloc(picket_heap *heap, size_t size, relief after) {
    const heap_span span = span_for(size);
    held_queue *const queue = queue_for(heap, span);
    const heap_offset oldest = queue->oldest;
    if (span > heap->setup.queued_span && oldest != 0 && oldest != heap->latest) {
        /* The one large block that is held serves this request, whole or through the pool. */
        if (!BUILT_FOR_SIZE && queue->bytes == span) {
            queue->newest = 0;
        } else if (!picket_quarantine_release(heap, queue)) {
            return FOUND_DAMAGE;
        }
    }
    if (!queue_can_serve(queue)) {
        return picket_fit_alloc(heap, size, after);
    }
    heap_offset block = 0;
    return reuse_oldest(heap, queue, reach_for(size), &block) ? block : FOUND_DAMAGE;
}

heap_offset picket_heap_try_alloc(picket_heap *heap, size_t size, relief after) {
    return try_alloc(heap, size, after);
}

static heap_offset attempt_alloc(picket_heap *heap, const request *wanted) {
    if (wanted->padding == 0) {
        return picket_heap_try_alloc(heap, wanted->size, wanted->step);
    }
    const heap_span span = span_for(wanted->size);
    const heap_offset room = picket_fit_find(heap, span + wanted->padding, wanted->step);
    if (room <= FOUND_DAMAGE) {
        return room;
    }
    const heap_span lead = (0 - (uintptr_t)payload_of(heap, room)) & wanted->padding;
    if (!picket_pool_take_after(heap, room, lead, span)) {
        return FOUND_DAMAGE;
    }
    make_block(heap, room + lead, wanted->size, lead != 0 ? LEFT_FREE : 0);
    return room + lead;
}

/* Returns false on damage. */
static bool relieve(picket_heap *heap, const request *wanted) {
    const relief step = wanted->step;
    if (step % 2 != 0) {
        return picket_quarantine_flush(heap, step == RELIEF_FLUSH ? heap->latest : 0);
    }
    heap_offset tail = picket_fit_tail(heap);
    if (tail == FOUND_DAMAGE) {
        return false;
    }
    const heap_offset resized = wanted->resized;
    if (resized != 0 && tail - resized - extent_if(heap, resized, STATE_LIVE) < GRANULE) {
        tail = resized;
    }
    picket_heap_grow_by(heap, span_for(wanted->size) + wanted->padding - (top_limit(heap) - tail));
    return true;
}

void *picket_heap_serve(picket_heap *heap, request *wanted) {
    size_t most = 0;
    if (__builtin_add_overflow(wanted->size, wanted->padding, &most) || most > MAX_REQUEST) {
        return NULL;
    }
    heap_offset block = FOUND_NOTHING;
    for (;;) {
        block = wanted->resized != 0 ? picket_heap_try_resize(heap, wanted)
                                     : attempt_alloc(heap, wanted);
        JOIN(block);
        if (LIKELY(block != FOUND_NOTHING) || wanted->step++ == RELIEF_SLIDE) {
            break;
        }
        if (!relieve(heap, wanted)) {
            block = FOUND_DAMAGE;
            break;
        }
    }
    JOIN(block);
    if (block == FOUND_DAMAGE) {
        picket_heap_salvage(heap, wanted->resized != 0 ? PICKET_CALL_REALLOC : PICKET_CALL_ALLOC);
    }
    return block > FOUND_REPORTED ? payload_of(heap, block) : NULL;
}

typedef enum zeroing { LEAVE_CONTENTS, ZERO_CONTENTS } zeroing;

/* The general path, for any heap and any request. */
static NOINLINE void *allocate(picket_heap *heap, size_t size, heap_span padding,
                               zeroing contents) {
    picket_heap_enter(heap, PICKET_CALL_ALLOC);
    const heap_offset old_top = heap->top;
    void *const payload = picket_heap_serve(heap, &(request){.size = size, .padding = padding});
    /* Memory that was freed has just been seen to be zero. */
    const bool is_wiped =
        !BUILT_FOR_SIZE && heap->top == old_top && !has_mode(heap, MODE_NO_WIPE | MODE_WATCHED);
    if (payload != NULL && IS_WATCHED(heap)) {
        picket_watch_alloc(heap, payload, size);
    }
    picket_heap_leave(heap, PICKET_CALL_ALLOC);
    if (payload != NULL && contents == ZERO_CONTENTS && !is_wiped) {
        picket_wipe(payload, size);
    }
    return payload;
}

/* The functions from here to picket_heap_alloc are apart, so that each common path needs few
 * registers. */

static COLD void *start_over(picket_heap *heap, size_t size, heap_offset outcome) {
    if (outcome == FOUND_DAMAGE) {
        picket_heap_salvage(heap, PICKET_CALL_ALLOC);
        return NULL;
    }
    return allocate(heap, size, 0, LEAVE_CONTENTS);
}

HOT_INLINE void *finish(picket_heap *heap, size_t size, heap_offset block) {
    return LIKELY(block > FOUND_DAMAGE) ? payload_of(heap, block) : start_over(heap, size, block);
}

HOT_APART void *alloc_from_pool(picket_heap *heap, size_t size) {
    return finish(heap, size, picket_fit_alloc(heap, size, RELIEF_NONE));
}

HOT_APART void *alloc_unqueued(picket_heap *heap, size_t reach) {
    note_peak(heap);
    block_site site;
    locate(heap, &site, heap->top, reach);
    if (UNLIKELY(!only_the_top_fits(heap, &site))) {
        return alloc_from_pool(heap, size_at(&site));
    }
    alloc_at_top(heap, &site);
    return payload_of(heap, site.at);
}

HOT_APART void *alloc_any(picket_heap *heap, size_t size) {
    return takes_fast_paths(heap) && size <= MAX_REQUEST
               ? finish(heap, size, try_alloc(heap, size, RELIEF_NONE))
               : allocate(heap, size, 0, LEAVE_CONTENTS);
}

NOINLINE void *picket_heap_alloc(picket_heap *heap, size_t size) {
    if (!is_fast_size(heap, size)) {
        return alloc_any(heap, size);
    }
    size_t reach = reach_for(size);
    REFRESH(reach);
    assume_fast_span(span_of_reach(reach));
    held_queue *const queue = own_queue(heap, span_of_reach(reach));
    if (UNLIKELY(!queue_can_serve(queue))) {
        return alloc_unqueued(heap, reach);
    }
    heap_offset block = 0;
    return LIKELY(reuse_oldest(heap, queue, reach, &block)) ? payload_of(heap, block)
                                                            : alloc_any(heap, size_of_reach(reach));
}

void *picket_heap_calloc(picket_heap *heap, size_t count, size_t size) {
    size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total)) {
        return NULL;
    }
    const bool gets_zeros = is_fast_size(heap, total) && !has_mode(heap, MODE_NO_WIPE) &&
                            queue_can_serve(own_queue(heap, span_for(total)));
    return gets_zeros ? picket_heap_alloc(heap, total) : allocate(heap, total, 0, ZERO_CONTENTS);
}

void *picket_heap_alloc_aligned(picket_heap *heap, size_t alignment, size_t size) {
    const size_t low_bits = alignment - 1; /* for 0, too many to serve */
    return (alignment & low_bits) == 0
               ? allocate(heap, size, low_bits / GRANULE * GRANULE, LEAVE_CONTENTS)
               : NULL;
}

/* Allocation: the oldest held block of the size, else a fit from the pool, else relief. */
#include "heap/live.h"

HOT_INLINE heap_offset try_alloc(picket_heap *heap, size_t size, search_depth depth) {
    held_queue *const queue = queue_for(heap, span_for(size));
    const heap_offset oldest = queue->oldest;
    if (span_for(size) > heap->setup.queued_span && oldest != 0 && oldest != heap->latest) {
        /* The one large block that is held serves this request, whole or through the pool. */
        if (queue->bytes != span_for(size)) {
            return picket_quarantine_release(heap, queue) ? picket_fit_alloc(heap, size, depth)
                                                          : FOUND_DAMAGE;
        }
        queue->newest = 0;
    } else if (!queue_can_serve(queue)) {
        return picket_fit_alloc(heap, size, depth);
    }
    return reuse_oldest(heap, queue, size) != NULL ? oldest : FOUND_DAMAGE;
}

heap_offset picket_heap_try_alloc(picket_heap *heap, size_t size, search_depth depth) {
    return try_alloc(heap, size, depth);
}

static heap_offset try_aligned(picket_heap *heap, size_t alignment, size_t size,
                               search_depth depth) {
    if (alignment <= GRANULE) {
        return picket_heap_try_alloc(heap, size, depth);
    }
    const heap_offset room = picket_fit_find(heap, span_for(size) + alignment - GRANULE, depth);
    if (room <= FOUND_DAMAGE) {
        return room;
    }
    const heap_span lead = (0 - (uintptr_t)payload_of(heap, room)) & (alignment - 1);
    if (!picket_pool_take_after(heap, room, lead, span_for(size))) {
        return FOUND_DAMAGE;
    }
    make_live(heap, view_block(heap, room + lead), size, CONTENTS_NEW);
    return room + lead;
}

bool picket_heap_relieve(picket_heap *heap, relief step, heap_span span, heap_offset resized) {
    if (step == RELIEF_FLUSH || step == RELIEF_LATEST) {
        return picket_quarantine_flush(heap, step == RELIEF_FLUSH ? heap->latest : 0);
    }
    heap_offset tail = picket_fit_tail(heap);
    if (tail == FOUND_DAMAGE) {
        return false;
    }
    if (resized != 0 && resized + span_of(read_header(heap, resized)) == tail) {
        tail = resized;
    }
    picket_heap_grow_by(heap, span - (top_limit(heap) - tail));
    return true;
}

/* Finishes a request whose first try ended in `block`, which is not a block. */
static NOINLINE void *persevere(picket_heap *heap, size_t alignment, size_t size,
                                heap_offset block) {
    const heap_span span = span_for(size) + (alignment > GRANULE ? alignment - GRANULE : 0);
    for (relief step = RELIEF_FLUSH; block == FOUND_NOTHING && step != RELIEF_NONE; step++) {
        block = picket_heap_relieve(heap, step, span, 0)
                    ? try_aligned(heap, alignment, size, SEARCH_THOROUGH)
                    : FOUND_DAMAGE;
    }
    if (block == FOUND_DAMAGE) {
        picket_heap_salvage(heap, PICKET_CALL_ALLOC);
    }
    return block > FOUND_DAMAGE ? payload_of(heap, block) : NULL;
}

typedef enum zeroing { LEAVE_CONTENTS, ZERO_CONTENTS } zeroing;

/* The general path, for any heap and any request. */
static NOINLINE void *allocate(picket_heap *heap, size_t alignment, size_t size, zeroing contents) {
    const size_t padding = alignment > GRANULE ? alignment - GRANULE : 0;
    if (size > MAX_REQUEST || padding > MAX_REQUEST - size) {
        return NULL;
    }
    picket_heap_enter(heap, PICKET_CALL_ALLOC);
    const heap_offset old_top = heap->top;
    const heap_span boundary = padding + GRANULE;
    void *const payload =
        persevere(heap, boundary, size, try_aligned(heap, boundary, size, SEARCH_QUICK));
    /* Memory that was freed has just been seen to be zero. */
    const bool is_zero = heap->top == old_top && !has_mode(heap, MODE_NO_WIPE | MODE_WATCHED);
    if (payload != NULL && IS_WATCHED(heap)) {
        picket_watch_alloc(heap, payload, size);
    }
    picket_heap_leave(heap, PICKET_CALL_ALLOC);
    if (payload != NULL && contents == ZERO_CONTENTS && !is_zero) {
        picket_wipe(payload, size);
    }
    return payload;
}

static COLD void *fail_on_damage(picket_heap *heap) {
    picket_heap_salvage(heap, PICKET_CALL_ALLOC);
    return NULL;
}

HOT_INLINE void *finish(picket_heap *heap, size_t size, heap_offset block) {
    return LIKELY(block > FOUND_DAMAGE) ? payload_of(heap, block)
                                        : persevere(heap, GRANULE, size, block);
}

/* These two are apart, so that the common path needs no stack frame. */
static NOINLINE void *alloc_from_pool(picket_heap *heap, size_t size) {
    return finish(heap, size, picket_fit_alloc(heap, size, SEARCH_QUICK));
}

static NOINLINE void *alloc_any(picket_heap *heap, size_t size) {
    return takes_fast_paths(heap) && size <= MAX_REQUEST
               ? finish(heap, size, try_alloc(heap, size, SEARCH_QUICK))
               : allocate(heap, GRANULE, size, LEAVE_CONTENTS);
}

void *picket_heap_alloc(picket_heap *heap, size_t size) {
    if (!is_fast_size(heap, size)) {
        return alloc_any(heap, size);
    }
    held_queue *const queue = own_queue(heap, span_for(size));
    if (!queue_can_serve(queue)) {
        return alloc_from_pool(heap, size);
    }
    void *const payload = reuse_oldest(heap, queue, size);
    return LIKELY(payload != NULL) ? payload : fail_on_damage(heap);
}

void *picket_heap_calloc(picket_heap *heap, size_t count, size_t size) {
    size_t total = 0;
    return __builtin_mul_overflow(count, size, &total)
               ? NULL
               : allocate(heap, GRANULE, total, ZERO_CONTENTS);
}

void *picket_heap_alloc_aligned(picket_heap *heap, size_t alignment, size_t size) {
    const bool is_power_of_two = alignment != 0 && (alignment & (alignment - 1)) == 0;
    return is_power_of_two && alignment <= MAX_REQUEST
               ? allocate(heap, alignment, size, LEAVE_CONTENTS)
               : NULL;
}

/* Allocation: the oldest held block of the size, else a fit from the pool, else relief. */
#include "heap/live.h"

/* The queue that can serve this size, or NULL. Its newest block always stays. */
HOT_INLINE held_queue *ready_queue(picket_heap *heap, size_t size) {
    if (size > heap->setup.queued_span - (size_t)HEADER_BYTES) {
        return NULL;
    }
    held_queue *const queue = &heap->queues[span_for((uint32_t)size) / GRANULE];
    return queue->oldest != queue->newest ? queue : NULL;
}

HOT_INLINE heap_offset reuse_oldest(picket_heap *heap, held_queue *queue, uint32_t size) {
    const heap_offset block = queue->oldest;
    const block_header header = dequeue(heap, queue);
    if (UNLIKELY(span_of(header) != span_for(size))) {
        return FOUND_DAMAGE;
    }
    store64(heap, block + HEADER_BYTES, 0);
    make_live(heap, block, size, left_flag_of(header), CONTENTS_NEW);
    return block;
}

HOT_INLINE heap_offset try_alloc(picket_heap *heap, uint32_t size, search_depth depth) {
    held_queue *const queue = ready_queue(heap, size);
    if (queue != NULL) {
        return reuse_oldest(heap, queue, size);
    }
    const heap_offset block = picket_pool_claim(heap, span_for(size), depth);
    if (LIKELY(block > FOUND_DAMAGE)) {
        make_live(heap, block, size, FLAG_LEFT_BUSY, CONTENTS_NEW);
    }
    return block;
}

heap_offset picket_heap_try_alloc(picket_heap *heap, uint32_t size, search_depth depth) {
    return try_alloc(heap, size, depth);
}

static heap_offset try_aligned(picket_heap *heap, uint32_t alignment, uint32_t size,
                               search_depth depth) {
    if (alignment <= GRANULE) {
        return picket_heap_try_alloc(heap, size, depth);
    }
    const heap_offset room = picket_pool_find(heap, span_for(size) + alignment - GRANULE, depth);
    if (room <= FOUND_DAMAGE) {
        return room;
    }
    const heap_span lead = (heap_span)(0 - (uintptr_t)payload_of(heap, room)) & (alignment - 1);
    if (!picket_pool_take_after(heap, room, lead, span_for(size))) {
        return FOUND_DAMAGE;
    }
    make_live(heap, room + lead, size, left_flag_of(load64(heap, room + lead)), CONTENTS_NEW);
    return room + lead;
}

bool picket_heap_relieve(picket_heap *heap, relief step, heap_span span, heap_offset resized) {
    if (step == RELIEF_FLUSH || step == RELIEF_LATEST) {
        return picket_quarantine_flush(heap, step == RELIEF_FLUSH ? heap->latest : 0);
    }
    heap_offset tail = picket_pool_tail(heap);
    if (tail == FOUND_DAMAGE) {
        return false;
    }
    if (resized != 0 && resized + span_of(load64(heap, resized)) == tail) {
        tail = resized;
    }
    picket_heap_grow_by(heap, span - (top_limit(heap) - tail));
    return true;
}

/* Finishes a request whose first try ended in `block`, which is not a block. */
static NOINLINE void *persevere(picket_heap *heap, uint32_t alignment, uint32_t size,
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
    const heap_span boundary = (heap_span)padding + GRANULE;
    void *const payload = persevere(heap, boundary, (uint32_t)size,
                                    try_aligned(heap, boundary, (uint32_t)size, SEARCH_QUICK));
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

void *picket_heap_alloc(picket_heap *heap, size_t size) {
    if (!takes_fast_paths(heap) || UNLIKELY(size > MAX_REQUEST)) {
        return allocate(heap, GRANULE, size, LEAVE_CONTENTS);
    }
    const heap_offset block = try_alloc(heap, (uint32_t)size, SEARCH_QUICK);
    return LIKELY(block > FOUND_DAMAGE) ? payload_of(heap, block)
                                        : persevere(heap, GRANULE, (uint32_t)size, block);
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

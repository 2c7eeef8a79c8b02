/* Every access to the region's blocks goes through here, by offset. */
#ifndef PICKET_HEAP_REGION_H
#define PICKET_HEAP_REGION_H

#include "core/wipe.h"
#include "heap/control.h"
#include "heap/granules.h"
#include "heap/watch.h"

HOT_INLINE unsigned char *address_of(const picket_heap *heap, heap_offset at) {
    return (unsigned char *)(uintptr_t)heap + at;
}

HOT_INLINE void *payload_of(const picket_heap *heap, heap_offset block) {
    return address_of(heap, block) + HEADER_BYTES;
}

#define MUST_EVADE_ASAN(heap) (SELF_INSTRUMENTED && IS_WATCHED(heap))

#define DEFINE_ACCESS(bits)                                                                        \
    HOT_INLINE uint##bits##_t load##bits(const picket_heap *heap, heap_offset at) {                \
        if (MUST_EVADE_ASAN(heap)) {                                                               \
            return (uint##bits##_t)picket_watch_load(address_of(heap, at), (bits) / 8);            \
        }                                                                                          \
        return *(const raw_u##bits *)address_of(heap, at);                                         \
    }                                                                                              \
    HOT_INLINE void store##bits(picket_heap *heap, heap_offset at, uint##bits##_t value) {         \
        if (MUST_EVADE_ASAN(heap)) {                                                               \
            picket_watch_store(address_of(heap, at), (bits) / 8, value);                           \
        } else {                                                                                   \
            *(raw_u##bits *)address_of(heap, at) = value;                                          \
        }                                                                                          \
    }

DEFINE_ACCESS(8)
DEFINE_ACCESS(32)
DEFINE_ACCESS(64)

/* Two words at once, at any multiple of 8. */
HOT_INLINE granule load128(const picket_heap *heap, heap_offset at) {
    if (MUST_EVADE_ASAN(heap)) {
        return (granule){load64(heap, at), load64(heap, at + 8)};
    }
    return *(const unaligned_vector *)address_of(heap, at);
}

HOT_INLINE void store128(picket_heap *heap, heap_offset at, granule value) {
    if (MUST_EVADE_ASAN(heap)) {
        store64(heap, at, value[0]);
        store64(heap, at + 8, value[1]);
    } else {
        *(unaligned_vector *)address_of(heap, at) = value;
    }
}

enum {
    MAX_FAST_SPAN = GRANULE + INLINE_GRANULES_MAX
}; /* also the largest with a queue of its own */

/* Inline vector accesses serve the lengths that are common, unless the build is for size. */
HOT_INLINE bool is_inline_length(const picket_heap *heap, size_t length) {
    return !BUILT_FOR_SIZE && length <= INLINE_GRANULES_MAX && !MUST_EVADE_ASAN(heap);
}

/* `at` and `length` are multiples of GRANULE, and the length may be 0. */
HOT_INLINE void wipe_granules(picket_heap *heap, heap_offset at, size_t length) {
    if (UNLIKELY(has_mode(heap, MODE_NO_WIPE))) {
        return;
    }
    if (is_inline_length(heap, length)) {
        granules_wipe(address_of(heap, at), length);
    } else if (IS_WATCHED(heap)) {
        picket_watch_wipe(address_of(heap, at), length);
    } else {
        picket_wipe(address_of(heap, at), length);
    }
}

/* The range's first byte that is not zero. It must have one. */
static inline heap_offset first_unwiped(const picket_heap *heap, heap_offset at) {
    while (load8(heap, at) == 0) {
        at++;
    }
    return at;
}

/* Holds if the heap does not wipe. */
ALWAYS_INLINE bool range_is_wiped(const picket_heap *heap, heap_offset at, size_t length) {
    const void *const memory = address_of(heap, at);
    return has_mode(heap, MODE_NO_WIPE) ||
           (IS_WATCHED(heap) ? picket_watch_first_nonzero(memory, length) == length
                             : picket_is_wiped(memory, length));
}

/* The same, for what wipe_granules takes. */
HOT_INLINE bool granules_are_wiped(const picket_heap *heap, heap_offset at, size_t length) {
    if (!is_inline_length(heap, length)) {
        return range_is_wiped(heap, at, length);
    }
    return UNLIKELY(has_mode(heap, MODE_NO_WIPE)) ||
           granules_are_zero(address_of(heap, at), length);
}

#endif

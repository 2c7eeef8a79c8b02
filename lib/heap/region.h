/* Every access to the region's blocks goes through here, by offset. */
#ifndef PICKET_HEAP_REGION_H
#define PICKET_HEAP_REGION_H

#include "core/wipe.h"
#include "heap/control.h"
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

enum { MAX_FAST_SPAN = GRANULE + WIPE_INLINE_MAX }; /* also the largest with a queue of its own */

/* Inline vector accesses serve the lengths that are common, unless the build is for size. */
HOT_INLINE bool is_inline_length(const picket_heap *heap, size_t length) {
    return !BUILT_FOR_SIZE && length <= WIPE_INLINE_MAX && !MUST_EVADE_ASAN(heap);
}

/* `length` is a multiple of GRANULE, and may be 0. */
HOT_INLINE void wipe_granules(picket_heap *heap, heap_offset at, size_t length) {
    if (is_inline_length(heap, length)) {
        wipe_inline(address_of(heap, at), length);
    } else if (IS_WATCHED(heap)) {
        picket_watch_wipe(address_of(heap, at), length);
    } else {
        picket_wipe(address_of(heap, at), length);
    }
}

/* The offset of the range's first byte that is not zero, or of its end. */
static inline heap_offset first_unwiped(const picket_heap *heap, heap_offset at, size_t length) {
    const void *const memory = address_of(heap, at);
    return at + (IS_WATCHED(heap) ? picket_watch_first_nonzero(memory, length)
                                  : picket_first_nonzero(memory, length));
}

HOT_INLINE bool range_is_wiped(const picket_heap *heap, heap_offset at, size_t length) {
    if (IS_WATCHED(heap)) {
        return first_unwiped(heap, at, length) == at + length;
    }
    return picket_is_wiped(address_of(heap, at), length);
}

/* `length` is 0, or at least GRANULE. */
HOT_INLINE bool granules_are_wiped(const picket_heap *heap, heap_offset at, size_t length) {
    return is_inline_length(heap, length) ? is_wiped_inline(address_of(heap, at), length)
                                          : range_is_wiped(heap, at, length);
}

#endif

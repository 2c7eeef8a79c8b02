/* The common paths: a small block passes through a thread's queue, with no lock. They change
 * nothing unless all is well, and otherwise hand the whole call to calls.c.
 *
 * body.h and zeros.h hold the one source. It is compiled for each width of vector, its lanes. */
#ifndef PICKET_MALLOC_PATHS_H
#define PICKET_MALLOC_PATHS_H

#include "core/wipe.h"
#include "malloc/layout.h"

/* As instance.h's calls, with the context last, where libc's entry points can add it for free. */
#define DECLARE_CALLS(suffix)                                                                      \
    HIDDEN void *picket_alloc_##suffix(size_t size, thread_context *thread);                       \
    HIDDEN void *picket_alloc_aligned_##suffix(size_t alignment, size_t size,                      \
                                               thread_context *thread);                            \
    HIDDEN void *picket_realloc_##suffix(void *block, size_t size, thread_context *thread);        \
    HIDDEN picket_status picket_free_##suffix(void *block, thread_context *thread);                \
    HIDDEN picket_status picket_free_sized_##suffix(void *block, size_t size,                      \
                                                    thread_context *thread)

/* The length is a multiple of 16, as is the address. */
#define DECLARE_PATHS(bytes)                                                                       \
    DECLARE_CALLS(bytes);                                                                          \
    HIDDEN bool picket_are_slots_wiped_##bytes(const unsigned char *start, size_t length)

DECLARE_CALLS(in_full);
DECLARE_PATHS(16);

/* Branches, not pointers: they predict as well, and cannot be aimed elsewhere. */
#ifdef __x86_64__
DECLARE_PATHS(32);
DECLARE_PATHS(64);
enum { LANE_BYTES_MAX = 64 };
#define WITH_LANES(bytes, call, ...)                                                               \
    (LIKELY((bytes) == 64) ? call##_64(__VA_ARGS__)                                                \
     : (bytes) == 32       ? call##_32(__VA_ARGS__)                                                \
                           : call##_16(__VA_ARGS__))
#else
enum { LANE_BYTES_MAX = 16 };
#define WITH_LANES(bytes, call, ...) ((void)(bytes), call##_16(__VA_ARGS__))
#endif

#define COMMON_PATH(thread, call, ...) WITH_LANES((thread)->lane_bytes, call, __VA_ARGS__, thread)

enum {
    SHORT_SLOT_MAX = 96,
    MEDIUM_SLOT_MAX = 2 * STEP_BYTES,
    DENSE_SLOT_MAX = 8192, /* a longer slot may have whole pages that were never touched */
};

/* How far apart the accesses to a short slot lie, so that the two threes meet and stay inside. */
static inline uint8_t stride_for(size_t slot_size) {
    return slot_size >= 48 ? 16 : 0;
}

/* Where a short slot's second three accesses start. */
static inline uint8_t second_for(size_t slot_size) {
    return (uint8_t)(slot_size - 16 - 2 * stride_for(slot_size));
}

#endif

/* Wiping and checking slots that are not short, with the widest vectors that the processor has. */
#ifndef PICKET_MALLOC_LANES_LONG_H
#define PICKET_MALLOC_LANES_LONG_H

#include "malloc/layout.h"

/* The parts of the common paths that slot.h does not inline. A length is a multiple of 16. */
#define DECLARE_LONG_CALLS(bytes)                                                                  \
    HIDDEN bool picket_is_long_wiped_##bytes(const unsigned char *start, size_t length);           \
    HIDDEN void *picket_try_long_queue_##bytes(thread_context *thread, queue *ring, size_t size);  \
    HIDDEN void picket_wipe_and_push_##bytes(unsigned char *slot, queue *ring, state_word *state)

DECLARE_LONG_CALLS(16);

/* Branches, not pointers: they predict as well, and cannot be aimed elsewhere. */
#ifdef __x86_64__
DECLARE_LONG_CALLS(32);
DECLARE_LONG_CALLS(64);
#define WITH_LANES(bytes, call, ...)                                                               \
    ((bytes) == 64   ? call##_64(__VA_ARGS__)                                                      \
     : (bytes) == 32 ? call##_32(__VA_ARGS__)                                                      \
                     : call##_16(__VA_ARGS__))
#else
#define WITH_LANES(bytes, call, ...) ((void)(bytes), call##_16(__VA_ARGS__))
#endif

/* 16, 32 or 64. */
HIDDEN uint8_t picket_widest_lanes(void);

#endif

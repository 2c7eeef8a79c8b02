/* Tells AddressSanitizer and Valgrind which bytes of a region the program may touch. */
#ifndef PICKET_HEAP_WATCH_H
#define PICKET_HEAP_WATCH_H

#include "heap/control.h"

#if defined(__SANITIZE_ADDRESS__)
#define SELF_INSTRUMENTED 1
#elif defined(__has_feature)
#define SELF_INSTRUMENTED __has_feature(address_sanitizer)
#else
#define SELF_INSTRUMENTED 0
#endif

/* Bare metal has no such tools. Every call below is then dead code, and needs no definition. */
#define WATCH_POSSIBLE __STDC_HOSTED__
#define IS_WATCHED(heap) (WATCH_POSSIBLE && UNLIKELY(has_mode(heap, MODE_WATCHED)))

/* Lifts whatever an earlier heap left on this memory. Returns whether a tool is present. */
HOSTED bool picket_watch_prepare(void *region, size_t size);
HOSTED void picket_watch_begin(const picket_heap *heap);
HOSTED void picket_watch_end(const picket_heap *heap);
HOSTED void picket_watch_allow(const void *memory, size_t size);
HOSTED void picket_watch_forbid(const void *memory, size_t size);

HOSTED void picket_watch_alloc(const picket_heap *heap, const void *block, size_t size);
/* The first `kept` bytes hold data; those from `size` up to `limit` become forbidden. */
HOSTED void picket_watch_resize(const picket_heap *heap, const void *old_block, const void *block,
                                size_t kept, size_t size, const void *limit);
HOSTED void picket_watch_free(const picket_heap *heap, const void *block, size_t size);
HOSTED void picket_watch_define(const void *block, size_t size);

/* Valgrind sees the allocator's own accesses too; these bracket them. */
HOSTED void picket_watch_pause(void);
HOSTED void picket_watch_resume(void);

/* A watched heap's own accesses to forbidden bytes, which ASan must not see. An unwatched heap
 * never uses them, so that ASan checks all that the allocator does there. */
HOSTED uint64_t picket_watch_load(const void *word, size_t size);
HOSTED void picket_watch_store(void *word, size_t size, uint64_t value);
HOSTED void picket_watch_wipe(void *memory, size_t size);
HOSTED size_t picket_watch_first_nonzero(const void *memory, size_t size);

#endif

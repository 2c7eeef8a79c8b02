/* The allocators that a trace is replayed on. Each is called through the same kind of pointer. */
#ifndef PICKET_BENCH_CONTENDER_H
#define PICKET_BENCH_CONTENDER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct contender {
    const char *name;
    bool uses_region;
    void *(*create)(void *region, size_t size); /* NULL if the region is too small */
    void *(*alloc)(void *heap, size_t size);
    void *(*realloc)(void *heap, void *block, size_t size);
    void (*free)(void *heap, void *block);
} contender;

extern const contender picket_contender;
extern const contender unwiped_contender;
extern const contender libc_contender;

/* Loads a shared library with TLSF's usual names, or exits with the cause. */
contender load_tlsf(const char *path);

#endif

/* The allocators that a trace is replayed on. Each is called through the same kind of pointer. */
#ifndef PICKET_BENCH_CONTENDER_H
#define PICKET_BENCH_CONTENDER_H

#include <stdbool.h>
#include <stddef.h>

typedef void *alloc_call(void *heap, size_t size);
typedef void *realloc_call(void *heap, void *block, size_t size);
typedef void free_call(void *heap, void *block);

typedef struct contender {
    const char *name;
    bool uses_region;
    void *(*create)(void *region, size_t size); /* NULL if the region is too small */
    alloc_call *alloc;
    realloc_call *realloc;
    free_call *free;
} contender;

extern const contender picket_contender;
extern const contender unwiped_contender;
extern const contender libc_contender;

/* Loads a shared library with TLSF's usual names, or exits with the cause. */
contender load_tlsf(const char *path);

#endif

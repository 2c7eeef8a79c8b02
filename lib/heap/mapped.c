/* Heaps in memory of their own, for hosted systems.
 *
 *   | record, read-only | region | reserved for growth, no access | guard, no access | */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "heap/control.h"

/* The control block of a heap that can grow large does not fit in a page of 4 KiB. */
enum { LEAST_CHUNK = 8192 };

typedef struct mapping {
    size_t chunk;    /* the least that the region grows by */
    size_t capacity; /* the most that it grows to */
} mapping;

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t round_to_pages(size_t size) {
    const size_t page = page_size();
    return (size + page - 1) / page * page;
}

static mapping *record_of(void *heap) {
    return (mapping *)((char *)heap - page_size());
}

static size_t grow_mapping(void *end, size_t needed, void *heap) {
    const mapping *const record = record_of(heap);
    const size_t left = record->capacity - (size_t)((char *)end - (char *)heap);
    if (needed > left) {
        return 0;
    }
    size_t added = needed > record->chunk ? round_to_pages(needed) : record->chunk;
    added = added < left ? added : left;
    return mprotect(end, added, PROT_READ | PROT_WRITE) == 0 ? added : 0;
}

picket_heap *picket_heap_map(size_t size, size_t max_size, const picket_heap_options *options) {
    const size_t page = page_size();
    /* The whole mapping's size must fit a size_t, also where that has 32 bits. */
    const size_t limit = sizeof limit > 4 ? PICKET_HEAP_MAX_REGION / page * page : SIZE_MAX / 2 + 1;
    picket_heap_options own = options != NULL ? *options : (picket_heap_options){0};
    if (size == 0 || size > limit || own.grow != NULL) {
        errno = EINVAL;
        return NULL;
    }
    mapping record = {round_to_pages(size), round_to_pages(max_size < limit ? max_size : limit)};
    if (record.capacity > record.chunk) {
        own.grow = grow_mapping;
        record.chunk = record.chunk > LEAST_CHUNK ? record.chunk : LEAST_CHUNK;
    } else {
        record.capacity = record.chunk;
    }

    const size_t length = page + record.capacity + page;
    char *const start = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        return NULL;
    }
    picket_heap *heap = NULL;
    if (mprotect(start, page + record.chunk, PROT_READ | PROT_WRITE) == 0) {
        *(mapping *)start = record;
        if (mprotect(start, page, PROT_READ) == 0) {
            heap =
                picket_heap_build(start + page, record.chunk, &own, record.capacity, MODE_MAPPED);
            errno = heap != NULL ? errno : EINVAL;
        }
    }
    if (heap == NULL) {
        munmap(start, length);
    }
    return heap;
}

void picket_heap_unmap(picket_heap *heap) {
    if (heap != NULL) {
        mapping *const record = record_of(heap);
        picket_heap_end(heap);
        munmap(record, record->capacity + 2 * page_size());
    }
}

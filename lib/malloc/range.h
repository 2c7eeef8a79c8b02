/* The records of mappings and of large blocks. */
#ifndef PICKET_MALLOC_RANGE_H
#define PICKET_MALLOC_RANGE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "malloc/list.h"

/* The inside of a mapping. One page on each side is its fence. */
typedef struct mapping {
    unsigned char *start;
    size_t length;
    uint8_t cost; /* against the mapping budget */
    bool front_guarded;
    bool back_guarded;
    bool has_costly_guards; /* two, made with `protect`, which can undo them */
} mapping;

typedef enum range_state {
    RANGE_LIVE,
    RANGE_KEPT,     /* freed and protected */
    RANGE_STRANDED, /* freed and wiped; the system would neither protect nor unmap it */
    RANGE_BUSY,     /* on no list: one thread is working on it, without the lock */
} range_state;

/*   | guard | block | canary | zeros, as room to grow | guard |   */
typedef struct large_range {
    struct large_range *next_in_bucket; /* or among the spare records */
    list_link by_state;
    mapping memory;
    unsigned char *block;
    size_t size;
    size_t used_bytes;    /* whole pages up to the block's end */
    size_t touched_bytes; /* those, and wiped ones after them that an earlier block used */
    range_state state;
} large_range;

enum { FIRST_LARGE_BUCKETS = 16, REMEMBERED_UNMAPS = 64 };

typedef struct large_table {
    pthread_mutex_t lock;
    large_range **buckets;
    size_t bucket_count;
    mapping bucket_memory;
    large_range *first_buckets[FIRST_LARGE_BUCKETS];
    large_range *spare_records;
    list_link *ranges[RANGE_BUSY]; /* by state, newest first */
    size_t live_count;
    size_t live_bytes;
    size_t kept_count;
    _Atomic size_t kept_bytes;
    _Atomic size_t frees;
    _Atomic size_t placed; /* ranges that could fill huge pages, before the program churned */
    _Atomic(const void *) last_freed;
    const void *unmapped[REMEMBERED_UNMAPS]; /* to tell a double free from a wild one */
    size_t unmap_count;
} large_table;

#endif

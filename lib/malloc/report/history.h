/* Where blocks were allocated and freed. The records lie out of line, like the heap's own, and
 * share the large blocks' lock, so that freezing the heap for a fork covers them too. If memory is
 * refused, a block or a stack goes unrecorded. */
#ifndef PICKET_MALLOC_REPORT_HISTORY_H
#define PICKET_MALLOC_REPORT_HISTORY_H

#include "malloc/instance.h"
#include "malloc/report/stack.h"

/* A stack, stored once however many blocks share it, and never deleted. */
typedef struct site {
    struct site *next_in_bucket;
    uint64_t hash;
    /* For the list of leaks. */
    struct site *next_leaking;
    size_t leaked_blocks;
    size_t leaked_bytes;

    size_t depth;
    uintptr_t frames[];
} site;

/* Counts the recorded calls. */
typedef uint64_t moment;

typedef struct event {
    site *where;       /* NULL if unknown */
    int32_t thread_id; /* the kernel's; 0 if the event has not happened */
} event;

typedef struct block_record {
    const unsigned char *block;
    size_t size;
    moment changed;
    event allocated;
    event freed;
    bool kept_by_runtime; /* for the list of leaks */
} block_record;

static inline bool was_freed(const block_record *record) {
    return record->freed.thread_id != 0;
}

HIDDEN void picket_history_start(instance *heap);

/* The current thread and stack. */
HIDDEN event picket_history_event(thread_context *thread);

/* A free is recorded after it succeeds, when another thread may have the address again. So it
 * takes a moment beforehand, and leaves any later record alone. */
HIDDEN moment picket_history_now(void);
HIDDEN void picket_history_allocated(const void *block, size_t size, event allocated);
HIDDEN void picket_history_freed(const void *block, moment before, event freed);

/* These copy a record, and also work if the history was never started. */
HIDDEN bool picket_history_of(const void *block, block_record *found);
/* The latest block that holds the address or, given a page size, whose own pages or the two next to
 * them do. Linear in the records. */
HIDDEN bool picket_history_around(const void *address, size_t page_size, block_record *found);

/* For a caller who has frozen the heap. */
HIDDEN block_record *picket_history_find(const void *block);
/* Goes through all the records, from NULL to NULL. */
HIDDEN block_record *picket_history_next(block_record *previous);

#endif

/* The shared file through which the preloaded recorder hands calls to `picket record`.
 *
 * Many threads write and one process reads. A call's place in the ring is its place in the script:
 * a free takes its place before the real call and an allocation after, so an address is always
 * given up before it is seen again. What a program has written survives its crash. */
#ifndef PICKET_CLI_RING_H
#define PICKET_CLI_RING_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

#define RING_PATH_VARIABLE "PICKET_RECORD_RING"

enum { RING_SLOTS = 1 << 17, RING_PROGRAM_MAX = 256, RING_CACHE_LINE = 64 };

typedef enum call_kind {
    CALL_ALLOC,
    CALL_CALLOC,  /* `argument` is the count */
    CALL_ALIGNED, /* `argument` is the alignment */
    CALL_FREE,
    CALL_FREE_SIZED,
    CALL_REALLOC_BEGIN, /* realloc both gives up an address and gains one, so it has two places */
    CALL_REALLOC_END,   /* with a null address if it failed */
    CALL_THREAD_EXIT,
} call_kind;

typedef struct recorded_call {
    call_kind kind;
    uint32_t thread; /* from 0, in the order of their first calls */
    uint64_t address;
    uint64_t size;
    uint64_t argument;
} recorded_call;

typedef struct ring_slot {
    _Atomic uint64_t filled; /* the call's place plus one, stored last */
    recorded_call call;
} ring_slot;

typedef struct call_ring {
    char program[RING_PROGRAM_MAX]; /* the name to record; empty for the reader's own child */
    int32_t reader;
    _Atomic int32_t writer;     /* the one process that is recorded, or 0 */
    _Atomic uint32_t others;    /* programs that started and were not recorded */
    _Atomic uint64_t exec_at;   /* the place at which the writer's present program began */
    _Atomic uint32_t abandoned; /* the reader has stopped reading */
    alignas(RING_CACHE_LINE) _Atomic uint64_t reserved;
    alignas(RING_CACHE_LINE) _Atomic uint64_t consumed;
    alignas(RING_CACHE_LINE) ring_slot slots[RING_SLOTS];
} call_ring;

#endif

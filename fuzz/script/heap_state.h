/* What the region heap's subject shares with its oracles. */
#ifndef PICKET_SCRIPT_HEAP_STATE_H
#define PICKET_SCRIPT_HEAP_STATE_H

#include "script/heap_subject.h"
#include "script/run.h"

/* The layout that picket/heap.h promises. */
enum { HEAP_HEADER = 8, HEAP_UNIT = PICKET_HEAP_ALIGNMENT };

typedef struct heap_state {
    picket_heap *heap;
    script_run *run;
    picket_heap_options options;

    picket_heap_cursor cursor;
    size_t cursor_writes; /* run->writes when the cursor's pass began */

    bool locked;
    size_t lockings;
    picket_status reported; /* the kind of the call's first fault */

    void *foreign_block;
    _Alignas(HEAP_UNIT) uint8_t foreign_memory[PICKET_HEAP_MIN_REGION];
} heap_state;

/* From a block's header to the next one. */
static inline uint64_t heap_span(uint64_t size) {
    return (size + HEAP_HEADER + HEAP_UNIT - 1) / HEAP_UNIT * HEAP_UNIT;
}

/* heap_oracles.c */
void script_heap_judge_request(script_run *run, const script_request *request);
void script_heap_audit(script_run *run);
void script_heap_judge_largest(script_run *run, bool any_fits, size_t largest);
void script_heap_iterate(script_run *run, size_t limit);

#endif

/* The figures of a run that met no fault. */
#ifndef PICKET_CLI_SUMMARY_H
#define PICKET_CLI_SUMMARY_H

#include "script/heap_subject.h"

enum { SUMMARY_BLOCKS = 8 };

typedef struct run_summary {
    script_target target;
    script_totals totals;
    /* The region heap's unused bytes and the largest piece of them; the process allocator's bytes
     * in slabs and ranges, and those of them in live blocks. Both are 0 for any other. */
    size_t whole;
    size_t unfragmented;
    size_t listed; /* the first of the live blocks */
    struct {
        script_id id;
        size_t size;
    } live[SUMMARY_BLOCKS];
} run_summary;

/* Call it before the run is finished, which frees the live blocks. */
run_summary summary_take(const script_run *run);

void summary_print(const run_summary *summary);

/* The run's region heap, or NULL if it has none. */
picket_heap *region_heap_of(const script_run *run);

#endif

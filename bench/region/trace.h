/* A script, cut down to what every allocator can replay, in a form that costs little to step. */
#ifndef PICKET_BENCH_TRACE_H
#define PICKET_BENCH_TRACE_H

#include <stddef.h>
#include <stdint.h>

typedef enum step_kind { STEP_ALLOC, STEP_REALLOC, STEP_FREE } step_kind;

typedef struct trace_step {
    step_kind kind;
    uint32_t slot; /* slots are reused, so that their table stays as small as the live set */
    uint32_t size;
    uint32_t kept; /* bytes that a realloc keeps; the replay writes the rest */
} trace_step;

/* No size is 0, since allocators disagree on its meaning, and every block is freed by the end. */
typedef struct trace {
    trace_step *steps;
    size_t count;
    size_t slots;
    size_t peak_bytes;
} trace;

/* Reads any format of the script engine, or exits with the cause. */
trace load_trace(const char *path);

/* Zeroed memory, or an exit. */
void *allocate_array(size_t count, size_t size);

#endif

/* What the region heap's subject shares with its oracles. */
#ifndef PICKET_SCRIPT_HEAP_STATE_H
#define PICKET_SCRIPT_HEAP_STATE_H

#include "script/heap_subject.h"
#include "script/run.h"

/* The layout that picket/heap.h promises. */
enum { HEAP_HEADER = 8, HEAP_UNIT = PICKET_HEAP_ALIGNMENT };

/* What Memcheck would know, had it been told what the heap tells. */
typedef struct memcheck_model {
    uint8_t *allowed; /* a byte for each of the region's; NULL until the heap first speaks */
    bool has_pool;
    int pauses;
    uint64_t chunks; /* the sum of the hashed addresses of the pool's blocks */
} memcheck_model;

typedef struct heap_state {
    picket_heap *heap;
    script_run *run;
    picket_heap_options options;

    picket_heap_cursor cursor;
    size_t cursor_writes; /* run->writes when the cursor's pass began */

    size_t wanted; /* by the request in progress, with the most that its alignment can cost */
    uintptr_t due_address; /* where that request must be served, or 0 */
    uintptr_t due_instead; /* a block that the lists may also lead to first */

    uint8_t *flipped_under_lock; /* a byte for the lock hook to change */
    bool locked;
    size_t lockings;
    picket_status reported; /* the kind of the call's first fault */

    memcheck_model memcheck;

    void *foreign_block;
    _Alignas(HEAP_UNIT) uint8_t foreign_memory[PICKET_HEAP_MIN_REGION];
} heap_state;

/* From a block's header to the next one. */
static inline uint64_t span_taken(uint64_t size) {
    return (size + HEAP_HEADER + HEAP_UNIT - 1) / HEAP_UNIT * HEAP_UNIT;
}

/* heap_oracles.c */
void script_heap_judge_request(script_run *run, const script_request *request);
void script_heap_audit(script_run *run);
void script_heap_judge_largest(script_run *run, bool any_fits, size_t largest);
void script_heap_note_fault(script_run *run);
void script_heap_judge_growth(script_run *run, size_t needed);
uintptr_t script_heap_end_of_blocks(const script_run *run);
/* Whether the model knows that a live block's header is damaged. */
bool script_heap_has_broken_header(const script_run *run);

/* heap_iteration.c */
void script_heap_iterate(script_run *run, size_t limit);

/* heap_placement.c. A request stands between the first two. `block` is NULL but for a realloc. */
void script_heap_foresee(script_run *run, const void *block, size_t size);
void script_heap_judge_placement(script_run *run, const script_request *request);
void script_heap_judge_freed(script_run *run, const void *block);

/* heap_poison.c. For a watched heap. */
/* What any heap tells Valgrind from now on goes to this state, if its own heap is watched. */
void script_heap_listen(heap_state *state);
void script_heap_audit_poison(script_run *run);
/* Valgrind must ignore the heap's own accesses, and only those. */
void script_heap_judge_pause(heap_state *state, bool inside_call);
void script_heap_judge_unwatched(script_run *run);
void script_heap_forget_poison(heap_state *state);

/* heap_defences.c */
void script_heap_await_recheck(script_run *run);
void script_heap_sabotage(script_run *run, uint64_t call, uint64_t moment);

/* heap_records.c. For an intact heap. */
void script_heap_forge(script_run *run, script_id id);

/* heap_forgery.c. For an intact heap that is not watched. The span excludes unused memory. */
void script_heap_forge_records(script_run *run, const picket_heap_block *block);

#endif

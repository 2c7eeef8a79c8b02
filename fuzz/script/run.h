/* The inside of a run, shared by the runner's files and the subjects for picket's own engines. */
#ifndef PICKET_SCRIPT_RUN_H
#define PICKET_SCRIPT_RUN_H

#include "script/model.h"
#include "script/print.h"
#include "script/region.h"
#include "script/runner.h"

/* A request for memory that met no fault, before the model learns its result. */
typedef struct script_request {
    size_t size; /* SIZE_MAX if it does not fit in a size_t */
    size_t alignment;
    bool invalid;
    const model_block *resized; /* for a realloc */
    uintptr_t result;
} script_request;

/* What only picket's own engines have. Each gets the run as its setup's context, and is held to the
 * exact diagnosis, where another allocator need only report something. */
typedef struct script_engine {
    size_t state_size;     /* zeroed and given as run->state */
    size_t checked_before; /* bytes before a block in which a change is promised to be seen */
    /* The same after a block's requested size; at least 1. */
    size_t (*promised_after)(size_t size);
    /* How far past a block's requested size the checks of its own free reach. */
    size_t (*checked_after)(size_t size);
    /* For an allocator that cuts freed memory into slots anew, the most that a block's may take.
     * Otherwise NULL. */
    size_t (*slot_bound)(size_t size, size_t alignment);
    /* For a subject with memory of its own. */
    bool (*can_touch)(const script_run *run, uintptr_t address, size_t size);
    bool gives_zeros;         /* in every new byte, not only from calloc */
    bool passes_freed_damage; /* a free that meets a write after free still frees its block */

    /* Carries out an operation that the subject table has no call for. */
    void (*perform)(script_run *run, const script_op *op);
    /* For a request that reported nothing, also on a heap whose damage the model follows. */
    void (*judge_request)(script_run *run, const script_request *request);
    /* Called only while the heap is intact. */
    void (*audit)(script_run *run);
    /* Whether this report of a write after free also retires that byte. NULL if it retires all. */
    bool (*retires)(const script_run *run, const picket_fault *fault, uintptr_t address);
    /* With every block that could be freed gone. */
    void (*finish)(script_run *run);
    /* A live block of another heap. */
    void *(*foreign_block)(script_run *run);
} script_engine;

/* A byte that the script changed, where the subject promises to notice. */
typedef struct run_damage {
    uintptr_t address;
    uint8_t original;
    uint8_t written;
    size_t retired_at; /* the step that took it out of use for good, or 0 */
    bool settled;      /* reported, and the memory given up, so a walk need not find it again */
    bool on_discarded_page; /* so that unmapping it need not report it */
    bool awaits_recheck;    /* of a block that was freed after the last request */
} run_damage;

typedef struct run_undo {
    uint32_t offset;
    uint8_t original;
} run_undo;

enum { RUN_ALL_CLAIMS = 2 * PICKET_MERGES - 1 };
enum { RUN_MAX_DAMAGE = 8, RUN_MAX_UNDO = 512, RUN_OUTSIDE_BYTES = 256 };

/* The fault that the call in progress must report. */
typedef struct run_expectation {
    unsigned kinds;           /* a bit for each picket_status that is right for a bad argument */
    uintptr_t pointer;        /* that argument */
    const model_block *block; /* the live block that was passed, if any */
} run_expectation;

struct script_run {
    script_header header; /* with the region's defaults and bounds filled in */
    script_run_options options;
    const script_target_info *target;
    const picket_subject *subject;
    const script_engine *engine; /* NULL for another allocator */
    picket_fuzz_setup setup;
    void *self;
    void *state;
    script_region region;
    uintptr_t first_header; /* damage below it is to the control block */

    model blocks;
    const model_block *just_freed; /* by the last free, if no request has come since */
    uintptr_t last_freed;          /* also by a realloc that moved */
    size_t last_freed_size;
    uint32_t last_serial;
    uint32_t requests;

    script_op op; /* in progress */
    script_verdict verdict;
    script_outcome outcome;
    script_totals totals;
    size_t last_walk;
    uint64_t fail_delay;
    uint64_t fail_count;

    run_damage damage[RUN_MAX_DAMAGE];
    size_t damage_count;
    size_t undo_count; /* bytes of arbitrary damage that the walker rejects */
    size_t writes;     /* of damage, and undoings of it */

    run_expectation expected;
    size_t reports;         /* by the call in progress */
    picket_status reported; /* the kind of the last of them */
    unsigned claims;

    bool in_step;
    bool over;
    bool walker_passed;  /* and nothing has happened since */
    bool read_only;      /* the call in progress changes nothing, even on a fault */
    bool wounded;        /* the heap has given up damaged memory, so its totals are unknown */
    bool unjudged;       /* after damage with no promised outcome: only safety is required */
    bool source_refused; /* in this step */
    bool recycled;       /* pages that held blocks may have been handed out anew */

    /* Left uninitialised from here on. */
    run_undo undo[RUN_MAX_UNDO];
    _Alignas(16) uint8_t outside[RUN_OUTSIDE_BYTES];
};

static inline bool run_is_intact(const script_run *run) {
    return run->damage_count == 0 && run->undo_count == 0 && !run->wounded && !run->unjudged;
}

/* Whether the model knows of every damaged byte. */
static inline bool run_is_judged(const script_run *run) {
    return run->undo_count == 0 && !run->unjudged;
}

static inline uint64_t run_setting(const script_run *run, script_setting setting) {
    return run->header.settings[setting];
}

static inline void run_skip(script_run *run, const char *reason) {
    run->outcome.skipped = reason;
}

/* In allocations, as docs/threat-model.md gives it. */
static inline size_t run_recheck_bound(size_t bytes_each) {
    const size_t by_bytes = 256 * 1024 / bytes_each;
    return by_bytes > 500 ? by_bytes : 500;
}

/* A script's number as a size. Where that is narrower, the largest numbers stay the largest. */
static inline size_t run_size(uint64_t number) {
    return number <= SIZE_MAX || number >= UINT64_MAX - SIZE_MAX / 2 ? (size_t)number
                                                                     : SIZE_MAX / 2 + 1;
}

/* verdict.c. The first broken rule ends the run. `seen` is a format. */
SCRIPT_PRINTF(6)
void run_fail(script_run *run, script_rule rule, uintptr_t address, ptrdiff_t offset,
              const char *expected, const char *seen, ...);
void run_fail_on_report(script_run *run, script_rule rule, const char *expected,
                        const picket_fault *fault);
void run_out_of_memory(script_run *run);
bool run_expect_equal(script_run *run, script_rule rule, const char *what, size_t expected,
                      size_t seen);
void run_statistic_is(script_run *run, const char *name, size_t expected, size_t seen);
void run_statistic_within(script_run *run, const char *name, size_t most, size_t seen);

/* runner.c. Counts a request to the memory source, and says whether it is to fail. */
bool run_source_fails(script_run *run);
bool run_can_touch(const script_run *run, uintptr_t address, size_t size);

/* calls.c */
void run_allocate(script_run *run, const script_op *op);
void run_call_on_pointer(script_run *run, const script_op *op);
void run_free_block(script_run *run, model_block *block);
void run_note_freed(script_run *run, model_block *block);
uintptr_t run_resolve(script_run *run, const script_op *op);

/* canaries.c. For picket's own engines, while the heap is intact. */
void run_judge_canary(script_run *run, const model_block *block);
void run_judge_canaries_vary(script_run *run);

/* damage.c */
void run_write(script_run *run, const script_op *op);
void run_store(script_run *run, uint8_t *byte, uint8_t value);
void run_note_unmapped(script_run *run, uintptr_t address, size_t size);
void run_undo_damage(script_run *run);
void run_check_damage_stands(script_run *run);
size_t run_promised_after(const script_run *run, const model_block *block);
/* The live block whose canary has this byte, or NULL. */
const model_block *run_canary_owner(script_run *run, uintptr_t address);
bool run_guards_live_block(script_run *run, uintptr_t address);
const run_damage *run_damage_in(const script_run *run, uintptr_t from, uintptr_t to);

/* diagnosis.c. A call stands between begin and end; the latter says whether the call went through.
 */
picket_fault_handler run_on_fault;
bool run_expect_misuse(script_run *run, uintptr_t pointer, run_expectation *expected);
void run_begin_call(script_run *run, run_expectation expected);
bool run_end_call(script_run *run);
/* `complete` is false for part of a walk, which may miss damage. */
void run_judge_walk(script_run *run, picket_status status, const picket_fault *fault,
                    bool complete);

/* fault_record.c. For picket's own engines. */
void run_judge_record(script_run *run, const picket_fault *fault, bool by_walker);
/* The call must print a fault of this kind, found by that call, and abort. */
void run_expect_abort(script_run *run, void (*call)(void *context), void *context,
                      picket_status kind, picket_call found_by, picket_rule rule);

#endif

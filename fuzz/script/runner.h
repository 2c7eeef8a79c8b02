/* Runs a script on a subject, and judges each step against the model and the subject's walker. */
#ifndef PICKET_SCRIPT_RUNNER_H
#define PICKET_SCRIPT_RUNNER_H

#include "picket/fuzz.h"
#include "script/script.h"

/* What the subject got wrong. Misuse that it catches as predicted breaks no rule. */
typedef enum script_rule {
    SCRIPT_RULE_NONE,
    SCRIPT_RULE_ALIGNMENT,
    SCRIPT_RULE_BOUNDS,     /* a block, or a write, lies outside the subject's memory */
    SCRIPT_RULE_IMPOSSIBLE, /* it served a request that no memory could hold */
    SCRIPT_RULE_OVERLAP,
    SCRIPT_RULE_CONTENTS,
    SCRIPT_RULE_ZEROED,
    SCRIPT_RULE_WIPED,
    SCRIPT_RULE_SIZE,
    SCRIPT_RULE_REFUSAL, /* while a fit exists */
    SCRIPT_RULE_IN_PLACE,
    SCRIPT_RULE_REUSE, /* of the block just freed */
    SCRIPT_RULE_STATISTICS,
    SCRIPT_RULE_ITERATION,
    SCRIPT_RULE_CONTRACT, /* of a status, a callback or a hook */
    SCRIPT_RULE_LEAK,     /* memory did not come back at the end */
    SCRIPT_RULE_WALKER,   /* it rejects a heap that the script did not damage */
    SCRIPT_RULE_FALSE_ALARM,
    SCRIPT_RULE_MISSED,
    SCRIPT_RULE_DIAGNOSIS,
    SCRIPT_RULE_DAMAGE_REUSED,
    SCRIPT_RULE_POISON,    /* what a watched heap tells AddressSanitizer */
    SCRIPT_RULE_NO_MEMORY, /* not the subject's doing: the caller's memory ran out */
    SCRIPT_RULE_COUNT
} script_rule;

/* One word that stays the same across releases, such as "overlap". */
const char *script_rule_name(script_rule rule);

typedef struct script_verdict {
    script_rule rule;
    /* Operations count from 1. Step 0 is creation, and the step after the last frees what is live.
     */
    size_t step;
    script_id block;     /* the block concerned, or SCRIPT_ID_NULL */
    const void *address; /* of that block or, without one, of the place concerned; may be NULL */
    ptrdiff_t offset;    /* from `address` */
    picket_fault fault;  /* the subject's own report, if one broke the rule; else of kind OK */
    char expected[160];
    char seen[PICKET_FAULT_TEXT_MAX];
} script_verdict;

/* What the last step did. */
typedef struct script_outcome {
    const char *skipped; /* why the operation was not carried out, or NULL */
    bool refused;        /* a request got NULL, without a fault */
    void *pointer;       /* the block returned, the pointer passed, or the first byte written */
    /* The first fault that the call reported or, failing that, the walker after it; else of kind
     * OK. With no broken rule, this is the script's own misuse, rightly caught. */
    picket_fault fault;
    script_id fault_block; /* the id that fault.block had, or SCRIPT_ID_NULL */
    bool unjudged;         /* damage with no promised outcome stands, so only safety is required */
    bool undo_pending;     /* damage that the walker rejects will be undone before the next call */
} script_outcome;

typedef struct script_totals {
    bool created;   /* false if the subject rightly refused the header, as for a tiny region */
    size_t steps;   /* operations given */
    size_t checked; /* operations carried out and judged */
    size_t refusals;
    size_t live_blocks;
    size_t live_bytes; /* as requested */
    size_t peak_blocks;
    size_t peak_bytes;
    size_t acquired_bytes;      /* that the subject holds from its source */
    size_t peak_acquired_bytes; /* the most of them that it ever used */
    size_t caught;              /* steps whose call rightly reported misuse */
    size_t clean_step;          /* the last step after which the walker ran and broke no rule */
} script_totals;

typedef struct script_run script_run;

/* For the operations that need an operating system. */
typedef struct script_host {
    /* Makes a call. `printed` gets its standard error if it aborts, and is otherwise empty. Returns
     * false, with no call made, if an abort cannot be caught here. */
    bool (*catch_abort)(void (*call)(void *context), void *context, char *printed, size_t capacity);
    void (*try_another_heap)(script_run *run, size_t size, size_t limit);
} script_host;

typedef struct script_run_options {
    const script_memory *memory;
    const picket_subject *subject;
    /* Stand in for the subject in a script that sets an interface. If NULL, that is ignored. */
    const picket_subject *interfaces;
    const script_host *host; /* if NULL, those operations are skipped */
    /* Address space for a script that sets no region. It is obtained at once, and touched only as
     * the subject grows into it. 0 is 64 MiB. */
    size_t reserve;
    /* The walker runs after every `walk_stride`th step from `walk_from` on. Before that, or with a
     * stride of 0, walks are spaced by the heap's size, which keeps a long replay linear. */
    size_t walk_from;
    size_t walk_stride;
    /* For script_replay. Stops at the first misuse that is caught, as a real program would. */
    bool stop_at_fault;
    /* For script_replay; may be NULL. Called before each step, also in reruns. */
    void (*before_step)(size_t step, void *context);
    void *context;
} script_run_options;

/* Operations of other kinds are skipped. */
bool script_carries_out(script_target target, const picket_subject *subject, script_kind kind);

/* Creates the subject. Returns NULL if memory runs out. Any number of runs may be open. */
script_run *script_run_start(const script_header *header, const script_run_options *options);

/* Returns false, now and for later steps, once a rule is broken or the script cannot go on. */
bool script_run_step(script_run *run, const script_op *op);

/* Walks now, whatever the spacing. Returns as a step does, and may set the outcome's fault. */
bool script_run_walk(script_run *run);

/* Verifies and frees the live blocks, and checks that all memory came back. Returns whether no rule
 * was broken in the whole run. Read the totals of live blocks before this. */
bool script_run_finish(script_run *run);

/* Destroys the subject, and releases all memory. */
void script_run_end(script_run *run);

const script_header *script_run_header(const script_run *run); /* with its defaults filled in */
const script_verdict *script_run_verdict(const script_run *run);
const script_outcome *script_run_outcome(const script_run *run);
script_totals script_run_totals(const script_run *run);

/* The subject's memory as it stands, and the `self` that it created. */
void *script_run_region(const script_run *run, size_t *size);
void *script_run_subject(const script_run *run);

/* The id of the live or freed block that starts at `address`, or SCRIPT_ID_NULL. */
script_id script_run_id_at(script_run *run, const void *address);

/* What an operation's id stands for now. */
typedef struct script_pointer {
    uintptr_t address; /* 0 for none */
    size_t size;
    bool is_live;
    bool is_just_freed;    /* by the last free, with no request since */
    bool meets_live_block; /* with the operation's offset, it is where one starts */
} script_pointer;

script_pointer script_run_pointer(script_run *run, const script_op *op);

/* Visits the live blocks in address order, until `visit` returns false. */
void script_run_each_live(const script_run *run,
                          bool (*visit)(script_id id, size_t size, void *context), void *context);

/* Copies a byte of the subject's memory. Returns false if it cannot be read. */
bool script_run_peek(const script_run *run, const void *address, uint8_t *byte);

/* Runs all the operations and walks, but does not finish. If spaced walks find trouble, it reruns
 * with closer ones until it has the first bad step. Returns the run, stopped there, or NULL if
 * memory runs out. */
script_run *script_replay(const script *list, const script_run_options *options);

#endif

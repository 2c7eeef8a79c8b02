/* What the process allocator's subject shares with its oracles. */
#ifndef PICKET_SCRIPT_MALLOC_STATE_H
#define PICKET_SCRIPT_MALLOC_STATE_H

#include "script/malloc_subject.h"
#include "script/pages.h"

/* Thread numbers that differ by a multiple of this share a context. */
enum { MALLOC_THREADS = 256 };

typedef struct malloc_state {
    instance *heap;
    script_run *run;
    instance_config config;
    script_pages pages;

    thread_context *threads[MALLOC_THREADS];
    size_t thread_count;
    size_t peak_threads;
    thread_context *caller; /* of the latest call */
    thread_context *freer;  /* of run->just_freed */

    size_t allocations;
    size_t range_records;   /* at the last audit */
    picket_status reported; /* by the call in progress */
    bool sampled;           /* it is a request for a block against a guard page */
    script_pages earlier;   /* the page source's counts before that call */
    size_t earlier_used_bytes;
    bool budget_was_tight; /* so that a guard may be missing */
    bool is_probing;       /* a fault is the oracle's own doing, and is kept from the model */
    bool has_raced;
    const void *raced; /* the block that two threads freed at once, until that is reported */
    void *foreign_block;
} malloc_state;

/* malloc_subject.c. Starts a call, and gives the context that makes it. */
thread_context *script_malloc_enter(script_run *run);

/* malloc_guards.c */
void script_malloc_judge_guards(script_run *run, const script_request *request);
void script_malloc_judge_freed(script_run *run, const model_block *block);
void script_malloc_audit_guards(script_run *run);
void script_malloc_judge_guards_give_way(script_run *run, const script_request *request);

/* malloc_threads.c. For an intact heap. */
void script_malloc_fork(script_run *run, size_t size);
void script_malloc_race(script_run *run, script_id id);
void script_malloc_judge_frozen(script_run *run);

/* malloc_limits.c */
void script_malloc_judge_defaults(script_run *run, const instance_config *defaults);
void script_malloc_try_another(script_run *run, uint64_t value, uint64_t limit);

/* malloc_requests.c */
void script_malloc_judge_request(script_run *run, const script_request *request);

/* malloc_defences.c */
void script_malloc_write_after_last_frees(script_run *run);
void script_malloc_await_recheck(script_run *run);
void script_malloc_judge_locks(script_run *run);

/* malloc_records.c. For an intact heap. */
void script_malloc_forge(script_run *run, script_id id);

/* malloc_oracles.c */
void script_malloc_trim(script_run *run, thread_context *thread);
void script_malloc_judge_flushed(script_run *run, const thread_context *thread);
void script_malloc_judge_idle(script_run *run);
void script_malloc_audit(script_run *run);
void script_malloc_iterate(script_run *run, size_t limit);
void script_malloc_finish(script_run *run);

#endif

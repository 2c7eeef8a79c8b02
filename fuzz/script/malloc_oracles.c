/* What the process allocator promises of refusals, reuse, statistics, iteration and giving back. */
#include "script/malloc_state.h"
#include "script/mix.h"

/* Up to here, a request is refused only if the page source or the memory limit refuses. */
#define PLAUSIBLE_REQUEST ((size_t)PTRDIFF_MAX / 2)

/* One refusal is no reason to fail: a request gives idle memory back, and tries again. */
static bool is_short_of_memory(const script_run *run, const script_request *request) {
    const malloc_state *const state = run->state;
    const size_t refusals = state->pages.refusals - state->earlier_refusals;
    return refusals > (request->result == 0 ? 1 : 0) ||
           run_setting(run, SCRIPT_SET_MEMORY_LIMIT) != 0;
}

void script_malloc_judge_request(script_run *run, const script_request *request) {
    const malloc_state *const state = run->state;
    /* In a long replay, this would make growth by small steps quadratic. */
    if (request->result != 0 && request->size <= run->target->max_region) {
        script_malloc_judge_guards(run, request->result, request->size);
    }
    if (request->resized != NULL && request->size == 0) {
        run_expect_equal(run, SCRIPT_RULE_CONTRACT, "the result of realloc to 0 bytes", 0,
                         request->result);
    } else if (is_short_of_memory(run, request)) {
        if (request->result == 0 && request->size > 0 && !state->pages.kept_unwanted) {
            run_expect_equal(run, SCRIPT_RULE_REFUSAL, "idle bytes after a refusal", 0,
                             script_malloc_statistics(run).idle_bytes);
        }
    } else if (request->result == 0 && request->size <= PLAUSIBLE_REQUEST &&
               request->alignment <= PLAUSIBLE_REQUEST) {
        run_fail(run, SCRIPT_RULE_REFUSAL, 0, 0, "a request is served while there are pages",
                 "%zu bytes were refused, though the page source refused once at most",
                 request->size);
    } else if (run->just_freed != NULL && request->result == run->just_freed->address &&
               state->caller == state->freer) {
        run_fail(run, SCRIPT_RULE_REUSE, request->result, 0,
                 "other memory is used before the block just freed",
                 "a request for %zu bytes got that block", request->size);
    }
}

void script_malloc_judge_trim(script_run *run) {
    if (run_is_intact(run) && !run->source_refused) {
        run_expect_equal(run, SCRIPT_RULE_LEAK, "idle bytes after a trim", 0,
                         script_malloc_statistics(run).idle_bytes);
    }
}

void script_malloc_audit(script_run *run) {
    const malloc_state *const state = run->state;
    const picket_malloc_statistics stats = script_malloc_statistics(run);
    run->totals.acquired_bytes = stats.used_bytes + stats.idle_bytes;
    run->totals.peak_acquired_bytes = stats.peak_used_bytes;
    run_statistic_is(run, "live_blocks", run->blocks.live_blocks, stats.live_blocks);
    run_statistic_is(run, "threads", state->thread_count, stats.threads);
    run_statistic_within(run, "the bytes requested", stats.live_bytes, run->blocks.live_bytes);
    run_statistic_within(run, "large_blocks", stats.live_blocks, stats.large_blocks);
    run_statistic_within(run, "large_bytes", run->blocks.live_bytes, stats.large_bytes);
    run_statistic_within(run, "live_bytes", stats.used_bytes, stats.live_bytes);
    run_statistic_within(run, "used_bytes", stats.peak_used_bytes, stats.used_bytes);
    run_statistic_within(run, "peak_used_bytes", state->config.memory_limit, stats.peak_used_bytes);
    run_statistic_within(run, "used and idle bytes", stats.mapped_bytes,
                         stats.used_bytes + stats.idle_bytes);
    if (!state->pages.kept_unwanted) {
        const size_t share = stats.peak_used_bytes / 8;
        run_statistic_is(run, "mapped_bytes", state->pages.mapped_bytes, stats.mapped_bytes);
        run_statistic_within(run, "idle_bytes",
                             share > state->config.idle_limit ? share : state->config.idle_limit,
                             stats.idle_bytes);
    }
}

typedef struct visit {
    script_run *run;
    size_t limit;
    size_t count;
    uint64_t digest; /* of the blocks seen, in any order */
} visit;

static bool visit_block(void *address, size_t size, void *context) {
    visit *const progress = context;
    const model_block *const block = model_at(&progress->run->blocks, (uintptr_t)address);
    if (block == NULL || !block->live || block->size != size) {
        run_fail(progress->run, SCRIPT_RULE_ITERATION, (uintptr_t)address, 0,
                 "iteration gives live blocks, with their sizes",
                 "it gave a block of %zu bytes that is none", size);
        return false;
    }
    progress->digest += script_mix(block->serial);
    return ++progress->count != progress->limit;
}

void script_malloc_iterate(script_run *run, size_t limit) {
    const malloc_state *const state = run->state;
    const size_t live = run->blocks.live_blocks;
    const size_t expected = limit > 0 && limit < live ? limit : live;
    visit progress = {.run = run, .limit = limit};
    picket_instance_iterate(state->heap, visit_block, &progress);
    if (!run_expect_equal(run, SCRIPT_RULE_ITERATION, "blocks visited", expected, progress.count) ||
        expected < live) {
        return;
    }
    for (const model_block *block = run->blocks.first; block != NULL; block = block->next) {
        progress.digest -= block->live ? script_mix(block->serial) : 0;
    }
    if (progress.digest != 0) {
        run_fail(run, SCRIPT_RULE_ITERATION, 0, 0, "iteration gives each block once",
                 "it gave one twice, and left out another");
    }
}

/* Each context holds back the block that it freed last, so each frees a large one and then trims.
 * Returns false if memory for that is refused. */
static bool empty_every_context(malloc_state *state) {
    thread_context *contexts[MALLOC_THREADS];
    size_t count = 0;
    for (size_t i = 0; i < MALLOC_THREADS; i++) {
        if (state->threads[i] != NULL) {
            contexts[count++] = state->threads[i];
        }
    }
    for (; count < state->peak_threads; count++) {
        contexts[count] = picket_instance_attach(state->heap);
    }
    while (count-- > 0) {
        void *const large = picket_instance_alloc_aligned(contexts[count], 2 * UNIT_BYTES, 1);
        if (large == NULL) {
            return false;
        }
        picket_instance_free(contexts[count], large);
        picket_instance_trim(contexts[count]);
    }
    return true;
}

void script_malloc_finish(script_run *run) {
    malloc_state *const state = run->state;
    run->fail_count = 0;
    if (run_is_intact(run) && run->header.target == SCRIPT_TARGET_MALLOC_MISUSE) {
        script_malloc_write_after_last_frees(run);
    }
    if (run_is_intact(run) && empty_every_context(state)) {
        script_malloc_judge_trim(run);
        run_expect_equal(run, SCRIPT_RULE_LEAK, "used bytes with every block freed", 0,
                         script_malloc_statistics(run).used_bytes);
    }
    script_malloc_await_recheck(run);
    script_malloc_judge_locks(run);
    if (run->over) {
        return;
    }
    picket_instance_destroy(state->heap);
    state->heap = NULL;
    if (!state->pages.may_leak) {
        run_expect_equal(run, SCRIPT_RULE_LEAK, "mapped bytes after the instance's end", 0,
                         state->pages.mapped_bytes);
    }
}

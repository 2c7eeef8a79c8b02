/* What the process allocator promises of statistics, iteration and giving memory back. */
#include "malloc/internal.h"
#include "script/malloc_state.h"
#include "script/mix.h"

/* As docs/malloc.md gives them. */
enum { QUEUED_BYTES = 32 * 1024, QUEUED_SLOTS = 2, PEAK_SLACK_BYTES = 1024 * 1024 };

/* Only the block that it freed last may stay. */
void script_malloc_judge_flushed(script_run *run, const thread_context *thread) {
    size_t queued = 0;
    for (size_class class_id = 0; class_id < CLASS_COUNT && run_is_intact(run); class_id++) {
        queued += queue_length(&thread->queues[class_id][QUEUE_OWN]) +
                  queue_length(&thread->queues[class_id][QUEUE_FOREIGN]);
    }
    run_statistic_within(run, "slots in queues that were to be emptied", 1, queued);
}

void script_malloc_trim(script_run *run, thread_context *thread) {
    const malloc_state *const state = run->state;
    const size_t releases = state->pages.releases;
    const bool released = picket_instance_trim(thread);
    if (!run_is_intact(run) || run->source_refused) {
        return;
    }
    run_expect_equal(run, SCRIPT_RULE_LEAK, "idle bytes after a trim", 0,
                     script_malloc_statistics(run).idle_bytes);
    if (!state->pages.kept_unwanted) {
        run_expect_equal(run, SCRIPT_RULE_CONTRACT, "whether the trim gave memory back",
                         state->pages.releases != releases, released);
    }
}

/* After the calls that always give the excess back: a large block's free, and a thread's end. */
void script_malloc_judge_idle(script_run *run) {
    const malloc_state *const state = run->state;
    if (run_is_intact(run) && !state->pages.kept_unwanted) {
        const picket_malloc_statistics stats = script_malloc_statistics(run);
        const size_t peak = stats.peak_used_bytes;
        run_statistic_within(run, "idle_bytes",
                             smaller(larger(state->config.idle_limit, stats.used_bytes / 8),
                                     peak - stats.used_bytes + larger(peak / 16, PEAK_SLACK_BYTES)),
                             stats.idle_bytes);
    }
}

static void audit_live_bytes(script_run *run, const picket_malloc_statistics *stats) {
    const instance *const heap = ((const malloc_state *)run->state)->heap;
    size_t slot_bytes = 0;
    size_t large_blocks = 0;
    size_t large_bytes = 0;
    for (const model_block *block = run->blocks.first; block != NULL; block = block->next) {
        const void *const address = (const void *)block->address;
        if (block->live && picket_range_find(&heap->large, address) != NULL) {
            large_blocks++;
            large_bytes += block->size;
        } else if (block->live) {
            slot_bytes += view_at(heap, address)->slot_size;
        }
    }
    run_statistic_is(run, "large_blocks", large_blocks, stats->large_blocks);
    run_statistic_is(run, "large_bytes", large_bytes, stats->large_bytes);
    run_statistic_is(run, "live_bytes", slot_bytes + large_bytes, stats->live_bytes);
}

static void audit_queues(script_run *run, const thread_context *thread) {
    for (size_class class_id = 0; class_id <= class_for_request(thread->small_limit); class_id++) {
        for (queue_kind kind = 0; kind < QUEUE_KINDS; kind++) {
            const queue *const ring = &thread->queues[class_id][kind];
            if (queue_length(ring) > QUEUED_SLOTS) {
                run_statistic_within(run, "the bytes in a thread's queue", QUEUED_BYTES,
                                     (size_t)queue_length(ring) * ring->slot_size);
            }
        }
    }
}

/* Records are never given back, so one that is on no list is lost. */
static void audit_range_records(script_run *run) {
    malloc_state *const state = run->state;
    const large_table *const table = &state->heap->large;
    size_t count = 0;
    for (range_state listed = 0; listed < RANGE_BUSY; listed++) {
        for (const list_link *link = table->ranges[listed]; link != NULL; link = link->next) {
            count++;
        }
    }
    for (const large_range *spare = table->spare_records; spare != NULL;
         spare = spare->next_in_bucket) {
        count++;
    }
    if (count < state->range_records) {
        run_expect_equal(run, SCRIPT_RULE_LEAK, "records for large blocks", state->range_records,
                         count);
    }
    state->range_records = count;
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
    /* These take as long as a walk. */
    if (run->walker_passed && !run->over) {
        audit_live_bytes(run, &stats);
        audit_queues(run, state->caller);
        audit_range_records(run);
        script_malloc_audit_guards(run);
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
    if (progress->count == 0) {
        script_malloc_judge_frozen(progress->run);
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
        script_malloc_trim(state->run, contexts[count]);
    }
    return true;
}

static size_t mapped_segments(const instance *heap) {
    size_t count = 0;
    for (const segment *home = heap->pool.segments; home != NULL; home = home->next) {
        count += home->units != NULL;
    }
    return count;
}

void script_malloc_finish(script_run *run) {
    malloc_state *const state = run->state;
    run->fail_count = 0;
    state->pages.protected_limit = SIZE_MAX;
    if (run_is_intact(run) && run->header.target == SCRIPT_TARGET_MALLOC_MISUSE) {
        script_malloc_write_after_last_frees(run);
    }
    if (run_is_intact(run) && empty_every_context(state)) {
        run_expect_equal(run, SCRIPT_RULE_LEAK, "used bytes with every block freed", 0,
                         script_malloc_statistics(run).used_bytes);
        if (!state->pages.kept_unwanted) {
            run_expect_equal(run, SCRIPT_RULE_LEAK, "segments with every block freed", 0,
                             mapped_segments(state->heap));
        }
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

/* The process allocator's promises that no single result shows: rechecks and locking. */
#include "malloc/internal.h"
#include "script/malloc_state.h"
#include "script/mix.h"

/* Few scripts end just after a write to a block that was just freed, so each is given such an end.
 */
void script_malloc_write_after_last_frees(script_run *run) {
    uint64_t random = run->last_serial;
    size_t candidates = 0;
    uint8_t *byte = NULL;
    for (const model_block *block = run->blocks.first; block != NULL; block = block->next) {
        if (block->freed_at == run->requests && !block->stale && !block->discarded &&
            block->size > 0 && run_can_touch(run, block->address, block->size) &&
            script_mix(random++) % ++candidates == 0) {
            byte = (uint8_t *)block->address + script_mix(random++) % block->size;
        }
    }
    if (byte != NULL) {
        run_store(run, byte, 1);
        run->walker_passed = false;
        run->op.thread = (uint32_t)(script_mix(random) % 4);
    }
}

/* Goes on allocating the size of a block that was written just after its free. The model is not
 * told of these blocks, since there can be thousands. */
void script_malloc_await_recheck(script_run *run) {
    const malloc_state *const state = run->state;
    const run_damage *const damage = &run->damage[0];
    if (run->damage_count != 1 || run->wounded || !damage->awaits_recheck ||
        segment_of(state->heap, (const void *)damage->address) == NULL) {
        return;
    }
    const size_t slot_size = view_at(state->heap, (const void *)damage->address)->slot_size;
    const size_t size = smaller(slot_size - SLOT_OVERHEAD, state->config.small_limit);
    run_begin_call(run, (run_expectation){0});
    for (size_t left = run_recheck_bound(slot_size); left > 0; left--) {
        run->op.kind = SCRIPT_ALLOC;
        void *const block = picket_instance_alloc(script_malloc_enter(run), size);
        run->op.kind = SCRIPT_FREE;
        picket_instance_free(script_malloc_enter(run), block);
        if (block == NULL || run->reports > 0 || run->damage_count == 0) {
            return;
        }
    }
    run_fail(run, SCRIPT_RULE_MISSED, damage->address, 0,
             "a freed block is rechecked while its size is in use", "no recheck found the write");
}

/* glibc refuses to destroy a mutex that was not unlocked exactly as often as it was locked. */
static bool is_balanced(pthread_mutex_t *lock) {
    return pthread_mutex_destroy(lock) == 0 && pthread_mutex_init(lock, NULL) == 0;
}

void script_malloc_judge_locks(script_run *run) {
    instance *const heap = ((const malloc_state *)run->state)->heap;
    bool balanced = heap->freeze_depth == 0 && is_balanced(&heap->registry_lock) &&
                    is_balanced(&heap->records_lock) && is_balanced(&heap->pool.lock) &&
                    is_balanced(&heap->large.lock);
    for (thread_context *thread = heap->threads; thread != NULL; thread = thread->next) {
        balanced = balanced && is_balanced(&thread->lock);
    }
    if (!balanced) {
        run_fail(run, SCRIPT_RULE_CONTRACT, 0, 0, "each lock is taken as often as it is released",
                 "one was not");
    }
}

/* What threads can do to the process allocator at the same moment, played by one of them. */
#include <string.h>

#include "malloc/internal.h"
#include "script/malloc_state.h"

static bool is_held(pthread_mutex_t *lock) {
    const bool was_free = pthread_mutex_trylock(lock) == 0;
    if (was_free) {
        pthread_mutex_unlock(lock);
    }
    return !was_free;
}

void script_malloc_judge_frozen(script_run *run) {
    instance *const heap = ((const malloc_state *)run->state)->heap;
    bool held = is_held(&heap->registry_lock) && is_held(&heap->records_lock) &&
                is_held(&heap->pool.lock) && is_held(&heap->large.lock);
    for (thread_context *thread = heap->threads; thread != NULL; thread = thread->next) {
        held = held && is_held(&thread->lock);
    }
    /* If it did not know itself, the thread would wait for its own locks for ever. */
    if (!held || !picket_is_frozen_here(heap)) {
        run_fail(run, SCRIPT_RULE_CONTRACT, 0, 0, "a thread that freezes the heap holds every lock",
                 "it does not");
    }
}

/* As a handler of pthread_atfork might. */
static void allocate_and_free(script_run *run, size_t size) {
    run->op.kind = SCRIPT_ALLOC;
    run_allocate(run, &(script_op){.kind = SCRIPT_ALLOC, .id = SCRIPT_ID_NULL, .size = size});
    model_block *const block = model_at(&run->blocks, (uintptr_t)run->outcome.pointer);
    if (block != NULL && !run->over) {
        run->op.kind = SCRIPT_FREE;
        run_free_block(run, block);
    }
    run->op.kind = SCRIPT_FORK;
}

void script_malloc_fork(script_run *run, size_t size) {
    malloc_state *const state = run->state;
    picket_instance_freeze(state->heap);
    script_malloc_judge_frozen(run);
    if (run->over) {
        return;
    }
    allocate_and_free(run, size);
    script_malloc_iterate(run, 0);
    script_malloc_judge_frozen(run);
    picket_instance_forget_others(state->heap, state->caller);
    picket_instance_thaw(state->heap);
    for (size_t i = 0; i < MALLOC_THREADS; i++) {
        state->threads[i] = state->threads[i] == state->caller ? state->caller : NULL;
    }
    state->thread_count = 1;
    script_malloc_judge_locks(run);
}

/* Both threads pass the gate before either marks the slot. One frees it; then the slot is made to
 * look as the other saw it, and that one frees it too. */
void script_malloc_race(script_run *run, script_id id) {
    malloc_state *const state = run->state;
    const model_variable variable = model_get(&run->blocks, id);
    model_block *const block = model_live_block(&variable);
    unsigned char *const slot = (unsigned char *)variable.address;
    thread_context *const first = script_malloc_enter(run);
    run->op.thread++;
    thread_context *const second = script_malloc_enter(run);
    if (block == NULL || picket_range_find(&state->heap->large, slot) != NULL || first == second) {
        run_skip(run, "a race takes a small live block and two threads");
        return;
    }
    const slab_view *const view = view_at(state->heap, slot);
    state_word *const word = &view->states[(size_t)(slot - view->slots) / view->slot_size];
    const uint16_t live_state = *word;
    const size_t canary_bytes = smaller(CANARY_BYTES, view->slot_size - 1 - block->size);
    unsigned char canary[CANARY_BYTES];
    memcpy(canary, slot + block->size, canary_bytes);

    picket_instance_free(first, slot);
    const uint16_t first_mark = view->slot_count != 0 ? *word : STATE_FREE;
    if ((first_mark & STATE_QUEUED) != 0) {
        memcpy(slot + block->size, canary, canary_bytes);
        *word = live_state;
        picket_instance_free(second, slot);
        if (view->slot_count != 0 && *word == first_mark) {
            run_fail(run, SCRIPT_RULE_OVERLAP, block->address, 0,
                     "of two frees that race, only one keeps the slot", "both threads have it");
        }
        state->raced = slot;
        state->has_raced = run->wounded = true;
    }
    run_note_freed(run, block);
    run->just_freed = NULL;
}

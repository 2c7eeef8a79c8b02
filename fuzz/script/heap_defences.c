/* The region heap's promises that no single result shows: rechecks, and sealed callbacks. */
#include "script/heap_state.h"
#include "script/mix.h"

/* Few scripts end just after a write to the block just freed, so each is given such an end. */
static void write_to_latest(script_run *run) {
    const model_block *const block = run->just_freed;
    if (block != NULL && block->size > 0 && (run->claims & PICKET_CATCHES_WRITE_AFTER_FREE) != 0) {
        uint8_t *const byte =
            (uint8_t *)block->address + script_mix(run->last_serial) % block->size;
        run_store(run, byte, script_region_peek(byte) ^ 1);
        run->walker_passed = false;
    }
}

/* Goes on allocating the size of a block that was written just after its free. The model is not
 * told of these blocks, since there can be thousands. */
void script_heap_await_recheck(script_run *run) {
    const heap_state *const state = run->state;
    const run_damage *const damage = &run->damage[0];
    if (state->options.no_quarantine) {
        return;
    }
    if (run_is_intact(run) && run->header.target == SCRIPT_TARGET_HEAP_MISUSE) {
        write_to_latest(run);
    }
    if (run->damage_count != 1 || run->wounded || !run_is_judged(run) || !damage->awaits_recheck) {
        return;
    }
    const size_t size = model_at_or_before(&run->blocks, damage->address)->size;
    const script_outcome outcome = run->outcome;
    run_begin_call(run, (run_expectation){0});
    for (size_t left = run_recheck_bound((size_t)span_taken(size)); left > 0; left--) {
        run->op.kind = SCRIPT_ALLOC;
        void *const block = run->subject->alloc(run->self, size);
        run->op.kind = SCRIPT_FREE;
        if (run->reports == 0) {
            run->subject->free(run->self, block);
        }
        if (run->reports > 0 || run->over) {
            run->outcome = outcome;
            return;
        }
    }
    run_fail(run, SCRIPT_RULE_MISSED, damage->address, 0,
             "a freed block is rechecked while its size is in use", "no recheck found the write");
}

typedef enum attempt {
    /* These end in a callback, or in trust of the control block, with or without the lock hooks. */
    ATTEMPT_EXTEND,
    ATTEMPT_DESTROY,
    ATTEMPT_BAD_FREE,
    ATTEMPT_ITERATE,
    ATTEMPT_GROWTH,
    /* These need the hooks. */
    ATTEMPT_ALLOC,
    ATTEMPT_LARGEST,
    ATTEMPT_STATS,
    ATTEMPT_CHECK,
    /* These also need a block. */
    ATTEMPT_REALLOC,
    ATTEMPT_FREE,
    ATTEMPT_SIZE,
    ATTEMPT_COUNT
} attempt;

static const picket_call call_of[ATTEMPT_COUNT] = {
    [ATTEMPT_EXTEND] = PICKET_CALL_ALLOC,    [ATTEMPT_DESTROY] = PICKET_CALL_FREE,
    [ATTEMPT_BAD_FREE] = PICKET_CALL_FREE,   [ATTEMPT_ITERATE] = PICKET_CALL_ITERATE,
    [ATTEMPT_GROWTH] = PICKET_CALL_ALLOC,    [ATTEMPT_ALLOC] = PICKET_CALL_ALLOC,
    [ATTEMPT_LARGEST] = PICKET_CALL_ITERATE, [ATTEMPT_STATS] = PICKET_CALL_SIZE,
    [ATTEMPT_CHECK] = PICKET_CALL_CHECK,     [ATTEMPT_REALLOC] = PICKET_CALL_REALLOC,
    [ATTEMPT_FREE] = PICKET_CALL_FREE,       [ATTEMPT_SIZE] = PICKET_CALL_SIZE,
};

typedef struct sabotage {
    heap_state *state;
    attempt call;
    void *block;
} sabotage;

static bool go_on(const picket_heap_block *block, void *context) {
    (void)block;
    (void)context;
    return true;
}

static void make_call(void *context) {
    const sabotage *const plan = context;
    picket_heap *const heap = plan->state->heap;
    size_t size = 0;
    switch (plan->call) {
    case ATTEMPT_EXTEND:
        picket_heap_extend(heap, 0);
        break;
    case ATTEMPT_DESTROY:
        picket_heap_destroy(heap);
        break;
    case ATTEMPT_BAD_FREE:
        picket_heap_free(heap, &size);
        break;
    case ATTEMPT_ITERATE:
        picket_heap_iterate(heap, go_on, NULL);
        break;
    case ATTEMPT_GROWTH:
        picket_heap_alloc(heap, plan->state->run->region.size);
        break;
    case ATTEMPT_ALLOC:
        picket_heap_alloc(heap, 0);
        break;
    case ATTEMPT_LARGEST:
        picket_heap_largest_request(heap, &size);
        break;
    case ATTEMPT_STATS:
        picket_heap_get_stats(heap);
        break;
    case ATTEMPT_CHECK:
        picket_heap_check(heap, NULL);
        break;
    case ATTEMPT_REALLOC:
        picket_heap_realloc(heap, plan->block, 0);
        break;
    case ATTEMPT_FREE:
        picket_heap_free(heap, plan->block);
        break;
    default:
        picket_heap_block_size(heap, plan->block);
    }
}

/* The copy of the callbacks' context that the control block keeps, wherever that is. */
static uint8_t *stored_context(const heap_state *state) {
    uint8_t *at = (uint8_t *)state->heap;
    while (__builtin_memcmp(at, &state->options.context, sizeof state->options.context) != 0) {
        at += sizeof state->options.context;
    }
    return at;
}

static bool must_abort(const sabotage *plan, bool under_lock) {
    const picket_heap_options *const options = &plan->state->options;
    if (options->lock == NULL) {
        return !under_lock && plan->call < (options->grow != NULL ? ATTEMPT_ALLOC : ATTEMPT_GROWTH);
    }
    /* The heap's end takes no lock, and a check that finds the seal broken does not enter. */
    return plan->call != (under_lock ? ATTEMPT_DESTROY : ATTEMPT_CHECK) &&
           (plan->call < ATTEMPT_REALLOC || plan->block != NULL);
}

void script_heap_sabotage(script_run *run, uint64_t call, uint64_t moment) {
    heap_state *const state = run->state;
    const script_memory *const memory = run->options.memory;
    const bool under_lock = moment % 2 != 0;
    sabotage plan = {state, (attempt)(call % ATTEMPT_COUNT), NULL};
    for (const model_block *block = run->blocks.first; block != NULL; block = block->next) {
        plan.block = block->live ? (void *)block->address : plan.block;
    }
    if (!state->options.hide_from_sanitizers || !must_abort(&plan, under_lock)) {
        run_skip(run, "the heap is watched, or that call meets no callback");
        return;
    }
    const size_t size = run->region.size;
    void *const saved = memory->obtain(memory->context, size);
    if (saved == NULL) {
        run_out_of_memory(run);
        return;
    }
    __builtin_memcpy(saved, run->region.base, size);
    if (under_lock) {
        state->flipped_under_lock = stored_context(state);
    } else {
        *stored_context(state) ^= 1;
    }
    run_expect_abort(run, make_call, &plan, PICKET_CORRUPT, call_of[plan.call],
                     PICKET_RULE_CONTROL);
    state->flipped_under_lock = NULL;
    state->locked = false;
    __builtin_memcpy(run->region.base, saved, size);
    memory->release(memory->context, saved, size);
}

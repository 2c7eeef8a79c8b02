/* The region heap behind the subject table, with the contracts of its statuses and callbacks. */
#include "script/heap_control.h"
#include "script/heap_state.h"
#include "script/mix.h"
#include "script/pattern.h"

enum { SEED_BYTES = 32, WHOLE_WALK_BUDGET = 3 };

static void breach(heap_state *state, const char *expected, const char *seen) {
    run_fail(state->run, SCRIPT_RULE_CONTRACT, 0, 0, expected, "%s", seen);
}

static void on_lock(void *context) {
    heap_state *const state = context;
    if (state->locked) {
        breach(state, "the lock is taken once", "it was taken while held");
    }
    state->locked = true;
    state->lockings++;
    if (state->flipped_under_lock != NULL) {
        *state->flipped_under_lock ^= 1;
    }
}

static void on_unlock(void *context) {
    heap_state *const state = context;
    if (!state->locked) {
        breach(state, "only a held lock is released", "it was released while free");
    }
    state->locked = false;
}

static size_t on_grow(void *end, size_t needed, void *context) {
    heap_state *const state = context;
    script_run *const run = state->run;
    if (end != run->region.base + run->region.size || needed == 0 ||
        state->locked != (state->options.lock != NULL)) {
        breach(state, "growth is asked for at the region's end, under the lock", "it was not");
    }
    script_heap_judge_growth(run, needed);
    script_heap_judge_pause(state, true);
    if (run_source_fails(run)) {
        return 0;
    }
    const uint64_t chunk = run_setting(run, SCRIPT_SET_GROW);
    const size_t added =
        script_region_grow(&run->region, run_size((needed + chunk - 1) / chunk * chunk));
    run->source_refused |= added < needed;
    return added;
}

static void on_fault(const picket_fault *fault, void *context) {
    heap_state *const state = context;
    if (state->reported == PICKET_OK) {
        state->reported = fault->kind;
    }
    script_heap_note_fault(state->run);
    run_on_fault(fault, state->run);
}

/* Each call stands between enter and leave. */
static picket_heap *enter(heap_state *state) {
    script_heap_listen(state);
    state->lockings = 0;
    state->reported = PICKET_OK;
    return state->heap;
}

static picket_heap *enter_request(heap_state *state, const void *block, size_t size,
                                  size_t alignment) {
    state->wanted = size + (alignment > HEAP_UNIT ? alignment - HEAP_UNIT : 0);
    state->due_address = 0;
    if (alignment <= HEAP_UNIT) {
        script_heap_foresee(state->run, block, size);
    }
    return enter(state);
}

static void leave(heap_state *state, bool needs_lock) {
    script_heap_judge_pause(state, false);
    if (state->locked) {
        breach(state, "a call releases the lock", "it is still held");
    }
    if (needs_lock && state->options.lock != NULL && state->lockings == 0 &&
        run_is_intact(state->run)) {
        breach(state, "a call takes the lock", "it did not");
    }
}

static void *leave_with_block(heap_state *state, void *block) {
    leave(state, block != NULL);
    return block;
}

static void leave_with_status(heap_state *state, picket_status status, bool needs_lock) {
    leave(state, needs_lock);
    if (status != state->reported) {
        breach(state, "a call returns the kind of the fault that it reported",
               picket_status_name(status));
    }
}

picket_heap_options script_heap_options(const script_header *header) {
    const uint64_t *const settings = header->settings;
    return (picket_heap_options){
        /* Never 0, which would take a secret from the host. */
        .secret = settings[SCRIPT_SET_SECRET] != 0 ? settings[SCRIPT_SET_SECRET] : script_mix(0),
        .quarantine_blocks = (uint32_t)settings[SCRIPT_SET_QUARANTINE_BLOCKS],
        .quarantine_bytes = (uint32_t)settings[SCRIPT_SET_QUARANTINE_BYTES],
        .no_quarantine = settings[SCRIPT_SET_NO_QUARANTINE] != 0,
        .no_wipe = settings[SCRIPT_SET_NO_WIPE] != 0,
        .address_order = settings[SCRIPT_SET_ADDRESS_ORDER] != 0,
        .hide_from_sanitizers = settings[SCRIPT_SET_WATCHED] == 0,
        .lists = (uint16_t)settings[SCRIPT_SET_LISTS],
    };
}

static bool note_first_block(const picket_heap_block *block, void *context) {
    script_run *const run = context;
    run->first_header = (uintptr_t)block->address - HEAP_HEADER;
    return false;
}

static void judge_creation(heap_state *state) {
    const script_region *const region = &state->run->region;
    const size_t padding = (0 - (uintptr_t)region->base) % HEAP_UNIT;
    if (state->heap != NULL && state->options.lists > PICKET_HEAP_MAX_LISTS) {
        breach(state, "too many lists are refused", "a heap was made");
    }
    if (state->heap == NULL && state->options.lists == 0 &&
        region->size >= PICKET_HEAP_MIN_REGION + padding) {
        run_fail(state->run, SCRIPT_RULE_REFUSAL, 0, 0, "a heap in any region of the least size",
                 "%zu bytes were refused", region->size);
    }
}

static void *create(const picket_fuzz_setup *setup) {
    script_run *const run = setup->context;
    heap_state *const state = run->state;
    state->run = run;
    state->options = script_heap_options(&run->header);
    state->options.on_fault = on_fault;
    state->options.context = state;
    state->options.grow = run_setting(run, SCRIPT_SET_GROW) > 0 ? on_grow : NULL;
    if (run_setting(run, SCRIPT_SET_LOCKS) != 0) {
        state->options.lock = on_lock;
        state->options.unlock = on_unlock;
    }
    if (state->options.no_wipe) {
        run->claims &= ~(unsigned)(PICKET_WIPES | PICKET_CATCHES_WRITE_AFTER_FREE);
    }
    /* The heap mixes these into its key. As zeros, a C test can make the same heap. */
    __builtin_memset(setup->memory, 0, setup->size < SEED_BYTES ? setup->size : SEED_BYTES);
    script_heap_listen(state);
    state->heap = picket_heap_create(setup->memory, setup->size, &state->options);
    judge_creation(state);
    if (state->heap == NULL) {
        script_heap_forget_poison(state);
        return NULL;
    }
    picket_heap_iterate(state->heap, note_first_block, run);
    return state;
}

static void destroy(void *self) {
    script_heap_forget_poison(self);
}

static void *alloc(void *self, size_t size) {
    return leave_with_block(self, picket_heap_alloc(enter_request(self, NULL, size, 0), size));
}

static void *alloc_zeroed(void *self, size_t count, size_t size) {
    picket_heap *const heap = enter_request(self, NULL, count * size, 0);
    return leave_with_block(self, picket_heap_calloc(heap, count, size));
}

static void *alloc_aligned(void *self, size_t alignment, size_t size) {
    picket_heap *const heap = enter_request(self, NULL, size, alignment);
    return leave_with_block(self, picket_heap_alloc_aligned(heap, alignment, size));
}

static void *resize(void *self, void *block, size_t size) {
    picket_heap *const heap = enter_request(self, block, size, 0);
    return leave_with_block(self, picket_heap_realloc(heap, block, size));
}

static void release(void *self, void *block) {
    leave_with_status(self, picket_heap_free(enter(self), block), block != NULL);
    script_heap_judge_freed(((heap_state *)self)->run, block);
}

static void release_sized(void *self, void *block, size_t size) {
    leave_with_status(self, picket_heap_free_sized(enter(self), block, size), block != NULL);
}

static size_t block_size(void *self, void *block) {
    const size_t size = picket_heap_block_size(enter(self), block);
    leave(self, block != NULL);
    return size;
}

static void leave_walker(heap_state *state, picket_status status, const picket_fault *fault) {
    leave(state, true);
    if (state->reported != PICKET_OK || (status != PICKET_OK && status != fault->kind)) {
        breach(state, "the walker returns its fault's kind, and calls no handler", "it did not");
    }
}

/* The rule that a lone damaged byte in the control block breaks, if that is certain. */
static picket_rule certain_rule(const heap_state *state) {
    const script_run *const run = state->run;
    if (run->undo_count != 1 || run->damage_count > 0 || run->wounded || run->unjudged) {
        return PICKET_RULE_NONE;
    }
    const uint8_t *const byte = &run->region.base[run->undo[0].offset];
    const uint8_t *const start = (const uint8_t *)state->heap;
    return byte >= start && script_region_peek(byte) != run->undo[0].original
               ? script_heap_rule_for(state->heap, (size_t)(byte - start))
               : PICKET_RULE_NONE;
}

static picket_status check(void *self, picket_fault *fault) {
    heap_state *const state = self;
    const picket_status status = picket_heap_check(enter(state), fault);
    leave_walker(state, status, fault);
    const picket_rule rule = certain_rule(state);
    const picket_rule named = status != PICKET_OK ? fault->rule : PICKET_RULE_NONE;
    if (rule != PICKET_RULE_NONE && named != rule) {
        run_fail(state->run, status == PICKET_OK ? SCRIPT_RULE_MISSED : SCRIPT_RULE_DIAGNOSIS, 0, 0,
                 "the walker names the rule that a damaged record breaks",
                 "it named '%s', not '%s'", picket_rule_name(named), picket_rule_name(rule));
    }
    return status;
}

/* A pass in small steps must end, and agree with one made at once. */
static void check_whole(heap_state *state) {
    picket_heap_cursor cursor = {0};
    picket_fault fault;
    picket_status status = PICKET_OK;
    for (size_t left = state->run->region.size + PICKET_HEAP_MAX_LISTS;
         left > 0 && status == PICKET_OK && cursor.passes == 0; left--) {
        status = picket_heap_check_step(enter(state), &cursor, WHOLE_WALK_BUDGET, &fault);
        leave_walker(state, status, &fault);
    }
    if (status == PICKET_OK && cursor.passes != 1) {
        breach(state, "a walk in steps comes to an end", "it went on");
    }
    run_judge_walk(state->run, status, &fault, true);
    if ((status == PICKET_OK) != (picket_heap_check(state->heap, NULL) == PICKET_OK)) {
        breach(state, "a walk in steps agrees with a whole one", picket_status_name(status));
    }
}

static void check_step(heap_state *state, size_t budget) {
    script_run *const run = state->run;
    const uint32_t passes = state->cursor.passes;
    picket_fault fault;
    const picket_status status =
        picket_heap_check_step(enter(state), &state->cursor, budget, &fault);
    leave_walker(state, status, &fault);
    /* The cursor may carry what it saw of damage that has been put right since. */
    if (state->cursor_writes == run->writes) {
        run_judge_walk(run, status, &fault, false);
    }
    if (status != PICKET_OK || state->cursor.passes != passes) {
        state->cursor_writes = run->writes;
    }
}

static void take_largest(heap_state *state, script_id id) {
    script_run *const run = state->run;
    size_t largest = 0;
    const bool any_fits = picket_heap_largest_request(enter(state), &largest);
    leave(state, true);
    script_heap_judge_largest(run, any_fits, largest);
    if (any_fits && !run->over) {
        run_allocate(run, &(script_op){.kind = SCRIPT_ALLOC, .id = id, .size = largest});
    }
}

static void extend(heap_state *state, size_t size) {
    script_run *const run = state->run;
    const size_t added = script_region_grow(&run->region, size);
    const picket_status status = picket_heap_extend(enter(state), added);
    leave(state, status == PICKET_OK);
    if (status != (added > 0 ? PICKET_OK : PICKET_BAD_ARGUMENT) &&
        run->region.size < PICKET_HEAP_MAX_REGION && run_is_intact(run)) {
        breach(state, "any memory after the region's end is accepted", picket_status_name(status));
    }
}

static void perform(script_run *run, const script_op *op) {
    heap_state *const state = run->state;
    if (op->kind == SCRIPT_LARGEST) {
        take_largest(state, op->id);
    } else if (op->kind == SCRIPT_EXTEND) {
        extend(state, run_size(op->size));
    } else if (op->kind == SCRIPT_ITERATE) {
        /* Iteration reports damage and leaves it, as a call does with its own block's. */
        run->read_only = true;
        enter(state);
        script_heap_iterate(run, run_size(op->size));
        leave(state, true);
        run->read_only = false;
    } else if (op->kind == SCRIPT_CHECK && op->size == 0) {
        check_whole(state);
    } else if (op->kind == SCRIPT_CHECK) {
        check_step(state, run_size(op->size));
    } else if (!run_is_intact(run)) {
        run_skip(run, "the heap is damaged");
    } else if (op->kind == SCRIPT_FORGE) {
        script_heap_forge(run, op->id);
    } else if (run->options.host == NULL) {
        run_skip(run, "this operation needs an operating system");
    } else if (op->kind == SCRIPT_SABOTAGE) {
        script_heap_sabotage(run, op->size, op->extra);
    } else {
        run->options.host->try_another_heap(run, run_size(op->size), run_size(op->extra));
    }
}

/* The last block stays live, to show that the heap's end wipes it. */
static void finish(script_run *run) {
    heap_state *const state = run->state;
    script_heap_await_recheck(run);
    const bool intact = run_is_intact(run);
    if (intact) {
        script_heap_iterate(run, 0);
        const picket_heap_stats stats = picket_heap_get_stats(state->heap);
        /* All of a large region would take long to fill, and all that was ever used is enough. */
        const size_t used = stats.high_water - stats.overhead_bytes;
        run_allocate(run, &(script_op){.kind = SCRIPT_ALLOC,
                                       .id = SCRIPT_ID_NULL,
                                       .size = used > HEAP_HEADER ? used - HEAP_HEADER : 0});
    }
    if (run->over) {
        return;
    }
    const model_block *const last = model_at(&run->blocks, (uintptr_t)run->outcome.pointer);
    picket_heap_destroy(enter(state));
    state->heap = NULL;
    if (intact && last != NULL &&
        pattern_first_nonzero((const uint8_t *)last->address, last->size) < last->size) {
        run_fail(run, SCRIPT_RULE_WIPED, last->address, 0, "the heap's end wipes live blocks",
                 "contents remain");
    }
    script_heap_judge_unwatched(run);
}

static void *foreign_block(script_run *run) {
    heap_state *const state = run->state;
    if (state->foreign_block == NULL) {
        const picket_heap_options options = {.secret = state->options.secret,
                                             .hide_from_sanitizers = true};
        state->foreign_block = picket_heap_alloc(
            picket_heap_create(state->foreign_memory, sizeof state->foreign_memory, &options), 1);
    }
    return state->foreign_block;
}

static size_t checked_after(size_t size) {
    return (size_t)span_taken(size) - size;
}

/* Without slack, the next header's first byte is the canary. */
static size_t promised_after(size_t size) {
    const size_t slack = checked_after(size) - HEAP_HEADER;
    return slack > 0 ? slack : 1;
}

static const script_engine engine = {
    .state_size = sizeof(heap_state),
    .checked_before = HEAP_HEADER,
    .promised_after = promised_after,
    .checked_after = checked_after,
    .perform = perform,
    .judge_request = script_heap_judge_request,
    .audit = script_heap_audit,
    .finish = finish,
    .foreign_block = foreign_block,
};

const picket_subject script_heap_subject = {
    .create = create,
    .destroy = destroy,
    .alloc = alloc,
    .free = release,
    .calloc = alloc_zeroed,
    .alloc_aligned = alloc_aligned,
    .realloc = resize,
    .free_sized = release_sized,
    .block_size = block_size,
    .check = check,
    .alignment = PICKET_HEAP_ALIGNMENT,
    .memory_alignment = 1,
    .claims = RUN_ALL_CLAIMS,
    .engine = &engine,
};

picket_heap *script_heap_of(const script_run *run) {
    return run->state != NULL ? ((const heap_state *)run->state)->heap : NULL;
}

/* The process allocator behind the subject table, with the contracts of its statuses. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "malloc/internal.h"
#include "script/malloc_state.h"

enum { BLOCK_ALIGNMENT = 16, WATCHED_BYTES = 8, FOREIGN_BYTES = 256 };

/* More than the guards and moves of any one call cost. */
enum { CALL_MAPPINGS = 40 };

static void breach(malloc_state *state, const char *expected, const char *seen) {
    run_fail(state->run, SCRIPT_RULE_CONTRACT, 0, 0, expected, "%s", seen);
}

static void on_fault(const picket_fault *fault, void *context) {
    malloc_state *const state = context;
    if (state->reported != PICKET_OK) {
        breach(state, "a call reports at most one fault", "it reported another");
    }
    state->reported = fault->kind;
    if (state->is_probing) {
        return;
    }
    if (fault->kind == PICKET_DOUBLE_FREE && fault->block == state->raced &&
        state->run->expected.kinds == 0 && state->run->op.kind <= SCRIPT_REALLOC) {
        /* The thread that lost the race finds out when it comes to use the slot. */
        state->raced = NULL;
        state->run->reports++;
        state->run->reported = fault->kind;
        return;
    }
    run_on_fault(fault, state->run);
}

static size_t setting_or(const script_run *run, script_setting setting, size_t fallback) {
    return run_setting(run, setting) != 0 ? run_size(run_setting(run, setting)) : fallback;
}

static uint32_t count_or(const script_run *run, script_setting setting, uint32_t fallback) {
    return (uint32_t)setting_or(run, setting, fallback);
}

static size_t power_of_two_from(size_t least, size_t value) {
    while (least < value) {
        least *= 2;
    }
    return least;
}

static instance_config configure(malloc_state *state) {
    const script_run *const run = state->run;
    instance_config c = picket_instance_defaults(
        power_of_two_from((size_t)sysconf(_SC_PAGESIZE), setting_or(run, SCRIPT_SET_PAGE, 0)));
    script_malloc_judge_defaults(state->run, &c);
    c.pages = script_page_source;
    c.pages_context = &state->pages;
    c.seed = run_setting(run, SCRIPT_SET_SECRET);
    c.on_fault = on_fault;
    c.fault_context = state;
    c.check_sizes &= run_setting(run, SCRIPT_SET_NO_SIZE_CHECK) == 0;
    c.memory_limit = setting_or(run, SCRIPT_SET_MEMORY_LIMIT, c.memory_limit);
    c.small_limit = setting_or(run, SCRIPT_SET_SMALL_LIMIT, c.small_limit);
    c.slab_slots = count_or(run, SCRIPT_SET_SLAB_SLOTS, c.slab_slots);
    c.queue_slots =
        (uint32_t)power_of_two_from(2, count_or(run, SCRIPT_SET_QUEUE_SLOTS, c.queue_slots));
    c.segment_units = count_or(run, SCRIPT_SET_SEGMENT_UNITS, c.segment_units);
    c.directory_buckets =
        (uint32_t)power_of_two_from(1, count_or(run, SCRIPT_SET_BUCKETS, c.directory_buckets));
    c.recheck_period = count_or(run, SCRIPT_SET_RECHECK_PERIOD, c.recheck_period);
    c.kept_ranges = count_or(run, SCRIPT_SET_KEPT_RANGES, c.kept_ranges);
    c.idle_limit = setting_or(run, SCRIPT_SET_IDLE_LIMIT, c.idle_limit);
    c.mapping_budget = setting_or(run, SCRIPT_SET_MAPPING_BUDGET, c.mapping_budget);
    c.huge_after = setting_or(run, SCRIPT_SET_HUGE_AFTER, c.huge_after);
    const size_t lanes = power_of_two_from(16, setting_or(run, SCRIPT_SET_LANES, c.lane_bytes));
    c.lane_bytes = lanes < c.lane_bytes ? (uint8_t)lanes : c.lane_bytes;
    return c;
}

/* Starts a call. A thread that is refused a context of its own borrows one. */
static thread_context *enter(malloc_state *state) {
    thread_context **const own = &state->threads[state->run->op.thread % MALLOC_THREADS];
    state->budget_was_tight |=
        state->heap->mapping_cost + CALL_MAPPINGS > state->config.mapping_budget;
    if (*own == NULL && (*own = picket_instance_attach(state->heap)) != NULL &&
        ++state->thread_count > state->peak_threads) {
        state->peak_threads = state->thread_count;
    }
    state->caller = *own;
    for (size_t i = 0; state->caller == NULL && i < MALLOC_THREADS; i++) {
        state->caller = state->threads[i];
    }
    state->reported = PICKET_OK;
    state->sampled = false;
    state->earlier = state->pages;
    state->earlier_used_bytes = state->heap->used_bytes;
    errno = 0;
    return state->caller;
}

thread_context *script_malloc_enter(script_run *run) {
    return enter(run->state);
}

static void *leave_request(malloc_state *state, void *block) {
    if (block == NULL && errno != ENOMEM) {
        breach(state, "a request that fails sets errno to ENOMEM", "it did not");
    }
    return block;
}

static void destroy(void *self) {
    malloc_state *const state = self;
    free(state->foreign_block);
    script_pages_close(&state->pages);
}

static void *create(const picket_fuzz_setup *setup) {
    script_run *const run = setup->context;
    malloc_state *const state = run->state;
    state->run = run;
    state->config = configure(state);
    if (run_setting(run, SCRIPT_SET_NO_SIZE_CHECK) != 0) {
        run->claims &= ~(unsigned)PICKET_CATCHES_WRONG_SIZE;
    }
    /* The runner has set the region to the target's bound, or to the reserve. */
    const uint64_t usual = run_setting(run, SCRIPT_SET_REGION);
    const uint64_t limit = run_setting(run, SCRIPT_SET_MAPPED_LIMIT);
    const bool is_usual = limit == 0 || (run->target->max_region > 0 && limit > usual);
    if (script_pages_open(&state->pages, run, state->config.page_size, is_usual ? usual : limit)) {
        state->heap = picket_instance_create(&state->config);
    } else {
        run_out_of_memory(run);
    }
    if (state->heap != NULL && enter(state) != NULL) {
        return state;
    }
    if (!run->source_refused) {
        run_fail(run, SCRIPT_RULE_REFUSAL, 0, 0, "an instance for any valid limits", "none");
    }
    state->heap = NULL;
    destroy(state);
    return NULL;
}

static bool is_sampled(malloc_state *state) {
    const uint64_t period = run_setting(state->run, SCRIPT_SET_GUARD_EVERY);
    return state->sampled = period > 0 && ++state->allocations % period == 0;
}

static void *alloc_aligned(void *self, size_t alignment, size_t size) {
    thread_context *const thread = enter(self);
    return leave_request(self, is_sampled(self)
                                   ? picket_instance_alloc_guarded(thread, alignment, size)
                                   : picket_instance_alloc_aligned(thread, alignment, size));
}

static void *alloc(void *self, size_t size) {
    thread_context *const thread = enter(self);
    return leave_request(self, is_sampled(self)
                                   ? picket_instance_alloc_guarded(thread, BLOCK_ALIGNMENT, size)
                                   : picket_instance_alloc(thread, size));
}

static void *alloc_zeroed(void *self, size_t count, size_t size) {
    size_t total = 0;
    return alloc(self, __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

static void *resize(void *self, void *block, size_t size) {
    malloc_state *const state = self;
    void *const resized = picket_instance_realloc(enter(state), block, size);
    if (block != NULL && (size == 0 || resized != NULL) && state->reported == PICKET_OK) {
        state->freer = state->caller;
    }
    return size > 0 ? leave_request(state, resized) : resized;
}

static void leave_free(malloc_state *state, const void *block, picket_status status) {
    if (status != state->reported) {
        breach(state, "a call returns the kind of the fault that it reported",
               picket_status_name(status));
    }
    if (block != NULL && status == PICKET_OK) {
        state->freer = state->caller;
        if (state->run->expected.block != NULL) {
            script_malloc_judge_freed(state->run, state->run->expected.block);
        }
    }
}

static void release(void *self, void *block) {
    leave_free(self, block, picket_instance_free(enter(self), block));
}

static void release_sized(void *self, void *block, size_t size) {
    const malloc_state *const state = self;
    const size_t alignment = state->run->op.extra != 0 ? run_size(state->run->op.extra) : 1;
    leave_free(self, block, picket_instance_free_sized(enter(self), block, alignment, size));
}

static size_t block_size(void *self, void *block) {
    return picket_instance_size(enter(self), block);
}

static picket_status walk(malloc_state *state, bool alone, picket_fault *fault) {
    state->reported = PICKET_OK;
    const picket_status status = picket_instance_check(state->heap, alone, fault);
    if (state->reported != PICKET_OK || (status != PICKET_OK && status != fault->kind)) {
        breach(state, "the walker returns its fault's kind, and calls no handler", "it did not");
    }
    return status;
}

/* A race leaves an entry behind in the loser's queue. */
static picket_status check(void *self, picket_fault *fault) {
    const malloc_state *const state = self;
    return walk(self, !state->has_raced, fault);
}

static void end_thread(malloc_state *state) {
    thread_context **const own = &state->threads[state->run->op.thread % MALLOC_THREADS];
    if (*own == NULL) {
        run_skip(state->run, "the thread has made no call");
        return;
    }
    picket_instance_detach(enter(state));
    script_malloc_judge_flushed(state->run, *own);
    *own = NULL;
    state->thread_count--;
    script_malloc_judge_idle(state->run);
}

static void perform(script_run *run, const script_op *op) {
    malloc_state *const state = run->state;
    run_begin_call(run, (run_expectation){0});
    if (op->kind == SCRIPT_CHECK) {
        /* As a program's own check runs, which must allow for other threads. */
        picket_fault fault;
        const picket_status status = walk(state, false, &fault);
        run_judge_walk(run, status, &fault, true);
        if (picket_instance_check(state->heap, false, NULL) != status) {
            breach(state, "the walker needs no place for its fault", "its result differs");
        }
    } else if (op->kind == SCRIPT_ITERATE) {
        script_malloc_iterate(run, run_size(op->size));
    } else if (op->kind == SCRIPT_TRIM) {
        script_malloc_trim(run, enter(state));
    } else if (op->kind == SCRIPT_EXIT) {
        end_thread(state);
    } else if (op->kind == SCRIPT_MAPPINGS) {
        state->pages.protected_limit = state->pages.protected_pages + (size_t)op->size;
    } else if (op->kind == SCRIPT_ANOTHER) {
        script_malloc_try_another(run, op->size, op->extra);
    } else if (!run_is_intact(run)) {
        run_skip(run, "the heap is damaged");
    } else if (op->kind == SCRIPT_FORK) {
        script_malloc_fork(run, run_size(op->size));
    } else if (op->kind == SCRIPT_RACE) {
        script_malloc_race(run, op->id);
    } else {
        script_malloc_forge(run, op->id);
    }
    run_end_call(run);
}

static void *foreign_block(script_run *run) {
    malloc_state *const state = run->state;
    if (state->foreign_block == NULL) {
        state->foreign_block = calloc(1, FOREIGN_BYTES);
    }
    return state->foreign_block;
}

static bool can_touch(const script_run *run, uintptr_t address, size_t size) {
    return script_pages_accessible(&((const malloc_state *)run->state)->pages, address, size);
}

/* The damaged slot is retired or, if its slab has been emptied, the damaged unit. */
static bool retires(const script_run *run, const picket_fault *fault, uintptr_t address) {
    const instance *const heap = ((const malloc_state *)run->state)->heap;
    const unsigned char *const byte = (const unsigned char *)fault->block + fault->offset;
    const slab_view *const view = view_at(heap, byte);
    return view->slot_count != 0 ? address - (uintptr_t)fault->block < view->slot_size
                                 : address / UNIT_BYTES == (uintptr_t)byte / UNIT_BYTES;
}

static size_t checked_after(size_t size) {
    (void)size;
    return WATCHED_BYTES;
}

/* As much of the canary as the smallest slot for that size has room for, before its zero byte. */
static size_t promised_after(size_t size) {
    const size_t room = BLOCK_ALIGNMENT - (size + 1) % BLOCK_ALIGNMENT;
    return room < WATCHED_BYTES ? room : WATCHED_BYTES;
}

/* Size classes are at most a quarter apart. */
static size_t slot_bound(size_t size, size_t alignment) {
    const size_t unit = alignment > BLOCK_ALIGNMENT ? alignment : BLOCK_ALIGNMENT;
    const size_t least = (size + 2 + unit - 1) / unit * unit;
    return least + least / 4 / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT;
}

static const script_engine engine = {
    .state_size = sizeof(malloc_state),
    .checked_before = 1,
    .promised_after = promised_after,
    .checked_after = checked_after,
    .slot_bound = slot_bound,
    .can_touch = can_touch,
    .gives_zeros = true,
    .passes_freed_damage = true,
    .perform = perform,
    .judge_request = script_malloc_judge_request,
    .audit = script_malloc_audit,
    .retires = retires,
    .finish = script_malloc_finish,
    .foreign_block = foreign_block,
};

const picket_subject script_malloc_subject = {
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
    .alignment = BLOCK_ALIGNMENT,
    .own_memory = true,
    .claims = RUN_ALL_CLAIMS,
    .engine = &engine,
};

picket_malloc_statistics script_malloc_statistics(const script_run *run) {
    instance *const heap = ((const malloc_state *)run->state)->heap;
    return heap != NULL ? picket_instance_statistics(heap) : (picket_malloc_statistics){0};
}

/* A run's life: start, steps with a walk after each, finish. */
#include "script/mix.h"
#include "script/run.h"

enum {
    DEFAULT_RESERVE = 64 << 20,
    GROWING_REGION = 64 << 10,
    GROWING_FUZZ_REGION = 4 << 10,
    LEAST_MERGED_REGION = 1 << 10,
    WALK_BYTES_PER_STEP = 256,
    BURST_BYTES = 512 << 10,
};

static uint64_t at_most(uint64_t value, uint64_t bound) {
    return value < bound ? value : bound;
}

static void settle_header(script_run *run) {
    uint64_t *const settings = run->header.settings;
    for (script_setting each = 0; each < SCRIPT_SETTING_COUNT; each++) {
        settings[each] = (run->target->settings >> each & 1) != 0 ? settings[each] : 0;
    }
    const bool bounded = run->target->max_region > 0;
    const size_t reserve = run->options.reserve > 0 ? run->options.reserve : DEFAULT_RESERVE;
    const uint64_t most = bounded ? run->target->max_region : reserve;
    if (settings[SCRIPT_SET_REGION] == 0 && (run->target->settings >> SCRIPT_SET_GROW & 1) != 0) {
        const uint64_t first = bounded ? GROWING_FUZZ_REGION : GROWING_REGION;
        settings[SCRIPT_SET_REGION] = first;
        settings[SCRIPT_SET_GROW] =
            settings[SCRIPT_SET_GROW] > 0 ? settings[SCRIPT_SET_GROW] : first;
        if (settings[SCRIPT_SET_SPARE] == 0) {
            settings[SCRIPT_SET_SPARE] = most - at_most(first, most);
        }
    } else if (settings[SCRIPT_SET_REGION] == 0) {
        settings[SCRIPT_SET_REGION] = most;
    }
    if (bounded) {
        const uint64_t region = settings[SCRIPT_SET_REGION];
        const bool is_roomy = region >= SCRIPT_ROOMY_LEAST && region <= SCRIPT_ROOMY_MOST;
        settings[SCRIPT_SET_REGION] = is_roomy ? region : at_most(region, most);
        settings[SCRIPT_SET_SPARE] = at_most(settings[SCRIPT_SET_SPARE], most);
    }
}

static bool open_region(script_run *run) {
    const picket_subject *const subject = run->subject;
    if (subject->own_memory) {
        return true;
    }
    const uint64_t asked = run_setting(run, SCRIPT_SET_REGION);
    const uint64_t size = asked > subject->min_memory ? asked : subject->min_memory;
    const uint64_t limit = size + run_setting(run, SCRIPT_SET_SPARE);
    const size_t unit = subject->memory_alignment > 0 ? subject->memory_alignment : 16;
    const size_t skew = (size_t)run_setting(run, SCRIPT_SET_SKEW) / unit * unit;
    return limit <= SIZE_MAX &&
           script_region_open(&run->region, (size_t)size, (size_t)(limit > unit ? limit : unit),
                              skew, run->options.memory);
}

static bool open_state(script_run *run) {
    if (run->engine == NULL) {
        return true;
    }
    run->state = run->options.memory->obtain(run->options.memory->context, run->engine->state_size);
    if (run->state != NULL) {
        __builtin_memset(run->state, 0, run->engine->state_size);
    }
    return run->state != NULL;
}

static void begin_step(script_run *run) {
    run->in_step = true;
    run->source_refused = false;
    run->reports = 0;
    run->outcome = (script_outcome){.fault_block = SCRIPT_ID_NULL};
}

static bool end_step(script_run *run) {
    run->in_step = false;
    run->outcome.unjudged = run->unjudged;
    run->outcome.undo_pending = run->undo_count > 0;
    return !run->over;
}

static void walk(script_run *run) {
    const uint8_t *const fence = script_region_broken_fence(&run->region);
    if (fence != NULL) {
        run_fail(run, SCRIPT_RULE_BOUNDS, (uintptr_t)run->region.base, fence - run->region.base,
                 "no write outside the allocator's memory",
                 "a byte at offset %td of its %zu changed", fence - run->region.base,
                 run->region.size);
    }
    if (run->subject->check != NULL && !run->over) {
        picket_fault fault = {.kind = PICKET_CORRUPT, .size = PICKET_SIZE_UNKNOWN};
        const picket_status status = run->subject->check(run->self, &fault);
        run_judge_walk(run, status, &fault, true);
        run->walker_passed = status == PICKET_OK;
        if (run->walker_passed && run->undo_count > 0) {
            run->undo_count = 0;
            run->unjudged = true;
        }
    }
    run->last_walk = run->totals.steps;
    if (run->verdict.rule == SCRIPT_RULE_NONE) {
        run->totals.clean_step = run->totals.steps;
    }
}

static bool walk_is_due(const script_run *run) {
    const size_t step = run->totals.steps;
    if (run->options.walk_stride > 0 && step >= run->options.walk_from) {
        return step - run->last_walk >= run->options.walk_stride || step == run->options.walk_from;
    }
    return step - run->last_walk >
           run->blocks.records + run->totals.acquired_bytes / WALK_BYTES_PER_STEP;
}

static void judge_step(script_run *run, bool must_walk) {
    script_totals *const totals = &run->totals;
    if (run->blocks.live_blocks > totals->peak_blocks) {
        totals->peak_blocks = run->blocks.live_blocks;
    }
    if (run->blocks.live_bytes > totals->peak_bytes) {
        totals->peak_bytes = run->blocks.live_bytes;
    }
    if (!run->subject->own_memory) {
        totals->acquired_bytes = run->region.size;
    }
    if (!run->over && run->damage_count > 0) {
        run_check_damage_stands(run);
    }
    if (!run->over && (must_walk || walk_is_due(run))) {
        walk(run);
    }
    if (!run->over && run->engine != NULL && run_is_intact(run)) {
        run->engine->audit(run);
    }
}

script_run *script_run_start(const script_header *header, const script_run_options *options) {
    script_run *const run = options->memory->obtain(options->memory->context, sizeof *run);
    if (run == NULL) {
        return NULL;
    }
    __builtin_memset(run, 0, offsetof(script_run, undo));
    __builtin_memset(run->outside, REGION_DIRT, sizeof run->outside);
    run->header = *header;
    run->options = *options;
    run->target = &script_targets[header->target];
    run->blocks.memory = options->memory;
    run->verdict.block = SCRIPT_ID_NULL;
    settle_header(run);
    const uint64_t interface =
        options->interfaces != NULL ? run_setting(run, SCRIPT_SET_INTERFACE) : 0;
    run->subject = interface != 0 ? &options->interfaces[interface] : options->subject;
    run->engine = run->subject->engine;
    run->claims = run->subject->claims;
    if (!open_region(run) || !open_state(run)) {
        script_run_end(run);
        return NULL;
    }
    run->setup = (picket_fuzz_setup){run->region.base, run->region.size,
                                     run_setting(run, SCRIPT_SET_SECRET), run_on_fault, run};
    begin_step(run);
    run->self = run->subject->create(&run->setup);
    run->totals.created = run->self != NULL;
    run->over |= run->self == NULL;
    judge_step(run, true);
    end_step(run);
    return run;
}

static bool subject_has(const picket_subject *subject, script_kind kind) {
    switch (kind) {
    case SCRIPT_CALLOC:
        return subject->calloc != NULL;
    case SCRIPT_ALIGNED:
        return subject->alloc_aligned != NULL;
    case SCRIPT_REALLOC:
        return subject->realloc != NULL;
    case SCRIPT_FREE_SIZED:
        return subject->free_sized != NULL;
    case SCRIPT_SIZE:
        return subject->block_size != NULL;
    default:
        return kind <= SCRIPT_FREE || subject->engine != NULL ||
               (kind >= SCRIPT_OVERFLOW && kind <= SCRIPT_WRITE &&
                (subject->claims & (PICKET_CATCHES_OVERFLOW | PICKET_CATCHES_UNDERFLOW |
                                    PICKET_CATCHES_WRITE_AFTER_FREE)) != 0);
    }
}

bool script_carries_out(script_target target, const picket_subject *subject, script_kind kind) {
    return (script_targets[target].kinds >> kind & 1) != 0 && subject_has(subject, kind);
}

/* Long queues and full slabs would otherwise take more steps than a script has. */
static void burst(script_run *run, const script_op *op) {
    const script_op request = {.kind = SCRIPT_ALLOC, .id = SCRIPT_ID_NULL, .size = op->size};
    const uint32_t earlier = run->last_serial;
    const uint64_t count = at_most(op->extra, op->size > 0 ? BURST_BYTES / op->size : op->extra);
    run->op.kind = SCRIPT_ALLOC;
    for (uint64_t i = 0; i < count && !run->over && run->last_serial == earlier + i; i++) {
        run_allocate(run, &request);
    }
    /* An odd count is freed by the next thread. Half of the blocks go first, chosen at random. */
    run->op.kind = SCRIPT_FREE;
    run->op.thread += (uint32_t)(op->extra % 2);
    for (uint64_t round = 0; round < 2; round++) {
        for (model_block *block = run->blocks.first; block != NULL && !run->over;
             block = block->next) {
            if (block->live && block->serial > earlier && script_mix(block->serial) % 2 == round) {
                run_free_block(run, block);
            }
        }
    }
}

static void perform(script_run *run, const script_op *op) {
    /* After arbitrary damage, calls are promised to be safe only if the walker passes the heap. */
    if (op->kind < SCRIPT_OVERFLOW && op->kind != SCRIPT_CHECK) {
        run_undo_damage(run);
    }
    if (op->kind >= SCRIPT_OVERFLOW) {
        run->walker_passed = false;
        run_write(run, op);
    } else if (op->kind == SCRIPT_FAIL) {
        run->fail_count = op->size;
        run->fail_delay = op->extra;
    } else if (op->kind == SCRIPT_BURST) {
        burst(run, op);
    } else if (op->kind <= SCRIPT_ALIGNED) {
        run_allocate(run, op);
    } else if (op->kind <= SCRIPT_SIZE) {
        run_call_on_pointer(run, op);
    } else {
        run->engine->perform(run, op);
    }
}

bool script_run_step(script_run *run, const script_op *op) {
    if (run->over) {
        return false;
    }
    run->totals.steps++;
    run->op = *op;
    begin_step(run);
    if (script_carries_out(run->header.target, run->subject, op->kind)) {
        perform(run, op);
    } else {
        run_skip(run, "the target does not have this operation");
    }
    if (run->outcome.skipped == NULL) {
        run->totals.checked++;
        run->totals.caught += run->reports > 0 && run->verdict.rule == SCRIPT_RULE_NONE;
        judge_step(run, op->kind >= SCRIPT_OVERFLOW);
    }
    return end_step(run);
}

bool script_run_walk(script_run *run) {
    if (!run->over) {
        run->in_step = true;
        walk(run);
    }
    return end_step(run);
}

static bool serves_a_third(script_run *run) {
    void *const block = run->subject->alloc(run->self, run->region.size / 3);
    if (block != NULL) {
        run->subject->free(run->self, block);
    }
    return block != NULL;
}

static void destroy_subject(script_run *run) {
    if (run->self != NULL && run->subject->destroy != NULL) {
        run->subject->destroy(run->self);
    }
    run->self = NULL;
}

/* A refusal counts only if a fresh allocator serves the same request. One that extends its heap
 * without merging into the last block is sure of a third, but not of a half. */
static void check_merged(script_run *run) {
    if (run->region.size < LEAST_MERGED_REGION || serves_a_third(run)) {
        return;
    }
    destroy_subject(run);
    run->self = run->subject->create(&run->setup);
    if (run->self != NULL && serves_a_third(run)) {
        run_fail(run, SCRIPT_RULE_LEAK, 0, 0,
                 "freed memory merges, and serves what it did when new",
                 "with all blocks freed, a request for %zu bytes is refused", run->region.size / 3);
    }
}

bool script_run_finish(script_run *run) {
    if (!run->over) {
        run->totals.steps++;
        run->op = (script_op){.kind = SCRIPT_FREE};
        begin_step(run);
        run_undo_damage(run);
        if (run->engine != NULL && run_is_intact(run) && run->target->max_region > 0) {
            run_judge_canaries_vary(run);
        }
        for (model_block *block = run->blocks.first; block != NULL && !run->over;
             block = block->next) {
            if (block->live) {
                run_free_block(run, block);
            }
        }
        judge_step(run, true);
        if (!run->over && run->engine != NULL) {
            run->engine->finish(run);
        } else if (!run->over && run_is_intact(run) && (run->claims & PICKET_MERGES) != 0 &&
                   !run->subject->own_memory) {
            check_merged(run);
        }
        run->totals.steps--;
        run->over = true;
        end_step(run);
    }
    return run->verdict.rule == SCRIPT_RULE_NONE;
}

void script_run_end(script_run *run) {
    const script_memory *const memory = run->options.memory;
    /* Another allocator that has gone wrong might crash here, and hide the verdict. */
    if (run->header.target != SCRIPT_TARGET_CUSTOM || run->verdict.rule == SCRIPT_RULE_NONE) {
        destroy_subject(run);
    }
    if (run->engine != NULL && run->state != NULL) {
        memory->release(memory->context, run->state, run->engine->state_size);
    }
    script_region_close(&run->region, memory);
    model_release(&run->blocks);
    memory->release(memory->context, run, sizeof *run);
}

bool run_source_fails(script_run *run) {
    if (run->fail_delay > 0) {
        run->fail_delay--;
        return false;
    }
    if (run->fail_count == 0) {
        return false;
    }
    run->fail_count--;
    run->source_refused = true;
    return true;
}

bool run_can_touch(const script_run *run, uintptr_t address, size_t size) {
    if (!run->subject->own_memory) {
        return region_holds(&run->region, address, size);
    }
    return run->engine == NULL || run->engine->can_touch(run, address, size);
}

const script_header *script_run_header(const script_run *run) {
    return &run->header;
}

const script_verdict *script_run_verdict(const script_run *run) {
    return &run->verdict;
}

const script_outcome *script_run_outcome(const script_run *run) {
    return &run->outcome;
}

script_totals script_run_totals(const script_run *run) {
    script_totals totals = run->totals;
    totals.live_blocks = run->blocks.live_blocks;
    totals.live_bytes = run->blocks.live_bytes;
    return totals;
}

void *script_run_region(const script_run *run, size_t *size) {
    *size = run->region.size;
    return run->region.base;
}

void *script_run_subject(const script_run *run) {
    return run->self;
}

script_id script_run_id_at(script_run *run, const void *address) {
    const model_block *const block = model_at(&run->blocks, (uintptr_t)address);
    return block != NULL ? block->id : SCRIPT_ID_NULL;
}

script_pointer script_run_pointer(script_run *run, const script_op *op) {
    const model_variable variable = model_get(&run->blocks, op->id);
    const model_block *const met = model_at(&run->blocks, variable.address + (uintptr_t)op->offset);
    const model_block *const freed = run->just_freed;
    return (script_pointer){
        .address = variable.address,
        .size = variable.size,
        .is_live = model_live_block(&variable) != NULL,
        .is_just_freed =
            freed != NULL && freed == variable.block && freed->serial == variable.serial,
        .meets_live_block = met != NULL && met->live,
    };
}

void script_run_each_live(const script_run *run,
                          bool (*visit)(script_id id, size_t size, void *context), void *context) {
    const model_block *block = run->blocks.first;
    while (block != NULL && (!block->live || visit(block->id, block->size, context))) {
        block = block->next;
    }
}

bool script_run_peek(const script_run *run, const void *address, uint8_t *byte) {
    const bool known = run->engine != NULL || !run->subject->own_memory;
    if (!known || !run_can_touch(run, (uintptr_t)address, 1)) {
        return false;
    }
    *byte = script_region_peek(address);
    return true;
}

/* Predicts the fault for each misuse, and judges what the subject reports. */
#include "script/run.h"

enum {
    DOUBLE_FREE = 1u << PICKET_DOUBLE_FREE,
    INVALID_POINTER = 1u << PICKET_INVALID_POINTER,
    WORD = 8,
};

/* Any request may have had an emptied slab cut into slots of another size. */
static bool is_remembered(const script_run *run, const model_block *freed) {
    return run->engine == NULL || run->engine->slot_bound == NULL ||
           (!freed->stale && freed->freed_at == run->requests);
}

bool run_expect_misuse(script_run *run, uintptr_t pointer, run_expectation *expected) {
    const model_block *const left = model_at_or_before(&run->blocks, pointer);
    const bool is_interior = left != NULL && left->live && pointer < model_end(left);
    if (left != NULL && left->address == pointer) {
        expected->kinds = is_remembered(run, left) ? DOUBLE_FREE : DOUBLE_FREE | INVALID_POINTER;
    } else if (run->engine == NULL) {
        const bool on_stack = pointer - (uintptr_t)run->outside < sizeof run->outside;
        expected->kinds = is_interior || on_stack ? INVALID_POINTER : 0;
    } else if ((is_interior && !run->recycled) || pointer % run->subject->alignment != 0 ||
               (!run->subject->own_memory && !region_holds(&run->region, pointer, 1))) {
        expected->kinds = INVALID_POINTER;
    } else {
        /* Free memory does not remember where its blocks once began. */
        expected->kinds = DOUBLE_FREE | INVALID_POINTER;
    }
    const unsigned claim = expected->kinds == DOUBLE_FREE ? PICKET_CATCHES_DOUBLE_FREE
                                                          : PICKET_CATCHES_INVALID_POINTER;
    return expected->kinds != 0 && (run->claims & claim) != 0;
}

/* With its own header broken, a block is found from the one before, which may be broken too. */
static bool is_hidden_by_damage(const script_run *run, const model_block *block) {
    const size_t header = run->engine->checked_before;
    return block != NULL && header > 1 && (run->damage_count > 1 || run->wounded) &&
           run_damage_in(run, block->address - header, block->address) != NULL;
}

static bool names_bad_argument(const script_run *run, const picket_fault *fault) {
    const run_expectation *const expected = &run->expected;
    unsigned kinds = expected->kinds;
    if (((kinds & (DOUBLE_FREE | INVALID_POINTER)) != 0 && !run_is_intact(run)) ||
        is_hidden_by_damage(run, expected->block)) {
        kinds |= DOUBLE_FREE | INVALID_POINTER; /* damage may hide which it is */
    }
    return (kinds >> fault->kind & 1) != 0 && (uintptr_t)fault->block == expected->pointer &&
           fault->offset == 0 &&
           (fault->kind != PICKET_WRONG_SIZE || fault->size == expected->block->size);
}

/* Whether the kind and the block are the right ones for that damaged byte. */
static bool explains(script_run *run, const picket_fault *fault, uintptr_t address) {
    const model_block *const named = model_at(&run->blocks, (uintptr_t)fault->block);
    const bool named_is_live = named != NULL && named->live;
    const size_t header = run->engine->checked_before;
    const model_block *const left = model_at_or_before(&run->blocks, address);
    const model_block *const right = left != NULL ? left->next : run->blocks.first;

    const model_block *const owner = run_canary_owner(run, address);
    if (owner != NULL) {
        return fault->kind == PICKET_OVERFLOW && named == owner && fault->size == owner->size;
    }
    if (right != NULL && right->live && right->address - address <= header) {
        return fault->kind == PICKET_UNDERFLOW && named == right && fault->size == right->size;
    }
    return fault->kind == PICKET_WRITE_AFTER_FREE && !named_is_live;
}

static size_t damaged_in_word(const script_run *run, uintptr_t address) {
    size_t count = 0;
    for (size_t i = 0; i < run->damage_count; i++) {
        count += run->damage[i].address / WORD == address / WORD;
    }
    return count;
}

/* Whether a second word is damaged that could hold a free block's links. */
static bool other_link_may_be_damaged(script_run *run, uintptr_t address) {
    for (size_t i = 0; i < run->damage_count; i++) {
        const uintptr_t other = run->damage[i].address;
        if (other / WORD != address / WORD && other % run->subject->alignment < WORD &&
            !run_guards_live_block(run, other)) {
            return true;
        }
    }
    return false;
}

/* Two changes in one word leave the evidence ambiguous, and so does a heap that rebuilt itself. */
static bool names_damage(script_run *run, const picket_fault *fault) {
    const uintptr_t address = (uintptr_t)fault->block + (uintptr_t)fault->offset;
    const size_t count = damaged_in_word(run, address);
    if (count == 0 && run->damage_count > 1 && fault->rule == PICKET_RULE_LINK) {
        return true; /* the link's other end is damaged, and so is the header that would show it */
    }
    if (count == 1 && fault->rule == PICKET_RULE_LINK && other_link_may_be_damaged(run, address)) {
        return explains(run, fault, address); /* with both ends damaged, no byte repairs a link */
    }
    if (count != 1 || run->wounded) {
        return count > 0;
    }
    return run_damage_in(run, address, address + 1) != NULL && explains(run, fault, address);
}

static const run_damage *first_unsettled(const script_run *run) {
    for (size_t i = 0; i < run->damage_count; i++) {
        if (!run->damage[i].settled) {
            return &run->damage[i];
        }
    }
    return NULL;
}

static void describe_damage(script_run *run, const run_damage *damage, char *text,
                            size_t capacity) {
    const model_block *block = model_at_or_before(&run->blocks, damage->address);
    if (block == NULL || damage->address > block->address + block->size) {
        block = model_reaching(&run->blocks, damage->address);
    }
    if (block == NULL) {
        script_print(text, capacity, "a report of the damaged byte");
        return;
    }
    script_print(text, capacity,
                 "a report of the change at offset %td of %s block %u, of %zu bytes",
                 (ptrdiff_t)(damage->address - block->address), block->live ? "live" : "freed",
                 block->id, block->size);
}

static void describe_expected(script_run *run, const run_damage *damage, char *text,
                              size_t capacity) {
    const unsigned kinds = run->expected.kinds;
    if (kinds == 0) {
        describe_damage(run, damage, text, capacity);
        return;
    }
    script_print(text, capacity, "a report of %s%s for the pointer passed",
                 picket_status_name((picket_status)__builtin_ctz(kinds)),
                 kinds == (DOUBLE_FREE | INVALID_POINTER) ? " or invalid pointer" : "");
}

static void judge_report(script_run *run, const picket_fault *fault, script_rule if_unprovoked) {
    if (run->outcome.fault.kind == PICKET_OK) {
        run->outcome.fault = *fault;
        run->outcome.fault_block = script_run_id_at(run, fault->block);
    }
    if (run->expected.kinds == 0 && run_is_intact(run)) {
        run_fail_on_report(run, if_unprovoked, "no fault, since the script did no damage", fault);
    } else if (run->engine == NULL) {
        run->over = true; /* what another allocator does after a fault is unknown */
    } else if (!run->unjudged && run->undo_count == 0 && !names_bad_argument(run, fault) &&
               !names_damage(run, fault)) {
        char expected[sizeof run->verdict.expected];
        describe_expected(run, &run->damage[0], expected, sizeof expected);
        run_fail_on_report(run, SCRIPT_RULE_DIAGNOSIS, expected, fault);
    }
}

/* Whether the checks of the block that was passed found the damage, which then stays as it is. */
static bool is_own_damage(const script_run *run, const picket_fault *fault) {
    const model_block *const block = run->expected.block;
    const uintptr_t address = (uintptr_t)fault->block + (uintptr_t)fault->offset;
    return block != NULL && address >= block->address - run->engine->checked_before &&
           address < block->address + block->size + run->engine->checked_after(block->size);
}

static bool is_in_freed_payload(const picket_fault *fault) {
    return fault->kind == PICKET_WRITE_AFTER_FREE && fault->offset >= 0;
}

static void settle_damage(script_run *run, const picket_fault *fault) {
    const bool retires = is_in_freed_payload(fault);
    run->wounded = true;
    for (run_damage *damage = run->damage; damage < run->damage + run->damage_count; damage++) {
        if (run_guards_live_block(run, damage->address) ||
            (retires && run->engine->retires != NULL &&
             !run->engine->retires(run, fault, damage->address))) {
            continue;
        }
        damage->settled = true;
        if (retires && damage->retired_at == 0) {
            damage->retired_at = run->totals.steps;
        }
    }
}

static void judge_repetition(script_run *run, const picket_fault *fault) {
    const uintptr_t address = (uintptr_t)fault->block + (uintptr_t)fault->offset;
    const run_damage *const damage = run_damage_in(run, address, address + 1);
    if (run_is_judged(run) && is_in_freed_payload(fault) && damage != NULL &&
        damage->retired_at != 0 && damage->retired_at < run->totals.steps) {
        run_fail_on_report(run, SCRIPT_RULE_DIAGNOSIS,
                           "damaged freed memory is reported once, and retired for good", fault);
    }
}

void run_on_fault(const picket_fault *fault, void *context) {
    static const picket_fault unnamed = {.kind = PICKET_CORRUPT, .size = PICKET_SIZE_UNKNOWN};
    script_run *const run = context;
    if (!run->in_step) {
        return;
    }
    fault = fault != NULL ? fault : &unnamed;
    run->reports++;
    run->reported = fault->kind;
    judge_report(run, fault, SCRIPT_RULE_FALSE_ALARM);
    if (run->engine == NULL || run->over) {
        return;
    }
    run_judge_record(run, fault, false);
    judge_repetition(run, fault);
    if (run->walker_passed && run->expected.kinds == 0) {
        run_fail_on_report(run, SCRIPT_RULE_MISSED, "the walker finds all that a call can", fault);
    }
    if (run->expected.kinds == 0 && !run->read_only && !is_own_damage(run, fault)) {
        settle_damage(run, fault);
    }
}

void run_begin_call(script_run *run, run_expectation expected) {
    run->expected = expected;
    run->reports = 0;
}

static const run_damage *damage_of(const script_run *run, const model_block *block) {
    const size_t header = run->engine != NULL ? run->engine->checked_before : 1;
    const uintptr_t end = block->address + block->size;
    const run_damage *const before = run_damage_in(run, block->address - header, block->address);
    const run_damage *const after = run_damage_in(run, end, end + run_promised_after(run, block));
    if (before != NULL && (run->claims & PICKET_CATCHES_UNDERFLOW) != 0) {
        return before;
    }
    return (run->claims & PICKET_CATCHES_OVERFLOW) != 0 ? after : NULL;
}

bool run_end_call(script_run *run) {
    const run_expectation *const expected = &run->expected;
    const bool any_damage = run->damage_count > 0 && expected->block != NULL && !run->unjudged;
    const run_damage *const damage = any_damage ? damage_of(run, expected->block) : NULL;
    if (run->reports == 0 && (expected->kinds != 0 || damage != NULL)) {
        char text[sizeof run->verdict.expected];
        describe_expected(run, damage, text, sizeof text);
        run_fail(run, SCRIPT_RULE_MISSED, expected->pointer,
                 damage != NULL ? (ptrdiff_t)(damage->address - expected->pointer) : 0, text,
                 "the call went through");
    }
    const bool passed_over = run->reports > 0 && run->reported == PICKET_WRITE_AFTER_FREE &&
                             run->engine != NULL && run->engine->passes_freed_damage;
    run->expected = (run_expectation){0};
    run->walker_passed = false;
    return (run->reports == 0 || passed_over) && !run->over;
}

void run_judge_walk(script_run *run, picket_status status, const picket_fault *fault,
                    bool complete) {
    if (status != PICKET_OK) {
        judge_report(run, fault, SCRIPT_RULE_WALKER);
        if (run->engine != NULL && !run->over) {
            run_judge_record(run, fault, true);
            judge_repetition(run, fault);
        }
        return;
    }
    const run_damage *const damage = first_unsettled(run);
    if (complete && damage != NULL && run->engine != NULL && !run->unjudged &&
        run->undo_count == 0) {
        char expected[sizeof run->verdict.expected];
        describe_damage(run, damage, expected, sizeof expected);
        run_fail(run, SCRIPT_RULE_MISSED, damage->address, 0, expected, "the walker passed");
    }
}

/* A script damages a byte here and there. This damages each watched byte of one block in turn, or
 * of the control block, and the walker must name every one. */
#include "script/heap_control.h"
#include "script/heap_state.h"
#include "script/mix.h"

enum { EDGE_BYTES = 80, CONTROL_EDGE_BYTES = 256, BYTES_PER_UNIT = 256, LARGER_BUDGET = 5 };

static void flip(uint8_t *byte, uint8_t mask) {
    script_region_poke(byte, script_region_peek(byte) ^ mask);
}

static uint8_t mask_for(const script_run *run, const uint8_t *byte) {
    const uint64_t random = script_mix(run->totals.steps + (size_t)(byte - run->region.base) * 256);
    return (uint8_t)(random % 2 == 0 ? 1U << (random / 2 % 8) : 1 + random / 2 % 255);
}

/* Flips the bytes from `first` to `last`, walks, and puts them back. */
static picket_fault walk_with_damage(script_run *run, uint8_t *first, const uint8_t *last) {
    picket_fault fault = {0};
    for (uint8_t *byte = first; byte <= last; byte++) {
        flip(byte, mask_for(run, byte));
    }
    picket_heap_check(((const heap_state *)run->state)->heap, &fault);
    for (uint8_t *byte = first; byte <= last; byte++) {
        flip(byte, mask_for(run, byte));
    }
    return fault;
}

static void expect_named(script_run *run, const picket_heap_block *block, picket_status kind,
                         ptrdiff_t first, ptrdiff_t last) {
    uint8_t *const payload = block->address;
    const picket_fault fault = walk_with_damage(run, payload + first, payload + last);
    const size_t size = block->state == PICKET_BLOCK_FREE ? PICKET_SIZE_UNKNOWN : block->size;
    if (fault.kind != kind || fault.block != payload || fault.offset != first ||
        fault.size != size) {
        run_fail(run, fault.kind == PICKET_OK ? SCRIPT_RULE_MISSED : SCRIPT_RULE_DIAGNOSIS,
                 (uintptr_t)payload, first,
                 "the walker names the first changed byte, with its block",
                 "for bytes %td to %td it gave %s at offset %td, size %zu", first, last,
                 picket_status_name(fault.kind), fault.offset, fault.size);
    }
}

/* With its first bytes gone, a header tells nothing of its block. */
static void expect_header_named(script_run *run, const picket_heap_block *block) {
    uint8_t *const header = (uint8_t *)block->address - HEAP_HEADER;
    const picket_fault fault = walk_with_damage(run, header + 1, header + 2);
    const uintptr_t named = (uintptr_t)fault.block + (uintptr_t)fault.offset;
    const bool size_is_right = fault.block != block->address || fault.size == block->size ||
                               fault.size == PICKET_SIZE_UNKNOWN;
    if (fault.kind == PICKET_OK || named - (uintptr_t)header >= HEAP_HEADER || !size_is_right) {
        run_fail_on_report(run, SCRIPT_RULE_DIAGNOSIS,
                           "the walker names a header with two changed bytes, and no false size",
                           &fault);
    }
}

static void sweep_block(script_run *run, const picket_heap_block *block, ptrdiff_t end) {
    const bool is_live = block->state == PICKET_BLOCK_LIVE;
    const picket_status before = is_live ? PICKET_UNDERFLOW : PICKET_WRITE_AFTER_FREE;
    /* The header's first byte may be the canary of the block before. */
    for (ptrdiff_t at = 1 - HEAP_HEADER; at < 0; at++) {
        expect_named(run, block, before, at, at);
    }
    expect_named(run, block, before, -3, -2);
    expect_header_named(run, block);
    if (is_live) {
        for (ptrdiff_t at = (ptrdiff_t)block->size; at < end; at++) {
            expect_named(run, block, PICKET_OVERFLOW, at, at);
        }
        /* A long overflow runs through the canary and into the next header. */
        expect_named(run, block, PICKET_OVERFLOW, (ptrdiff_t)block->size, end + 1);
    } else if ((run->claims & PICKET_CATCHES_WRITE_AFTER_FREE) != 0) {
        for (ptrdiff_t at = 0; at < end; at++) {
            at = at == EDGE_BYTES && end > 2 * EDGE_BYTES ? end - EDGE_BYTES : at;
            expect_named(run, block, PICKET_WRITE_AFTER_FREE, at, at);
        }
    }
}

static void sweep_control(script_run *run) {
    picket_heap *const heap = ((const heap_state *)run->state)->heap;
    const size_t end = run->first_header - (uintptr_t)heap;
    for (size_t at = 0; at < end; at++) {
        at = at == CONTROL_EDGE_BYTES && end > 2 * CONTROL_EDGE_BYTES ? end - CONTROL_EDGE_BYTES
                                                                      : at;
        const picket_rule rule = script_heap_rule_for(heap, at);
        uint8_t *const byte = (uint8_t *)heap + at;
        const picket_rule named =
            rule != PICKET_RULE_NONE ? walk_with_damage(run, byte, byte).rule : rule;
        if (named != rule) {
            run_fail(run, named == PICKET_RULE_NONE ? SCRIPT_RULE_MISSED : SCRIPT_RULE_DIAGNOSIS, 0,
                     0, "the walker names the rule that a damaged record breaks",
                     "for byte %zu it named '%s', not '%s'", at, picket_rule_name(named),
                     picket_rule_name(rule));
        }
    }
}

typedef struct survey {
    uintptr_t address;
    uintptr_t used_end;
    bool wipes;
    picket_heap_block found; /* the block that holds the address */
    size_t units;            /* of a walk's work, apart from the ends of the lists */
} survey;

static bool survey_block(const picket_heap_block *block, void *context) {
    survey *const sums = context;
    const uintptr_t start = (uintptr_t)block->address;
    picket_heap_block used = *block;
    used.span = block->span < sums->used_end - start ? block->span : sums->used_end - start;
    if (used.span > 0 && start <= sums->address) {
        sums->found = used;
    }
    if (used.span > 0) {
        const bool is_freed = block->state != PICKET_BLOCK_LIVE;
        sums->units +=
            1 + is_freed + (is_freed && sums->wipes ? (used.span - 1) / BYTES_PER_UNIT : 0);
    }
    return true;
}

static size_t steps_of_pass(const picket_heap *heap, size_t budget, size_t most) {
    picket_heap_cursor cursor = {0};
    size_t steps = 0;
    while (cursor.passes == 0 && steps <= most) {
        picket_heap_check_step(heap, &cursor, budget, NULL);
        steps++;
    }
    return steps;
}

/* Each list and queue takes a unit to end, and has four bytes of the control block at least. */
static void judge_budget(script_run *run, size_t units) {
    const picket_heap *const heap = ((const heap_state *)run->state)->heap;
    const size_t most = units + (run->first_header - (uintptr_t)heap) / 4;
    const size_t steps = steps_of_pass(heap, 1, most);
    run_statistic_within(run, "steps of one unit in a walk", most, steps);
    run_statistic_within(run, "units of work in a walk", steps, units);
    run_statistic_is(run, "steps of a walk with no budget", steps, steps_of_pass(heap, 0, most));
    run_statistic_is(run, "steps of five units in a walk",
                     (steps + LARGER_BUDGET - 1) / LARGER_BUDGET,
                     steps_of_pass(heap, LARGER_BUDGET, most));
}

void script_heap_forge(script_run *run, script_id id) {
    const heap_state *const state = run->state;
    survey sums = {
        .address = model_get(&run->blocks, id).address,
        .used_end = (uintptr_t)state->heap + picket_heap_get_stats(state->heap).high_water,
        .wipes = !state->options.no_wipe,
    };
    picket_heap_iterate(state->heap, survey_block, &sums);
    if (sums.found.address != NULL) {
        sweep_block(run, &sums.found, (ptrdiff_t)(sums.found.span - HEAP_HEADER));
        if (state->options.hide_from_sanitizers) {
            script_heap_forge_records(run, &sums.found);
        }
    } else {
        sweep_control(run);
        judge_budget(run, sums.units);
    }
}

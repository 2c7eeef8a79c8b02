/* What a watched heap tells AddressSanitizer, which is there to ask, and Valgrind, which is
 * modelled. Both must allow the live payloads and nothing else. */
#include "script/heap_state.h"
#include "script/mix.h"
#include "script/valgrind_requests.h"

enum { FORBIDDEN, UNDEFINED, DEFINED };

static heap_state *listener;

void script_heap_listen(heap_state *state) {
    /* heap_ops does without, for speed. */
    const script_target target = state->run->header.target;
    const bool is_modelled =
        !state->options.hide_from_sanitizers &&
        (target == SCRIPT_TARGET_HEAP_MISUSE || target == SCRIPT_TARGET_HEAP_DAMAGE);
    listener = is_modelled ? state : NULL;
}

void script_heap_forget_poison(heap_state *state) {
    const script_memory *const memory = state->run->options.memory;
    if (state->memcheck.allowed != NULL) {
        memory->release(memory->context, state->memcheck.allowed, state->run->region.limit);
    }
    state->memcheck.allowed = NULL;
    listener = NULL;
}

static void require(script_run *run, bool holds, const char *expected) {
    if (!holds && run_is_intact(run)) {
        run_fail(run, SCRIPT_RULE_POISON, 0, 0, expected, "it is not so");
    }
}

static void mark(const heap_state *state, uintptr_t start, size_t size, uint8_t value) {
    const script_region *const region = &state->run->region;
    const bool is_inside = region_holds(region, start, size);
    require(state->run, is_inside, "Valgrind is told only of the region");
    if (is_inside) {
        __builtin_memset(state->memcheck.allowed + (start - (uintptr_t)region->base), value, size);
    }
}

static uint8_t mark_at(const heap_state *state, uintptr_t address) {
    const script_region *const region = &state->run->region;
    return region_holds(region, address, 1)
               ? state->memcheck.allowed[address - (uintptr_t)region->base]
               : FORBIDDEN;
}

static void hear_of_block(heap_state *state, valgrind_request request, uintptr_t block,
                          uintptr_t second) {
    memcheck_model *const tool = &state->memcheck;
    require(state->run, tool->has_pool, "Valgrind is told of a pool before its blocks");
    if (request == TOLD_ALLOC) {
        tool->chunks += script_mix(block);
        mark(state, block, second, UNDEFINED);
    } else if (request == TOLD_MOVE) {
        tool->chunks += script_mix(second) - script_mix(block);
    } else {
        tool->chunks -= script_mix(block);
        size_t size = 0;
        while (mark_at(state, block + size) != FORBIDDEN) {
            size++;
        }
        mark(state, block, size, FORBIDDEN);
    }
}

static bool start_model(heap_state *state) {
    const script_memory *const memory = state->run->options.memory;
    state->memcheck.allowed = memory->obtain(memory->context, state->run->region.limit);
    if (state->memcheck.allowed == NULL) {
        run_out_of_memory(state->run);
        return false;
    }
    __builtin_memset(state->memcheck.allowed, UNDEFINED, state->run->region.limit);
    return true;
}

uintptr_t script_valgrind_hears(valgrind_request request, uintptr_t first, uintptr_t second,
                                uintptr_t third) {
    heap_state *const state = listener;
    if (state == NULL || (state->memcheck.allowed == NULL && !start_model(state))) {
        return 0;
    }
    memcheck_model *const tool = &state->memcheck;
    if (request <= TOLD_RESUME) {
        tool->pauses += request == TOLD_PAUSE ? 1 : -1;
    } else if (request <= TOLD_DEFINE) {
        mark(state, first, second, (uint8_t)(FORBIDDEN + request - TOLD_FORBID));
    } else if (request == TOLD_POOL_BEGINS) {
        require(state->run, second == HEAP_HEADER && third == 0,
                "the pool's blocks lie a header apart, and start undefined");
        require(state->run, mark_at(state, first) == DEFINED,
                "the word that is mixed into the key counts as defined");
        tool->has_pool = true;
    } else if (request == TOLD_POOL_ENDS) {
        tool->has_pool = false;
    } else if (request != ASKED_FOR_POOL) {
        hear_of_block(state, request, first, second);
    }
    return tool->has_pool;
}

void script_heap_judge_pause(heap_state *state, bool inside_call) {
    require(state->run, state->memcheck.allowed == NULL || state->memcheck.pauses == inside_call,
            "Valgrind's reports are off inside a call, and on outside");
}

static void require_byte(script_run *run, uintptr_t block, ptrdiff_t offset, bool allowed) {
    const heap_state *const state = run->state;
    const uintptr_t address = block + (uintptr_t)offset;
    const bool asan_errs = script_region_is_any_forbidden((const void *)address, 1) == allowed;
    if (asan_errs ||
        (state->memcheck.allowed != NULL && (mark_at(state, address) == FORBIDDEN) == allowed)) {
        run_fail(run, SCRIPT_RULE_POISON, block, offset, "just the live payloads are allowed",
                 "%s %s this byte", asan_errs ? "AddressSanitizer" : "Valgrind",
                 allowed ? "forbids" : "allows");
    }
}

void script_heap_audit_poison(script_run *run) {
    const memcheck_model *const tool = &((const heap_state *)run->state)->memcheck;
    uint64_t chunks = 0;
    for (const model_block *block = run->blocks.first; block != NULL; block = block->next) {
        require_byte(run, block->address, -1, false);
        if (block->size > 0 && (!block->live || tool->allowed != NULL)) {
            require_byte(run, block->address, 0, block->live);
            require_byte(run, block->address, (ptrdiff_t)block->size - 1, block->live);
        }
        if (!block->live) {
            continue;
        }
        chunks += script_mix(block->address);
        require_byte(run, block->address, (ptrdiff_t)block->size, false);
        if (script_region_is_any_forbidden((const void *)block->address, block->size)) {
            run_fail(run, SCRIPT_RULE_POISON, block->address, 0,
                     "AddressSanitizer allows a live payload", "it forbids some of it");
        }
    }
    require_byte(run, script_heap_end_of_blocks(run), 0, false);
    require(run, tool->allowed == NULL || (tool->has_pool && tool->chunks == chunks),
            "Valgrind's pool holds the live blocks");
}

void script_heap_judge_unwatched(script_run *run) {
    const heap_state *const state = run->state;
    const bool valgrind_forbids =
        state->memcheck.allowed != NULL &&
        (state->memcheck.has_pool || mark_at(state, run->first_header) == FORBIDDEN ||
         mark_at(state, script_heap_end_of_blocks(run)) == FORBIDDEN);
    if (valgrind_forbids || script_region_is_any_forbidden(run->region.base, run->region.size)) {
        run_fail(run, SCRIPT_RULE_CONTRACT, 0, 0, "the heap's end leaves no byte poisoned",
                 "one is");
    }
}

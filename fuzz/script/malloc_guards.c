/* The process allocator's guard pages, and the budget of mappings that they draw on. */
#include "malloc/internal.h"
#include "script/malloc_state.h"

/* The kernel's mappings for one guard that is made with `protect`. */
enum { GUARD_COST = 2 };

static bool has_costly_guards(const malloc_state *state) {
    return run_setting(state->run, SCRIPT_SET_NO_LIGHT_GUARDS) != 0;
}

static bool is_sure_of_guards(const malloc_state *state) {
    return state->pages.refusals == 0 && !(has_costly_guards(state) && state->budget_was_tight);
}

static void breach(script_run *run, uintptr_t block, const char *expected) {
    run_fail(run, SCRIPT_RULE_CONTRACT, block, 0, expected, "it does not");
}

void script_malloc_judge_guards(script_run *run, const script_request *request) {
    const malloc_state *const state = run->state;
    const script_pages *const pages = &state->pages;
    const uintptr_t block = request->result;
    const size_t size = request->size;
    const size_t page = state->config.page_size;
    if (!is_sure_of_guards(state)) {
        return;
    }
    if (state->sampled) {
        const size_t alignment = larger(request->alignment, MIN_ALIGNMENT);
        if (script_pages_accessible(pages, block, larger(size, 1) + alignment)) {
            breach(run, block, "a guarded block ends as near a guard page as its alignment allows");
        }
        return;
    }
    /* A block may have as much again to grow into. */
    const size_t reach = larger(2 * size, round_up(larger(size, 1), page)) + 2;
    const bool is_large =
        size > state->config.small_limit || request->alignment > SLAB_ALIGNMENT_MAX;
    const bool may_stay_wide = request->resized != NULL && state->budget_was_tight;
    if (is_large && (script_pages_accessible(pages, block - 1, 1) ||
                     (!may_stay_wide && script_pages_accessible(pages, block, reach)))) {
        breach(run, block, "a large block lies between guard pages");
    }
}

void script_malloc_judge_freed(script_run *run, const model_block *block) {
    const malloc_state *const state = run->state;
    if (block->size <= state->config.small_limit) {
        return;
    }
    if (state->pages.refusals == 0 && script_pages_accessible(&state->pages, block->address, 1)) {
        breach(run, block->address, "a large block becomes inaccessible once it is freed");
    }
    script_malloc_judge_idle(run);
}

typedef struct census {
    script_run *run;
    size_t costly_guards;
    size_t cost; /* as the records have it */
} census;

static bool count_guard(census *sums, const unsigned char *page) {
    const malloc_state *const state = sums->run->state;
    const bool is_costly = script_pages_guard_at(&state->pages, page, true);
    sums->costly_guards += is_costly;
    if (is_sure_of_guards(state) &&
        !script_pages_guard_at(&state->pages, page, has_costly_guards(state))) {
        breach(sums->run, (uintptr_t)page,
               "each mapping has its guards, which cost nothing where the kernel allows");
    }
    return is_costly || script_pages_guard_at(&state->pages, page, false);
}

/* Checked bytes stand in for the guards that a record says are missing, and only for those. */
static void count_mapping(census *sums, const mapping *memory) {
    const size_t page = ((const malloc_state *)sums->run->state)->config.page_size;
    sums->cost += memory->cost;
    if (count_guard(sums, memory->start - page) != memory->front_guarded ||
        count_guard(sums, memory->start + memory->length) != memory->back_guarded) {
        breach(sums->run, (uintptr_t)memory->start, "a mapping's record says which guards it has");
    }
}

void script_malloc_audit_guards(script_run *run) {
    const malloc_state *const state = run->state;
    const instance *const heap = state->heap;
    if (state->pages.kept_unwanted) {
        return;
    }
    census sums = {.run = run};
    for (const record_chunk *chunk = heap->chunk; chunk != NULL; chunk = chunk->previous) {
        count_mapping(&sums, &chunk->memory);
    }
    for (const segment *home = heap->pool.segments; home != NULL; home = home->next) {
        if (home->units != NULL) {
            count_mapping(&sums, &home->memory);
            count_guard(&sums, home->units - state->config.page_size);
        }
    }
    for (range_state listed = 0; listed < RANGE_BUSY; listed++) {
        for (const list_link *link = heap->large.ranges[listed]; link != NULL; link = link->next) {
            count_mapping(&sums, &LIST_ITEM(link, large_range, by_state)->memory);
        }
    }
    if (heap->large.bucket_memory.start != NULL) {
        count_mapping(&sums, &heap->large.bucket_memory);
    }
    run_statistic_within(run, "the mappings that guards take", heap->mapping_cost,
                         GUARD_COST * sums.costly_guards);
    run_statistic_within(run, "the mappings charged", state->config.mapping_budget,
                         heap->mapping_cost);
    /* Guards that were given up are never refunded. */
    if (state->pages.refusals == 0) {
        run_statistic_is(run, "the mappings charged", sums.cost, heap->mapping_cost);
    }
}

/* For a refused request. It is judged if the page source has only ever lacked mappings. */
void script_malloc_judge_guards_give_way(script_run *run, const script_request *request) {
    const malloc_state *const state = run->state;
    const script_pages *const pages = &state->pages;
    /* Giving up one block's guards must be enough to map again. */
    if (!has_costly_guards(state) || pages->maps != state->earlier.maps ||
        pages->refusals != pages->refusals_for_mappings ||
        pages->protected_pages > pages->protected_limit + 1) {
        return;
    }
    for (const list_link *link = state->heap->large.ranges[RANGE_LIVE]; link != NULL;
         link = link->next) {
        const large_range *const range = LIST_ITEM(link, large_range, by_state);
        if (range->memory.front_guarded && range->memory.back_guarded &&
            (request->resized == NULL || request->resized->address != (uintptr_t)range->block)) {
            run_fail(run, SCRIPT_RULE_REFUSAL, (uintptr_t)range->block, 0,
                     "guards give way before a request fails", "this block kept both");
        }
    }
}

/* Where picket/heap.h promises to put a block, given the free blocks that iteration shows. Each of
 * these looks at the whole heap, so only a fuzz target has them. */
#include "script/heap_state.h"

enum { FIRST_FIT_LISTS = 3, MOST_FREE_BLOCKS = 64 };

static bool can_look(const script_run *run) {
    return run->target->max_region > 0 && run_is_intact(run);
}

typedef struct search {
    const uint8_t *address;
    picket_heap_block found; /* the block that holds that address */
    picket_heap_block after;
} search;

static bool find_block(const picket_heap_block *block, void *context) {
    search *const sought = context;
    const bool is_after = (const uint8_t *)block->address > sought->address;
    *(is_after ? &sought->after : &sought->found) = *block;
    return !is_after;
}

static search look_at(const heap_state *state, const void *address) {
    search sought = {.address = address, .after.state = PICKET_BLOCK_LIVE};
    picket_heap_iterate(state->heap, find_block, &sought);
    return sought;
}

typedef struct free_blocks {
    size_t count;
    picket_heap_block each[MOST_FREE_BLOCKS];
} free_blocks;

static bool gather(const picket_heap_block *block, void *context) {
    free_blocks *const all = context;
    if (block->state == PICKET_BLOCK_FREE) {
        all->each[all->count++] = *block;
    }
    return all->count < MOST_FREE_BLOCKS;
}

static bool comes_before(const free_blocks *all, const picket_heap_block *one,
                         const picket_heap_block *other) {
    if (one->list != other->list) {
        return one->list < other->list;
    }
    const void *next = one->next;
    for (size_t steps = 0; steps < all->count && next != NULL && next != other->address; steps++) {
        size_t i = 0;
        while (i < all->count && all->each[i].address != next) {
            i++;
        }
        next = i < all->count ? all->each[i].next : NULL;
    }
    return next != NULL;
}

/* The last block may take in the unused end of the region, which hides whether it fits alone. */
static void foresee_first_fit(heap_state *state, size_t size) {
    free_blocks all;
    all.count = 0;
    picket_heap_iterate(state->heap, gather, &all);
    const picket_heap_block *best = NULL;
    const picket_heap_block *last = NULL;
    for (const picket_heap_block *block = all.each; block < all.each + all.count; block++) {
        if ((uintptr_t)block->address - HEAP_HEADER + block->span ==
            script_heap_end_of_blocks(state->run)) {
            last = block;
        } else if (block->size >= size && (best == NULL || comes_before(&all, block, best))) {
            best = block;
        }
    }
    if (best != NULL && all.count < MOST_FREE_BLOCKS) {
        state->due_address = (uintptr_t)best->address;
        state->due_instead =
            last != NULL && comes_before(&all, last, best) ? (uintptr_t)last->address : 0;
    }
}

void script_heap_foresee(script_run *run, const void *block, size_t size) {
    heap_state *const state = run->state;
    const picket_heap_options *const options = &state->options;
    if (!can_look(run) || size > PICKET_HEAP_MAX_REGION) {
        return;
    }
    if (block == NULL) {
        if (options->no_quarantine && options->lists > 0 && options->lists <= FIRST_FIT_LISTS) {
            foresee_first_fit(state, size);
        }
        return;
    }
    const model_block *const resized = run->expected.block;
    if (resized != NULL && !options->no_quarantine &&
        span_taken(size) > span_taken(resized->size)) {
        const search sought = look_at(state, block);
        if (sought.after.state == PICKET_BLOCK_FREE &&
            span_taken(size) <= sought.found.span + sought.after.span) {
            state->due_address = state->due_instead = (uintptr_t)block;
        }
    }
}

void script_heap_judge_placement(script_run *run, const script_request *request) {
    const heap_state *const state = run->state;
    if (state->due_address == 0 || request->result == 0 || request->result == state->due_address ||
        request->result == state->due_instead) {
        return;
    }
    if (request->resized != NULL) {
        run_fail(run, SCRIPT_RULE_IN_PLACE, state->due_address, 0,
                 "realloc grows into the free memory that follows", "to %zu bytes, it moved",
                 request->size);
    } else {
        run_fail(run, SCRIPT_RULE_CONTRACT, state->due_address, 0,
                 "with up to three lists, a request takes the first block that fits",
                 "one for %zu bytes took another", request->size);
    }
}

void script_heap_judge_freed(script_run *run, const void *block) {
    const heap_state *const state = run->state;
    const picket_heap_options *const options = &state->options;
    if (block == NULL || !can_look(run) || run->reports > 0 || !options->no_quarantine ||
        options->address_order) {
        return;
    }
    const picket_heap_block merged = look_at(state, block).found;
    if (merged.state != PICKET_BLOCK_FREE || merged.prev != NULL) {
        run_fail(run, SCRIPT_RULE_CONTRACT, (uintptr_t)block, 0,
                 "with no quarantine, a freed block goes to the front of its list", "it did not");
    }
}

/* When the process allocator may refuse a request, and what memory it serves one from. */
#include "malloc/internal.h"
#include "script/malloc_state.h"

/* Up to here, a request is refused only if the page source or the memory limit refuses. */
#define PLAUSIBLE_REQUEST ((size_t)PTRDIFF_MAX / 2)

/* A refill asks this many contexts for a slab before it makes one. */
enum { CONTEXTS_ASKED = 4 };

/* As docs/malloc.md gives it: an eighth of this earns the first huge page. */
enum { STAKING_HEAP_BYTES = 64 << 20 };

static size_t refusals_in_call(const malloc_state *state) {
    return state->pages.refusals - state->earlier.refusals;
}

static bool is_plain_and_small(const malloc_state *state, const script_request *request) {
    return !state->sampled && request->size <= state->config.small_limit &&
           request->alignment <= MIN_ALIGNMENT;
}

/* At most an eighth of a slab is wasted, so eight slots and their lead always make one. */
static size_t most_charged(const malloc_state *state, const script_request *request) {
    const size_t pages = round_up(larger(request->size, 1), state->config.page_size);
    if (request->size > state->config.small_limit) {
        return pages;
    }
    const size_t slot = state->run->engine->slot_bound(request->size, request->alignment);
    return larger(pages, round_up(8 * (slot + SLAB_ALIGNMENT_MAX), UNIT_BYTES));
}

static void refused_wrongly(script_run *run, const script_request *request, const char *though) {
    run_fail(run, SCRIPT_RULE_REFUSAL, 0, 0, "a request is served while there is memory",
             "%zu bytes were refused, though %s", request->size, though);
}

static bool has_room_in_place(const malloc_state *state, const script_request *request) {
    const void *const block = (const void *)request->resized->address;
    const large_range *const range = picket_range_find(&state->heap->large, block);
    if (range != NULL) {
        return range->block == range->memory.start && request->size <= range->used_bytes;
    }
    const size_t slot = view_at(state->heap, block)->slot_size;
    return request->size <= smaller(slot - SLOT_OVERHEAD, state->config.small_limit) &&
           slot - request->size <= STATE_SLACK_MAX;
}

static size_t free_slots_for(const malloc_state *state, size_t size, bool of_ended_threads) {
    size_t count = 0;
    for (const thread_context *thread = state->heap->threads; thread != NULL;
         thread = thread->next) {
        bool is_running = false;
        for (size_t i = 0; of_ended_threads && i < MALLOC_THREADS; i++) {
            is_running |= state->threads[i] == thread;
        }
        count += is_running ? 0 : thread->sets[class_for_request(size)].room;
    }
    return count;
}

static bool has_idle_unit(const malloc_state *state) {
    const segment *home = state->heap->pool.segments;
    while (home != NULL && home->idle_units == 0) {
        home = home->next;
    }
    return home != NULL;
}

static void judge_refusal(script_run *run, const script_request *request) {
    const malloc_state *const state = run->state;
    const size_t refusals = refusals_in_call(state);
    const picket_malloc_statistics stats = script_malloc_statistics(run);
    /* One refusal is no reason to fail: a request gives idle memory back, and tries again. */
    const bool had_room =
        most_charged(state, request) <= state->config.memory_limit - state->earlier_used_bytes;
    if (refusals <= (had_room ? 1 : 0) && request->size <= PLAUSIBLE_REQUEST &&
        request->alignment <= PLAUSIBLE_REQUEST &&
        most_charged(state, request) <= state->config.memory_limit - stats.used_bytes) {
        refused_wrongly(run, request, "the page source refused once at most");
    }
    if (request->resized != NULL && has_room_in_place(state, request)) {
        refused_wrongly(run, request, "the block has room for them");
    }
    if (is_plain_and_small(state, request)) {
        const queue *const ring = state->caller->queues[class_for_request(request->size)];
        if (ring->entries != NULL &&
            queue_length(ring) + free_slots_for(state, request->size, false) > 0) {
            refused_wrongly(run, request, "a slot of that size is free");
        }
        if (ring->entries != NULL && ring->slot_size <= SLAB_ALIGNMENT_MAX &&
            has_idle_unit(state) && UNIT_BYTES <= state->config.memory_limit - stats.used_bytes) {
            refused_wrongly(run, request, "a segment has room for their slab");
        }
    }
    if (!state->pages.kept_unwanted) {
        run_expect_equal(run, SCRIPT_RULE_REFUSAL, "idle bytes after a refusal", 0,
                         stats.idle_bytes);
    }
    if (refusals > 0) {
        script_malloc_judge_guards_give_way(run, request);
    }
}

/* A script's heap has no program, so only its own size can earn sparse slabs a huge page. */
static void judge_huge_slab(script_run *run) {
    const malloc_state *const state = run->state;
    const bool is_due = state->heap->dense_bytes >= state->config.huge_after ||
                        state->heap->peak_used_bytes >= STAKING_HEAP_BYTES;
    if (!is_due || (state->pages.huge_hints == 0 && state->pages.refusals == 0)) {
        run_fail(run, SCRIPT_RULE_CONTRACT, 0, 0, "huge pages are asked for once slabs have filled",
                 "they were %s", is_due ? "not" : "too soon");
    }
}

static void judge_slot(script_run *run, const script_request *request) {
    const malloc_state *const state = run->state;
    const void *const block = (const void *)request->result;
    if (segment_of(state->heap, block) == NULL ||
        picket_range_find(&state->heap->large, block) != NULL) {
        run_fail(run, SCRIPT_RULE_CONTRACT, request->result, 0, "a small block lies in a slab",
                 "one of %zu bytes does not", request->size);
        return;
    }
    if (segment_of(state->heap, block)->pages == PAGES_HUGE) {
        judge_huge_slab(run);
    }
    const size_t least = request->size + SLOT_OVERHEAD;
    run_statistic_within(run, "the bytes of the block's slot",
                         larger(round_up(least, MIN_ALIGNMENT), least + least / 8),
                         view_at(state->heap, block)->slot_size);
    if (state->heap->used_bytes > state->earlier_used_bytes &&
        state->peak_threads <= CONTEXTS_ASKED && free_slots_for(state, request->size, true) > 0) {
        run_fail(run, SCRIPT_RULE_LEAK, request->result, 0,
                 "the slabs of a thread that has ended are used before a new one",
                 "they have room for %zu bytes", request->size);
    }
}

/* The block just freed is the last resort: after a refusal, and once the queues have gone back. */
static void judge_reuse(script_run *run, const script_request *request) {
    const malloc_state *const state = run->state;
    if (refusals_in_call(state) == 0 &&
        most_charged(state, request) <= state->config.memory_limit - state->earlier_used_bytes) {
        run_fail(run, SCRIPT_RULE_REUSE, request->result, 0,
                 "other memory is used before the block just freed",
                 "a request for %zu bytes got that block", request->size);
    }
    if (is_plain_and_small(state, request) && state->caller == state->freer) {
        script_malloc_judge_flushed(run, state->caller);
    }
}

static void judge_result(script_run *run, const script_request *request) {
    const malloc_state *const state = run->state;
    /* In a long replay, this would make growth by small steps quadratic. */
    if (request->size <= run->target->max_region) {
        script_malloc_judge_guards(run, request);
    }
    if (run->just_freed != NULL && request->result == run->just_freed->address &&
        (state->caller == state->freer || run->just_freed->size > state->config.small_limit)) {
        judge_reuse(run, request);
    }
    if (request->resized != NULL) {
        return;
    }
    if (is_plain_and_small(state, request)) {
        judge_slot(run, request);
    } else if (request->size >= HUGE_PAGE_BYTES && state->pages.refusals == 0 &&
               state->pages.huge_hints == 0) {
        run_fail(run, SCRIPT_RULE_CONTRACT, request->result, 0,
                 "huge pages are asked for on a block of 2 MiB", "they were not");
    }
}

void script_malloc_judge_request(script_run *run, const script_request *request) {
    if (request->resized != NULL && request->size == 0) {
        run_expect_equal(run, SCRIPT_RULE_CONTRACT, "the result of realloc to 0 bytes", 0,
                         request->result);
    } else if (request->result == 0) {
        judge_refusal(run, request);
    } else if (run_is_intact(run) && request->size <= PTRDIFF_MAX &&
               request->result % MIN_ALIGNMENT == 0 &&
               run_can_touch(run, request->result, request->size)) {
        judge_result(run, request); /* a block in the wrong place breaks another rule */
    }
}

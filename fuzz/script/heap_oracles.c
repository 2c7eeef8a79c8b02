/* What picket/heap.h promises of refusals, growth and statistics. The model works these out
 * from its live blocks alone: all that lies between them is free, however the heap has divided it.
 */
#include "script/heap_state.h"

/* Past this many blocks, a search of the gaps waits for a step that is walked anyway. */
enum { CHEAP_SEARCH = 1024 };

enum { EDGE_BYTES = 32 };

uintptr_t script_heap_end_of_blocks(const script_run *run) {
    const uintptr_t start = ((uintptr_t)run->region.base + HEAP_UNIT - 1) / HEAP_UNIT * HEAP_UNIT;
    const size_t size = run->region.size - (start - (uintptr_t)run->region.base);
    const size_t usable = size < PICKET_HEAP_MAX_REGION ? size : PICKET_HEAP_MAX_REGION;
    return start + usable / HEAP_UNIT * HEAP_UNIT - HEAP_HEADER;
}

/* `taken` is a freed block to count as live. */
static size_t largest_gap(const script_run *run, const model_block *taken) {
    uintptr_t start = run->first_header;
    size_t largest = 0;
    for (const model_block *block = run->blocks.first; block != NULL; block = block->next) {
        if (block->live || block == taken) {
            const uintptr_t header = block->address - HEAP_HEADER;
            largest = header - start > largest ? header - start : largest;
            start = header + (size_t)span_taken(block->size);
        }
    }
    return script_heap_end_of_blocks(run) - start > largest ? script_heap_end_of_blocks(run) - start
                                                            : largest;
}

/* The block's own span, and the gap after it. */
static size_t room_in_place(const script_run *run, const model_block *block) {
    const model_block *right = block->next;
    while (right != NULL && !right->live) {
        right = right->next;
    }
    const uintptr_t end =
        right != NULL ? right->address - HEAP_HEADER : script_heap_end_of_blocks(run);
    return end - (block->address - HEAP_HEADER);
}

bool script_heap_has_broken_header(const script_run *run) {
    for (const model_block *block = run->blocks.first;
         block != NULL && run->damage_count > 0 && run_is_judged(run); block = block->next) {
        if (block->live &&
            run_damage_in(run, block->address - HEAP_HEADER, block->address) != NULL) {
            return true;
        }
    }
    return false;
}

/* Once a heap has retired memory, only it knows how much is left. */
static size_t largest_span_claimed(const heap_state *state) {
    size_t size = 0;
    return picket_heap_largest_request(state->heap, &size) ? size + HEAP_HEADER : 0;
}

static void judge_refusal(script_run *run, const script_request *request, uint64_t span) {
    const heap_state *const state = run->state;
    if (state->options.grow != NULL && !run->source_refused &&
        span + run->region.size + HEAP_UNIT <= PICKET_HEAP_MAX_REGION) {
        run_fail(run, SCRIPT_RULE_REFUSAL, 0, 0, "the heap grows before it refuses",
                 "%zu bytes were refused, though the callback refused nothing", request->size);
    }
    const size_t gap = run->wounded ? largest_span_claimed(state) : largest_gap(run, NULL);
    const size_t in_place =
        request->resized != NULL && !run->wounded ? room_in_place(run, request->resized) : 0;
    if (span <= gap || span <= in_place) {
        run_fail(run, SCRIPT_RULE_REFUSAL, 0, 0, "a request is served while a fit exists",
                 "%zu bytes were refused with room for %zu", request->size,
                 (gap > in_place ? gap : in_place) - HEAP_HEADER);
    }
}

/* The heap's own words lie at the ends of a free block, and would give its secret away. */
static void judge_leftovers(script_run *run, const script_request *request) {
    const uint8_t *const bytes = (const uint8_t *)request->result;
    const model_block *const old = request->resized;
    const model_block *const first = model_reaching(&run->blocks, request->result);
    /* A block in the wrong place breaks another rule. */
    if ((run->claims & PICKET_WIPES) == 0 || request->result % HEAP_UNIT != 0 ||
        !region_holds(&run->region, request->result, request->size) ||
        (first != NULL && first->live && first != old &&
         first->address < request->result + request->size)) {
        return;
    }
    const size_t from = old == NULL ? 0 : old->size;
    for (size_t i = from; i < request->size; i++) {
        if (i == from + EDGE_BYTES && request->size > from + 2 * EDGE_BYTES) {
            i = request->size - EDGE_BYTES;
        }
        const uint8_t byte = script_region_peek(&bytes[i]);
        if (byte != 0 && byte != REGION_DIRT) {
            run_fail(run, SCRIPT_RULE_WIPED, request->result, (ptrdiff_t)i,
                     "a new block holds zeros, or what the region held before the heap",
                     "byte %zu of %zu is 0x%llx", i, request->size, (script_llu)byte);
            return;
        }
    }
}

/* A call that met damage may have let go of the block just freed, unless it had room elsewhere. */
void script_heap_note_fault(script_run *run) {
    const heap_state *const state = run->state;
    if (run->in_step && run->reports == 0 && run->expected.kinds == 0 && !run->read_only &&
        (run->wounded || run->op.kind > SCRIPT_ALIGNED ||
         span_taken(state->wanted) > largest_gap(run, run->just_freed))) {
        run->just_freed = NULL;
    }
}

typedef struct other_room {
    uintptr_t left_behind; /* by a realloc, and so no room while it ran */
    size_t present;
    size_t longest;
} other_room;

static bool measure_other_room(const picket_heap_block *block, void *context) {
    other_room *const room = context;
    const bool is_freed = block->state == PICKET_BLOCK_FREE || block->state == PICKET_BLOCK_HELD;
    const bool counts = is_freed && (uintptr_t)block->address != room->left_behind;
    room->present = counts ? room->present + block->span : 0;
    room->longest = room->present > room->longest ? room->present : room->longest;
    return true;
}

/* The largest span that a request which has been served could have had elsewhere. */
static size_t largest_other_span(const heap_state *state, const script_request *request) {
    other_room room = {.left_behind = request->resized != NULL ? request->resized->address : 0};
    /* That is 0 on a damaged header, which a visit would report. */
    if (largest_span_claimed(state) != 0) {
        picket_heap_iterate(state->heap, measure_other_room, &room);
    }
    return room.longest;
}

/* A rebuilt heap still holds the latest block back, unless the header after that is broken. */
static void judge_reuse_after_damage(script_run *run, const script_request *request,
                                     uint64_t span) {
    const heap_state *const state = run->state;
    const model_block *const freed = run->just_freed;
    if (freed == NULL || request->result != freed->address || state->options.no_quarantine ||
        run->source_refused || span < span_taken(freed->size)) {
        return;
    }
    const uintptr_t next = freed->address + (size_t)span_taken(freed->size);
    if (run_damage_in(run, next - HEAP_HEADER, next) == NULL &&
        span <= largest_other_span(state, request)) {
        run_fail(run, SCRIPT_RULE_REUSE, request->result, 0,
                 "other memory is used before the block just freed",
                 "a request for %zu bytes got that block", request->size);
    }
}

void script_heap_judge_growth(script_run *run, size_t needed) {
    const heap_state *const state = run->state;
    if (!run_is_intact(run) || run->blocks.records > CHEAP_SEARCH) {
        return;
    }
    const model_block *const latest = model_at(&run->blocks, run->last_freed);
    uintptr_t tail = run->first_header;
    for (const model_block *block = run->blocks.first; block != NULL; block = block->next) {
        if (block->live || block == latest) {
            tail = block->address - HEAP_HEADER;
            tail +=
                block->live && block == run->expected.block ? 0 : (size_t)span_taken(block->size);
        }
    }
    const size_t room = (uintptr_t)run->region.base + run->region.size - HEAP_HEADER - tail;
    const uint64_t span = span_taken(state->wanted);
    if (span <= largest_gap(run, latest) || needed + room > span) {
        run_fail(run, SCRIPT_RULE_CONTRACT, 0, 0, "growth is asked for only what a request lacks",
                 "%zu bytes were asked for a request of %zu", needed, state->wanted);
    }
}

void script_heap_judge_request(script_run *run, const script_request *request) {
    const heap_state *const state = run->state;
    if (request->invalid || request->size > PICKET_HEAP_MAX_REGION ||
        request->alignment > PICKET_HEAP_MAX_REGION) {
        return;
    }
    const uint64_t padding = request->alignment > HEAP_UNIT ? request->alignment : 0;
    const uint64_t span = span_taken(request->size + padding);
    const model_block *const resized = request->resized;
    const bool can_search = run->blocks.records <= CHEAP_SEARCH || run->walker_passed;
    if (!run_is_intact(run)) {
        if (request->result == 0) {
            judge_refusal(run, request, span);
        } else if (run->wounded) {
            judge_reuse_after_damage(run, request, span);
        }
        return;
    }
    script_heap_judge_placement(run, request);
    if (resized != NULL && request->result != resized->address &&
        (span <= span_taken(resized->size) ||
         (state->options.no_quarantine && can_search && span <= room_in_place(run, resized)))) {
        run_fail(run, SCRIPT_RULE_IN_PLACE, resized->address, 0,
                 "realloc stays in place where there is room", "from %zu to %zu bytes, it %s",
                 resized->size, request->size, request->result != 0 ? "moved" : "failed");
    }
    if (!can_search) {
        return;
    }
    if (request->result == 0) {
        judge_refusal(run, request, span);
    } else if (run->just_freed != NULL && request->result == run->just_freed->address &&
               !state->options.no_quarantine && !run->source_refused &&
               span <= largest_gap(run, run->just_freed)) {
        run_fail(run, SCRIPT_RULE_REUSE, request->result, 0,
                 "other memory is used before the block just freed",
                 "a request for %zu bytes got that block", request->size);
    }
    /* Only a fuzz target's region is known to have held nothing but dirt. */
    if (run->op.kind != SCRIPT_CALLOC && run->target->max_region > 0) {
        judge_leftovers(run, request);
    }
}

void script_heap_judge_largest(script_run *run, bool any_fits, size_t largest) {
    const bool is_broken = script_heap_has_broken_header(run);
    if (run_is_intact(run) || is_broken) {
        const size_t gap = is_broken ? 0 : largest_gap(run, NULL);
        run_expect_equal(run, SCRIPT_RULE_STATISTICS, "whether any request fits", gap > 0,
                         any_fits);
        run_expect_equal(run, SCRIPT_RULE_STATISTICS, "the largest request, with its header", gap,
                         any_fits ? largest + HEAP_HEADER : largest);
    }
}

void script_heap_audit(script_run *run) {
    const heap_state *const state = run->state;
    const picket_heap_options *const options = &state->options;
    const picket_heap_stats stats = picket_heap_get_stats(state->heap);
    run->totals.peak_acquired_bytes = stats.high_water;
    run_statistic_is(run, "live_blocks", run->blocks.live_blocks, stats.live_blocks);
    run_statistic_is(run, "requested_bytes", run->blocks.live_bytes, stats.requested_bytes);
    run_statistic_is(run, "retired_bytes", 0, stats.retired_bytes);
    run_statistic_is(run, "used, held and free bytes",
                     script_heap_end_of_blocks(run) - run->first_header,
                     stats.used_bytes + stats.held_bytes + stats.free_bytes);
    run_statistic_is(run, "region_bytes",
                     script_heap_end_of_blocks(run) - run->first_header + stats.overhead_bytes,
                     stats.region_bytes);
    run_statistic_within(run, "region_bytes", run->region.size, stats.region_bytes);
    run_statistic_within(run, "high_water", stats.region_bytes, stats.high_water);
    if (!options->hide_from_sanitizers && run->walker_passed && script_region_has_sanitizer()) {
        script_heap_audit_poison(run);
    } else if (options->hide_from_sanitizers &&
               script_region_is_any_forbidden((const void *)run->first_header, HEAP_HEADER)) {
        run_fail(run, SCRIPT_RULE_POISON, 0, 0, "a hidden heap tells the sanitizer nothing",
                 "its first header is poisoned");
    }
    if (options->no_quarantine || options->quarantine_blocks > 0) {
        run_statistic_within(run, "held_blocks",
                             options->no_quarantine ? 0 : options->quarantine_blocks,
                             stats.held_blocks);
    }
    if (options->quarantine_bytes > 0) {
        run_statistic_within(run, "held_bytes",
                             options->quarantine_bytes + (size_t)span_taken(run->last_freed_size),
                             stats.held_bytes);
    }
}

/* What picket/heap.h promises of placement, statistics and iteration. The model works these out
 * from its live blocks alone: all that lies between them is free, however the heap has divided it.
 */
#include "script/heap_state.h"
#include "script/mix.h"

/* Past this many blocks, a search of the gaps waits for a step that is walked anyway. */
enum { CHEAP_SEARCH = 1024 };

enum { EDGE_BYTES = 32 };

static uintptr_t end_of_blocks(const script_run *run) {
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
            start = header + (size_t)heap_span(block->size);
        }
    }
    return end_of_blocks(run) - start > largest ? end_of_blocks(run) - start : largest;
}

/* The block's own span, and the gap after it. */
static size_t room_in_place(const script_run *run, const model_block *block) {
    const model_block *right = block->next;
    while (right != NULL && !right->live) {
        right = right->next;
    }
    const uintptr_t end = right != NULL ? right->address - HEAP_HEADER : end_of_blocks(run);
    return end - (block->address - HEAP_HEADER);
}

static void judge_refusal(script_run *run, const script_request *request, uint64_t span) {
    const heap_state *const state = run->state;
    if (state->options.grow != NULL && !run->source_refused &&
        span + run->region.size + HEAP_UNIT <= PICKET_HEAP_MAX_REGION) {
        run_fail(run, SCRIPT_RULE_REFUSAL, 0, 0, "the heap grows before it refuses",
                 "%zu bytes were refused, though the callback refused nothing", request->size);
    }
    const size_t gap = largest_gap(run, NULL);
    const size_t in_place = request->resized != NULL ? room_in_place(run, request->resized) : 0;
    if (span <= gap || span <= in_place) {
        run_fail(run, SCRIPT_RULE_REFUSAL, 0, 0, "a request is served while a fit exists",
                 "%zu bytes were refused with room for %zu", request->size,
                 (gap > in_place ? gap : in_place) - HEAP_HEADER);
    }
}

/* The heap's own words lie at the ends of a free block, and would give its secret away. */
static void judge_leftovers(script_run *run, const script_request *request) {
    const uint8_t *const bytes = (const uint8_t *)request->result;
    const model_block *const first = model_reaching(&run->blocks, request->result);
    /* A block in the wrong place breaks another rule. */
    if ((run->claims & PICKET_WIPES) == 0 || request->result % HEAP_UNIT != 0 ||
        !region_holds(&run->region, request->result, request->size) ||
        (first != NULL && first->live && first->address < request->result + request->size)) {
        return;
    }
    for (size_t i = 0; i < request->size; i++) {
        if (i == EDGE_BYTES && request->size > 2 * EDGE_BYTES) {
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

void script_heap_judge_request(script_run *run, const script_request *request) {
    const heap_state *const state = run->state;
    if (request->invalid || request->size > PICKET_HEAP_MAX_REGION ||
        request->alignment > PICKET_HEAP_MAX_REGION) {
        return;
    }
    const uint64_t padding = request->alignment > HEAP_UNIT ? request->alignment : 0;
    const uint64_t span = heap_span(request->size + padding);
    const model_block *const resized = request->resized;
    const bool can_search = run->blocks.records <= CHEAP_SEARCH || run->walker_passed;

    if (resized != NULL && request->result != resized->address &&
        (span <= heap_span(resized->size) ||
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
    if (resized == NULL && run->op.kind != SCRIPT_CALLOC && run->target->max_region > 0) {
        judge_leftovers(run, request);
    }
}

void script_heap_judge_largest(script_run *run, bool any_fits, size_t largest) {
    run_expect_equal(run, SCRIPT_RULE_STATISTICS, "the largest request, with its header",
                     largest_gap(run, NULL), any_fits ? largest + HEAP_HEADER : 0);
}

static void require_forbidden(script_run *run, const model_block *block, ptrdiff_t offset) {
    if (!script_region_is_any_forbidden((const uint8_t *)block->address + offset, 1)) {
        run_fail(run, SCRIPT_RULE_POISON, block->address, offset,
                 "AddressSanitizer forbids all but live payloads", "it allows this byte");
    }
}

static void audit_poison(script_run *run) {
    for (const model_block *block = run->blocks.first; block != NULL; block = block->next) {
        require_forbidden(run, block, -1);
        if (!block->live) {
            require_forbidden(run, block, 0);
            require_forbidden(run, block, (ptrdiff_t)block->size - 1);
            continue;
        }
        require_forbidden(run, block, (ptrdiff_t)block->size);
        if (script_region_is_any_forbidden((const void *)block->address, block->size)) {
            run_fail(run, SCRIPT_RULE_POISON, block->address, 0,
                     "AddressSanitizer allows a live payload", "it forbids some of it");
        }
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
    run_statistic_is(run, "used, held and free bytes", end_of_blocks(run) - run->first_header,
                     stats.used_bytes + stats.held_bytes + stats.free_bytes);
    run_statistic_is(run, "region_bytes",
                     end_of_blocks(run) - run->first_header + stats.overhead_bytes,
                     stats.region_bytes);
    run_statistic_within(run, "region_bytes", run->region.size, stats.region_bytes);
    run_statistic_within(run, "high_water", stats.region_bytes, stats.high_water);
    if (!options->hide_from_sanitizers && run->walker_passed && script_region_has_sanitizer()) {
        audit_poison(run);
    }
    if (options->no_quarantine || options->quarantine_blocks > 0) {
        run_statistic_within(run, "held_blocks",
                             options->no_quarantine ? 0 : options->quarantine_blocks,
                             stats.held_blocks);
    }
    if (options->quarantine_bytes > 0) {
        run_statistic_within(run, "held_bytes",
                             options->quarantine_bytes + (size_t)heap_span(run->last_freed_size),
                             stats.held_bytes);
    }
}

typedef struct visit {
    script_run *run;
    size_t limit;
    size_t count;
    uintptr_t next_header;
    const model_block *next_live;
    size_t blocks[PICKET_BLOCK_RETIRED + 1];
    size_t bytes[PICKET_BLOCK_RETIRED + 1];
    uint64_t one_way_links; /* each `next` of a free block is added, and each `prev` taken off */
} visit;

static const model_block *live_from(const model_block *block) {
    while (block != NULL && !block->live) {
        block = block->next;
    }
    return block;
}

static const char *flaw_in(const visit *progress, const picket_heap_block *block) {
    const model_block *const live = progress->next_live;
    const bool is_live = live != NULL && live->address == (uintptr_t)block->address;
    if ((uintptr_t)block->address != progress->next_header + HEAP_HEADER) {
        return "it does not follow the block before";
    }
    if (is_live != (block->state == PICKET_BLOCK_LIVE)) {
        return is_live ? "a live block is given as freed" : "a freed block is given as live";
    }
    if ((is_live && block->size != live->size) || block->span != heap_span(block->size)) {
        return "its size is wrong";
    }
    const void *const links[] = {block->next, block->prev};
    for (size_t i = 0; i < 2; i++) {
        const uintptr_t link = (uintptr_t)links[i];
        if (link != 0 && (is_live || link < progress->run->first_header || link % HEAP_UNIT != 0 ||
                          !region_holds(&progress->run->region, link, 1))) {
            return "it has a stray link";
        }
    }
    return NULL;
}

static uint64_t link_digest(const void *from, const void *to) {
    return from != NULL && to != NULL ? script_mix(script_mix((uintptr_t)from) + (uintptr_t)to) : 0;
}

static bool visit_block(const picket_heap_block *block, void *context) {
    visit *const progress = context;
    if (run_is_intact(progress->run)) {
        const char *const flaw = flaw_in(progress, block);
        if (flaw != NULL) {
            run_fail(progress->run, SCRIPT_RULE_ITERATION, (uintptr_t)block->address, 0,
                     "iteration gives each block, in address order", "at block %zu, %s",
                     progress->count + 1, flaw);
            return false;
        }
        if (block->state == PICKET_BLOCK_LIVE) {
            progress->next_live = live_from(progress->next_live->next);
        }
        if (block->state == PICKET_BLOCK_FREE) {
            progress->one_way_links +=
                link_digest(block->address, block->next) - link_digest(block->prev, block->address);
        }
        progress->next_header += block->span;
        progress->blocks[block->state]++;
        progress->bytes[block->state] += block->span;
    }
    return ++progress->count != progress->limit;
}

void script_heap_iterate(script_run *run, size_t limit) {
    const heap_state *const state = run->state;
    visit progress = {run, limit, 0, run->first_header, live_from(run->blocks.first), {0}, {0}, 0};
    picket_heap_iterate(state->heap, visit_block, &progress);
    if (limit > 0 && progress.count >= limit) {
        run_expect_equal(run, SCRIPT_RULE_ITERATION, "blocks visited", limit, progress.count);
    } else if (run_is_intact(run) && !run->over) {
        const picket_heap_stats stats = picket_heap_get_stats(state->heap);
        run_expect_equal(run, SCRIPT_RULE_ITERATION, "bytes visited",
                         end_of_blocks(run) - run->first_header,
                         progress.next_header - run->first_header);
        run_expect_equal(run, SCRIPT_RULE_ITERATION, "free lists with a link that is not mutual", 0,
                         progress.one_way_links != 0);
        run_statistic_is(run, "live_blocks", progress.blocks[PICKET_BLOCK_LIVE], stats.live_blocks);
        run_statistic_is(run, "used_bytes", progress.bytes[PICKET_BLOCK_LIVE], stats.used_bytes);
        run_statistic_is(run, "held_blocks", progress.blocks[PICKET_BLOCK_HELD], stats.held_blocks);
        run_statistic_is(run, "held_bytes", progress.bytes[PICKET_BLOCK_HELD], stats.held_bytes);
        run_statistic_is(run, "free_blocks", progress.blocks[PICKET_BLOCK_FREE], stats.free_blocks);
        run_statistic_is(run, "free_bytes", progress.bytes[PICKET_BLOCK_FREE], stats.free_bytes);
    }
}

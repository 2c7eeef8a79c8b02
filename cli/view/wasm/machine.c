/* Runs operations, and samples the heap after each. */
#include "machine.h"

enum { RESERVE = 1 << 30 };

/* page/engine.js has the same values and fields. */
typedef enum step_mark { MARK_FAULT = 1, MARK_REFUSED = 2, MARK_SKIPPED = 4 } step_mark;

typedef struct step_sample {
    uint32_t requested;
    uint32_t used;
    uint32_t held;
    uint32_t touched; /* the high-water mark, without the control block */
    uint32_t marks;
} step_sample;

script_run *view_run;
picket_fault view_damage;
static bool has_written;

region_offset view_offset_of(const void *address) {
    size_t size;
    const uintptr_t offset = (uintptr_t)address - (uintptr_t)script_run_region(view_run, &size);
    return offset <= size ? (region_offset)offset : NOWHERE;
}

picket_heap *view_readable_heap(void) {
    return view_damage.rule == PICKET_RULE_CONTROL ? NULL : script_heap_of(view_run);
}

static script_run_options options_for(size_t walk_from) {
    const bool is_fuzz_target = script_targets[view_header.target].max_region > 0;
    return (script_run_options){.memory = &view_memory,
                                .subject = &script_heap_subject,
                                .reserve = RESERVE,
                                .walk_from = is_fuzz_target ? 0 : walk_from,
                                .walk_stride = is_fuzz_target || walk_from > 0};
}

/* Walks are spaced up to step `walk_from`, or throughout for 0. False if memory runs out. */
EXPORTED bool view_start(size_t walk_from) {
    const script_run_options options = options_for(walk_from);
    view_run = script_run_start(&view_header, &options);
    return view_run != NULL;
}

static bool is_write(const script_op *op) {
    return op->kind >= SCRIPT_OVERFLOW;
}

static void find_damage(void) {
    if (picket_heap_check(script_heap_of(view_run), &view_damage) == PICKET_OK) {
        view_damage = (picket_fault){0};
    }
}

/* Brings view_damage up to date, which steps do only as far as reading the heap needs. */
EXPORTED void view_find_damage(void) {
    if (has_written && script_heap_of(view_run) != NULL) {
        find_damage();
    }
}

static step_sample sample_after(const script_op *op) {
    const script_outcome *const outcome = script_run_outcome(view_run);
    /* The walker repeats itself for as long as the damage stands, which is no news. */
    const bool is_news =
        outcome->fault.call != PICKET_CALL_CHECK || is_write(op) || op->kind == SCRIPT_CHECK;
    step_sample sample = {.marks = (outcome->fault.kind != PICKET_OK && is_news ? MARK_FAULT : 0U) |
                                   (outcome->refused ? MARK_REFUSED : 0U) |
                                   (outcome->skipped != NULL ? MARK_SKIPPED : 0U)};
    const picket_heap *const heap = view_readable_heap();
    if (heap != NULL) {
        const picket_heap_stats stats = picket_heap_get_stats(heap);
        sample.requested = (uint32_t)stats.requested_bytes;
        sample.used = (uint32_t)stats.used_bytes;
        sample.held = (uint32_t)stats.held_bytes;
        sample.touched = (uint32_t)(stats.high_water - stats.overhead_bytes);
    }
    return sample;
}

/* Also right after a trap, when it counts the step that trapped. */
EXPORTED size_t view_step(void) {
    return script_run_totals(view_run).steps;
}

/* Returns false if the run cannot go on. */
EXPORTED bool view_advance(const script_op *ops, size_t count, step_sample *samples) {
    if (script_heap_of(view_run) == NULL ||
        script_run_verdict(view_run)->rule != SCRIPT_RULE_NONE) {
        return false;
    }
    bool goes_on = true;
    for (size_t i = 0; i < count && goes_on; i++) {
        if (is_write(&ops[i])) {
            has_written = true;
            view_remember_blocks();
        }
        goes_on = script_run_step(view_run, &ops[i]);
        if (is_write(&ops[i]) || view_damage.rule == PICKET_RULE_CONTROL) {
            find_damage();
        }
        samples[i] = sample_after(&ops[i]);
    }
    return goes_on;
}

/* Frees what is live, and checks that the memory came back. The heap is gone afterwards. */
EXPORTED void view_finish(void) {
    script_run_walk(view_run);
    script_run_finish(view_run);
}

/* The first step that breaks a rule, or 0. Use an instance of its own. */
EXPORTED size_t view_first_bad_step(script_op *ops, size_t count) {
    const script_run_options options = options_for(0);
    const script_run *const run =
        script_replay(&(script){view_header, ops, count, count}, &options);
    return run != NULL && script_run_verdict(run)->rule != SCRIPT_RULE_NONE
               ? script_run_verdict(run)->step
               : 0;
}

/* The share of freed memory that the largest request cannot use, or -1 if that is unknown. */
EXPORTED double view_fragmentation(void) {
    const picket_heap *const heap = view_readable_heap();
    if (heap == NULL) {
        return -1;
    }
    const picket_heap_stats stats = picket_heap_get_stats(heap);
    const size_t freed = stats.free_bytes + stats.held_bytes;
    size_t largest;
    if (!picket_heap_largest_request(heap, &largest)) {
        return freed == 0 ? 0 : -1;
    }
    const size_t span = (largest / PICKET_HEAP_ALIGNMENT + 1) * PICKET_HEAP_ALIGNMENT;
    return span < freed ? 1 - (double)span / (double)freed : 0;
}

EXPORTED size_t view_region_size(void) {
    size_t size;
    script_run_region(view_run, &size);
    return size;
}

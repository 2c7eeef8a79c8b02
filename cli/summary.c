#include "summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "script/malloc_subject.h"
#include "terminal.h"

enum { HEADER_BYTES = 8 };

picket_heap *region_heap_of(const script_run *run) {
    const script_target target = script_run_header(run)->target;
    const bool is_heap = target != SCRIPT_TARGET_CUSTOM && !script_targets[target].is_malloc;
    return is_heap ? script_heap_of(run) : NULL;
}

static bool list_block(script_id id, size_t size, void *context) {
    run_summary *summary = context;
    summary->live[summary->listed].id = id;
    summary->live[summary->listed].size = size;
    return ++summary->listed < SUMMARY_BLOCKS;
}

run_summary summary_take(const script_run *run) {
    run_summary summary = {.target = script_run_header(run)->target,
                           .totals = script_run_totals(run)};
    script_run_each_live(run, list_block, &summary);
    const script_outcome *last = script_run_outcome(run);
    if (!summary.totals.created || last->unjudged || last->undo_pending) {
        return summary; /* a damaged heap is not asked */
    }
    const picket_heap *heap = region_heap_of(run);
    size_t largest;
    if (heap && picket_heap_largest_request(heap, &largest)) {
        const picket_heap_stats stats = picket_heap_get_stats(heap);
        summary.whole = stats.free_bytes + stats.held_bytes;
        summary.unfragmented = largest + HEADER_BYTES;
    } else if (script_targets[summary.target].is_malloc) {
        summary.whole = script_malloc_statistics(run).used_bytes;
        summary.unfragmented = summary.totals.live_bytes;
    }
    return summary;
}

static double percent(size_t part, size_t whole) {
    return part < whole ? 100.0 * (double)part / (double)whole : 100;
}

static void print_count(size_t count, const char *what) {
    if (count > 0) {
        printf(", %zu %s", count, what);
    }
}

static void print_use(const char *label, size_t bytes, size_t blocks) {
    printf("  %-14s %zu byte%s, %zu block%s\n", label, bytes, bytes == 1 ? "" : "s", blocks,
           blocks == 1 ? "" : "s");
}

static void print_efficiency(const run_summary *summary) {
    const script_totals *totals = &summary->totals;
    if (totals->peak_acquired_bytes > 0 && summary->target != SCRIPT_TARGET_CUSTOM) {
        printf("  utilisation    %.1f%% of the %zu bytes that the heap ever used\n",
               percent(totals->peak_bytes, totals->peak_acquired_bytes),
               totals->peak_acquired_bytes);
    }
    if (summary->whole > 0) {
        printf("  fragmentation  %.1f%% of the %zu %s\n",
               100 - percent(summary->unfragmented, summary->whole), summary->whole,
               script_targets[summary->target].is_malloc
                   ? "bytes now in use hold no live data"
                   : "bytes now free lie outside the largest piece");
    }
}

void summary_print(const run_summary *summary) {
    const script_totals *totals = &summary->totals;
    progress_clear();
    if (!totals->created) {
        puts("no operation ran");
        return;
    }
    printf("%sno fault%s on %s\n", style_code(stdout, STYLE_GOOD), style_code(stdout, STYLE_PLAIN),
           script_targets[summary->target].name);
    printf("  operations     %zu", totals->steps);
    print_count(totals->refusals, "refused");
    print_count(totals->caught, "caught as misuse");
    print_count(totals->steps - totals->checked, "left out");
    putchar('\n');
    print_use("peak use", totals->peak_bytes, totals->peak_blocks);
    print_efficiency(summary);
    print_use("still live", totals->live_bytes, totals->live_blocks);
    for (size_t i = 0; i < summary->listed; i++) {
        printf("    block %-6" PRIu32 " %zu bytes\n", summary->live[i].id, summary->live[i].size);
    }
    if (summary->listed < totals->live_blocks) {
        printf("    and %zu more\n", totals->live_blocks - summary->listed);
    }
}

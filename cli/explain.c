#include "explain.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "input.h"
#include "script/codec.h"
#include "summary.h"
#include "terminal.h"

enum { HISTORY_LENGTH = 12, LEFT_OUT_LISTED = 8, ROW_BYTES = 16 };

static void print_step(const script *list, size_t step) {
    char text[SCRIPT_OP_MAX];
    script_op_to_text(&list->ops[step - 1], text);
    fputs(text, stdout);
}

static void print_headline(const char *what, const script *list, size_t step) {
    printf("%s%s%s ", style_code(stdout, STYLE_BAD), what, style_code(stdout, STYLE_PLAIN));
    if (step == 0) {
        puts("while the allocator was being created");
    } else if (step > list->count) {
        puts("after the last step, while the live blocks were being freed");
    } else {
        printf("at step %zu of %zu: ", step, list->count);
        print_step(list, step);
    }
}

static void print_heading(const char *heading) {
    printf("\n%s%s%s\n", style_code(stdout, STYLE_HEADING), heading,
           style_code(stdout, STYLE_PLAIN));
}

/* An id can be used again, so the history starts at its latest allocation. */
static void print_history(const script *list, size_t last_step, script_id block) {
    size_t steps[HISTORY_LENGTH];
    size_t kept = 0;
    size_t left_out = 0;
    for (size_t step = last_step < list->count ? last_step : list->count; step > 0; step--) {
        const script_op *op = &list->ops[step - 1];
        if (op->id != block || script_kinds[op->kind].takes == SCRIPT_TAKES_NOTHING) {
            continue;
        }
        left_out += kept == HISTORY_LENGTH;
        steps[kept < HISTORY_LENGTH ? kept++ : kept - 1] = step;
        if (op_makes_block(op) && step != last_step) {
            break;
        }
    }
    if (block > SCRIPT_ID_MAX || kept == 0) {
        return;
    }
    char *heading = format_text("History of block %u:", block);
    print_heading(heading);
    free(heading);
    while (kept > 0) {
        printf("  step %-8zu ", steps[--kept]);
        print_step(list, steps[kept]);
        if (left_out > 0) {
            printf("  ... and %zu more, then\n", left_out);
            left_out = 0;
        }
    }
}

static void print_bytes(const script_run *run, const void *block, ptrdiff_t offset) {
    const uintptr_t base = (uintptr_t)block;
    uint8_t byte;
    if (!block || !script_run_peek(run, (const void *)(base + (uintptr_t)offset), &byte)) {
        return;
    }
    char *heading = format_text("Bytes around offset %td:", offset);
    print_heading(heading);
    free(heading);
    const ptrdiff_t middle = offset - (ptrdiff_t)((size_t)offset % ROW_BYTES);
    for (ptrdiff_t row = middle - ROW_BYTES; row <= middle + ROW_BYTES; row += ROW_BYTES) {
        printf("  %+7td ", row);
        for (ptrdiff_t at = row; at < row + ROW_BYTES; at++) {
            if (at == offset) {
                printf("%s[", style_code(stdout, STYLE_BAD));
            } else if (at != offset + 1 || at == row) {
                putchar(' ');
            }
            if (script_run_peek(run, (const void *)(base + (uintptr_t)at), &byte)) {
                printf("%02x", byte);
            } else {
                fputs("--", stdout);
            }
            if (at == offset) {
                printf("]%s", style_code(stdout, STYLE_PLAIN));
            }
        }
        putchar('\n');
    }
}

static void explain_misuse(const script *list, script_run *run) {
    const script_outcome *outcome = script_run_outcome(run);
    const size_t step = script_run_totals(run).steps;
    char text[PICKET_FAULT_TEXT_MAX];
    picket_fault_format(&outcome->fault, text, sizeof text);
    print_headline(picket_status_name(outcome->fault.kind), list, step);
    printf("  %s\n  The script misuses the heap, and the allocator is right to stop it.\n", text);
    const bool named = outcome->fault_block != SCRIPT_ID_NULL || step == 0;
    print_history(list, step, named ? outcome->fault_block : list->ops[step - 1].id);
    if (outcome->fault.rule != PICKET_RULE_NONE) {
        print_bytes(run, outcome->fault.block, outcome->fault.offset);
    }
}

static void explain_broken_rule(const script *list, script_run *run) {
    const script_verdict *verdict = script_run_verdict(run);
    char *what = format_text("rule '%s' broken", script_rule_name(verdict->rule));
    print_headline(what, list, verdict->step);
    free(what);
    printf("  expected: %s\n  seen:     %s\n", verdict->expected, verdict->seen);
    print_history(list, verdict->step, verdict->block);
    print_bytes(run, verdict->address, verdict->offset);
}

static void explain_limits(const script *list, const script_totals *totals, bool unjudged) {
    if (totals->created && totals->steps < list->count) {
        printf("\nThe run ends at step %zu of %zu: this allocator is not followed past a fault.\n",
               totals->steps, list->count);
    } else if (unjudged) {
        puts("\nThe script does damage that the heap does not promise to catch. From there on, only"
             "\nmemory safety was required.");
    }
}

void finish_and_explain(script_run *run, const script *list, const script_run_options *options) {
    const run_summary summary = trial_stopped(run, options) ? (run_summary){0} : summary_take(run);
    const bool unjudged = script_run_outcome(run)->unjudged;
    const bool passed = trial_finish(run, list, options);
    const script_rule rule = script_run_verdict(run)->rule;
    progress_clear();
    if (passed) {
        summary_print(&summary);
        explain_limits(list, &summary.totals, unjudged);
    } else if (rule == SCRIPT_RULE_NONE) {
        explain_misuse(list, run);
    } else if (rule != SCRIPT_RULE_NO_MEMORY) {
        explain_broken_rule(list, run);
    }
}

static bool is_foreign(const script *list, size_t index) {
    return !(script_targets[list->header.target].kinds >> list->ops[index].kind & 1);
}

static script_run *list_left_out(const script *list, const script_run_options *options,
                                 void *context) {
    const size_t count = *(const size_t *)context;
    size_t listed = 0;
    script_run *run = script_run_start(&list->header, options);
    print_heading("Left out, and so not judged:");
    for (size_t i = 0; run && i < list->count && listed < count && listed < LEFT_OUT_LISTED; i++) {
        options->before_step(i + 1, options->context);
        if (!script_run_step(run, &list->ops[i])) {
            break;
        }
        const char *cause = script_run_outcome(run)->skipped;
        if (cause && !is_foreign(list, i)) {
            printf("  step %-8zu ", i + 1);
            print_step(list, i + 1);
            printf("    %s\n", cause);
            listed++;
        }
    }
    if (listed < count) {
        printf("  and %zu more\n", count - listed);
    }
    return run;
}

void explain_left_out(const script *list, const trial_result *result, trial_plan plan) {
    if (result->left_out == 0 || is_fuzz_target(&list->header)) {
        return;
    }
    size_t count = result->left_out;
    for (size_t i = 0; i < list->count && count > 0; i++) {
        count -= is_foreign(list, i);
    }
    if (count > 0) {
        plan.body = list_left_out;
        plan.context = &count;
        trial_run(list, &plan);
    }
}

void fail_unless_tried(const script *list, const trial_result *result) {
    struct rlimit space;
    if (result->ending == TRIAL_NO_MEMORY) {
        const bool capped = getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY;
        fail("out of memory for the script's region or its model%s",
             capped ? ": raise ulimit -v, since a script reserves gigabytes of address space" : "");
    }
    if (result->ending != TRIAL_NOT_RUN) {
        return;
    }
    const uint64_t lists = list->header.settings[SCRIPT_SET_LISTS];
    const uint64_t region = list->header.settings[SCRIPT_SET_REGION];
    const bool is_heap = list->header.target == SCRIPT_TARGET_HEAP;
    if (is_heap && lists > PICKET_HEAP_MAX_LISTS) {
        fail("a heap has at most %d lists, not %" PRIu64, PICKET_HEAP_MAX_LISTS, lists);
    }
    if (is_heap && region > 0 && region < PICKET_HEAP_MIN_REGION) {
        fail("a region of %" PRIu64 " bytes is too small for a heap: give %d or more", region,
             PICKET_HEAP_MIN_REGION);
    }
    fail("the allocator refuses the script's region or settings, so nothing ran");
}

int explain_ending(const script *list, const trial_result *result) {
    fail_unless_tried(list, result);
    if (result->ending == TRIAL_CRASH || result->ending == TRIAL_HANG) {
        char *what = trial_describe(result);
        print_headline(what, list, result->step);
        free(what);
        if (result->step >= 1 && result->step <= list->count) {
            print_history(list, result->step, list->ops[result->step - 1].id);
        }
    }
    return result->ending == TRIAL_PASSED ? EXIT_CLEAN : EXIT_FAULT;
}

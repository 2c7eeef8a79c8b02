#include "c_test.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "explain.h"
#include "input.h"
#include "process.h"
#include "reduce.h"
#include "script/codec.h"
#include "script/heap_subject.h"
#include "script/region.h"
#include "templates.h"

/* What the trial's child saw. Step 0 is creation, and the one after the last frees what is live. */
typedef struct trial_notes {
    script_header header; /* with the defaults filled in */
    bool created;
    size_t steps; /* that came back */
    script_verdict verdict;
    script_outcome outcomes[C_TEST_MAX_STEPS + 2];
    step_reliance reliance[C_TEST_MAX_STEPS + 2];
} trial_notes;

static void take_note(trial_notes *notes, const script_run *run) {
    notes->outcomes[notes->steps++] = *script_run_outcome(run);
    notes->verdict = *script_run_verdict(run);
}

static script_run *run_and_take_notes(const script *list, const script_run_options *given,
                                      void *context) {
    trial_notes *notes = context;
    script_run_options options = *given;
    options.walk_stride = 1;
    script_run *run = script_run_start(&list->header, &options);
    if (!run) {
        return NULL;
    }
    size_t size;
    const uintptr_t region = (uintptr_t)script_run_region(run, &size);
    notes->header = *script_run_header(run);
    notes->header.settings[SCRIPT_SET_REGION] = size;
    notes->header.settings[SCRIPT_SET_SKEW] = region % 64;
    notes->created = script_run_totals(run).created;
    take_note(notes, run);
    bool goes_on = notes->created && !trial_stopped(run, &options);
    process_history history = {0};
    for (size_t i = 0; i < list->count && goes_on; i++) {
        static const script_op not_for_malloc = {.kind = SCRIPT_EXTEND};
        const script_op *op = &list->ops[i];
        if (script_targets[list->header.target].is_malloc) {
            notes->reliance[i + 1] = rely_on_step(&history, run, op);
            op = notes->reliance[i + 1] == STEP_LEFT_OUT ? &not_for_malloc : op;
        }
        options.before_step(i + 1, options.context);
        goes_on = script_run_step(run, op) && !trial_stopped(run, &options);
        take_note(notes, run);
    }
    notes->reliance[list->count + 1] = history.unsure ? STEP_UNSURE : STEP_EXACT;
    if (goes_on) {
        trial_finish(run, list, &options);
        take_note(notes, run);
    }
    return run;
}

/* Numbers the threads from 0 without gaps, and returns how many there are. */
static uint32_t renumber_threads(script *list) {
    id_map numbers = {0};
    uint32_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        uint32_t *thread = &list->ops[i].thread;
        if (!id_map_get(&numbers, *thread, thread)) {
            if (!id_map_put(&numbers, *thread, count, &script_hosted_memory)) {
                fail("out of memory");
            }
            *thread = count++;
        }
    }
    id_map_release(&numbers, &script_hosted_memory);
    return count > 0 ? count : 1;
}

static void write_title(FILE *out, const script_header *header, const trial_result *result) {
    char *ending = trial_describe(result);
    fprintf(out,
            "/* A regression test, written by picket. It exits 0 if the allocator does right by\n"
            " * the steps at the end. At the time of writing they ended in: %s.\n *\n"
            " *   cc test.c %s && ./a.out\n */\n#define _DEFAULT_SOURCE 1\n\n",
            ending,
            header->target == SCRIPT_TARGET_CUSTOM     ? "YOUR-ADAPTER.c -lpicket"
            : script_targets[header->target].is_malloc ? "-pthread -lpicket-malloc"
                                                       : "-lpicket");
    free(ending);
}

static void define(FILE *out, const char *name, uint64_t value) {
    fprintf(out, value > INT32_MAX ? "#define %s 0x%" PRIx64 "\n" : "#define %s %" PRIu64 "\n",
            name, value);
}

static void write_prelude(FILE *out, const script_header *header, uint32_t threads) {
    const script_target_info *target = &script_targets[header->target];
    const bool is_custom = header->target == SCRIPT_TARGET_CUSTOM;
    const picket_heap_options heap = script_heap_options(header);
    define(out, "FREED_IS_NULL", target->mode != SCRIPT_MODE_MISUSE);
    define(out, "EXACT_SIZES", !is_custom);
    define(out, "REGION", header->settings[SCRIPT_SET_REGION]);
    define(out, "SPARE", header->settings[SCRIPT_SET_SPARE]);
    define(out, "SKEW", header->settings[SCRIPT_SET_SKEW]);
    define(out, "DIRT", REGION_DIRT);
    define(out, "SECRET", is_custom ? header->settings[SCRIPT_SET_SECRET] : heap.secret);
    if (target->is_malloc) {
        define(out, "THREADS", threads);
    } else if (!is_custom) {
        define(out, "GROW", header->settings[SCRIPT_SET_GROW]);
        define(out, "LOCKS", header->settings[SCRIPT_SET_LOCKS]);
        define(out, "WIPES", !heap.no_wipe);
        fprintf(out,
                "#define HEAP_OPTIONS .lists = %u, .address_order = %d, .no_wipe = !WIPES, \\\n"
                "    .no_quarantine = %d, .quarantine_blocks = %u, .quarantine_bytes = %u\n",
                heap.lists, heap.address_order, heap.no_quarantine, heap.quarantine_blocks,
                heap.quarantine_bytes);
    }
    const unsigned char *engine = is_custom ? on_custom : target->is_malloc ? on_malloc : on_heap;
    fprintf(out, "\n%s\n%s\n", (const char *)checks, (const char *)engine);
}

static void write_status(FILE *out, picket_status kind) {
    static const char *const names[] = {
        "OK",          "OVERFLOW",        "UNDERFLOW",
        "DOUBLE_FREE", "INVALID_POINTER", "WRITE_AFTER_FREE",
        "WRONG_SIZE",  "CORRUPT",         "BAD_ARGUMENT",
    };
    fprintf(out, "PICKET_%s", names[(size_t)kind < COUNT_OF(names) ? kind : PICKET_CORRUPT]);
}

/* Opens the macro that says what the step must do. `op` is NULL for the first and the last. */
static void write_expectation(FILE *out, const trial_notes *notes, size_t step,
                              const script_op *op) {
    const script_outcome *outcome = &notes->outcomes[step];
    const script_rule broken = step + 1 == notes->steps ? notes->verdict.rule : SCRIPT_RULE_NONE;
    const bool any_fault = outcome->fault.kind != PICKET_OK;
    const bool unprovoked = broken == SCRIPT_RULE_WALKER || broken == SCRIPT_RULE_FALSE_ALARM;
    if (op && op->kind >= SCRIPT_OVERFLOW &&
        (outcome->undo_pending || op->kind == SCRIPT_SCRIBBLE ||
         script_targets[notes->header.target].mode == SCRIPT_MODE_DAMAGE)) {
        fputs("    WILD(", out);
    } else if (notes->reliance[step] == STEP_STRAY) {
        fputs("    STRAY(", out);
        write_c_pointer(out, op);
        fputs(", ", out);
    } else if (step >= notes->steps || notes->reliance[step] == STEP_UNSURE || outcome->unjudged ||
               outcome->undo_pending || broken == SCRIPT_RULE_MISSED ||
               broken == SCRIPT_RULE_DIAGNOSIS || broken == SCRIPT_RULE_DAMAGE_REUSED ||
               (any_fault && !op && !unprovoked)) {
        fputs("    SURVIVES(", out);
    } else if (any_fault && !unprovoked) {
        fputs("    FAULT(", out);
        write_status(out, outcome->fault.kind);
        fputs(", ", out);
    } else {
        fputs("    CLEAN(", out);
    }
}

/* The checks in checks.h hold at every step. These hold only where the model said so. */
static void write_finding(FILE *out, const trial_notes *notes, const script_op *op) {
    const script_verdict *verdict = &notes->verdict;
    const char *condition = NULL;
    if (notes->reliance[verdict->step] != STEP_EXACT) {
        return;
    }
    if (verdict->rule == SCRIPT_RULE_REFUSAL) {
        condition = verdict->step == 0 ? "self != NULL" : "now.result != NULL";
    } else if (verdict->rule == SCRIPT_RULE_IN_PLACE) {
        condition = "now.result == now.argument";
    } else if (verdict->rule == SCRIPT_RULE_REUSE) {
        condition = "now.result != just_freed";
    } else if (verdict->rule == SCRIPT_RULE_LEAK && notes->header.target == SCRIPT_TARGET_CUSTOM) {
        condition = "serves_a_third()";
    } else if (verdict->rule == SCRIPT_RULE_MISSED && verdict->fault.kind != PICKET_OK) {
        condition = "before.by_walker.kind != PICKET_OK";
    } else if (verdict->rule == SCRIPT_RULE_MISSED &&
               (!op || (op->kind >= SCRIPT_REALLOC && op->kind <= SCRIPT_SIZE))) {
        condition = "now.by_call.kind != PICKET_OK";
    } else if (verdict->rule == SCRIPT_RULE_MISSED || verdict->rule == SCRIPT_RULE_DIAGNOSIS ||
               verdict->rule == SCRIPT_RULE_DAMAGE_REUSED) {
        condition = "first_fault().kind != PICKET_OK";
    }
    if (condition) {
        fprintf(out, "    CHECK(%s);\n", condition);
    }
    if (verdict->rule == SCRIPT_RULE_DIAGNOSIS) {
        fputs("    CHECK(!reported(", out);
        write_status(out, verdict->fault.kind);
        fprintf(out, ", %td, ", verdict->fault.offset);
        write_c_size(out,
                     verdict->fault.size == PICKET_SIZE_UNKNOWN ? UINT64_MAX : verdict->fault.size);
        fputs("));\n", out);
    }
}

/* Returns whether the step cannot be carried out, after writing what stands in its place. */
static bool leave_out(FILE *out, const trial_notes *notes, size_t step, const script_op *op) {
    const script_outcome *outcome = &notes->outcomes[step];
    const char *cause = outcome->skipped;
    const bool is_finding = step == notes->verdict.step;
    /* The real system might grant what the trial's refused, and the test would then fill it. */
    if (script_targets[notes->header.target].is_malloc && outcome->refused && !is_finding &&
        op->size <= PTRDIFF_MAX) {
        cause = "a program cannot make the system refuse memory";
        if (op_makes_block(op) && op->id <= SCRIPT_ID_MAX) {
            fprintf(out, "    named[%" PRIu32 "] = NULL;\n", op->id);
        }
    }
    if (op->kind == SCRIPT_FAIL ? notes->reliance[step] == STEP_LEFT_OUT
                                : op->kind > SCRIPT_EXIT && op->kind < SCRIPT_OVERFLOW) {
        cause = "only the script engine can do it";
    } else if (notes->reliance[step] == STEP_LEFT_OUT) {
        cause = "what it does depends on where blocks lie";
    }
    if (cause) {
        fprintf(out, "    /* Step %zu is left out: %s. */\n", step, cause);
    }
    return cause != NULL;
}

static void write_steps(FILE *out, const script *list, const trial_notes *notes, size_t last) {
    const bool is_malloc = script_targets[list->header.target].is_malloc;
    uint32_t thread = 0;
    const script_op *op = NULL;
    fputs("int main(void) {\n", out);
    for (size_t step = 0; step <= last; step++) {
        op = step >= 1 && step <= list->count ? &list->ops[step - 1] : NULL;
        if (op && leave_out(out, notes, step, op)) {
            continue;
        }
        if (op && is_malloc && op->thread != thread) {
            thread = op->thread;
            fprintf(out, "    use_thread(%" PRIu32 ");\n", thread);
        }
        write_expectation(out, notes, step, op);
        if (op) {
            write_c_call(out, op);
        } else {
            fputs(step == 0 ? "start(&allocator)" : "finish()", out);
        }
        fputs(");\n", out);
    }
    write_finding(out, notes, op);
    fputs("    return EXIT_SUCCESS;\n}\n", out);
}

static void warn_of_limits(const script *list, const trial_notes *notes, const trial_result *result,
                           size_t last, bool lost_settings) {
    size_t lost_steps = 0;
    for (size_t step = 1; step <= last; step++) {
        lost_steps += notes->reliance[step] == STEP_LEFT_OUT;
    }
    const bool subject_failed = result->ending != TRIAL_PASSED && result->ending != TRIAL_MISUSE;
    if (last < list->count) {
        fprintf(stderr, "%s: the test ends at step %zu of %zu, where the script stops\n",
                program_name(), last, list->count);
    }
    if (lost_settings || lost_steps > 0) {
        fprintf(stderr,
                "%s: the test runs on the process's own malloc, with the default settings and "
                "without %zu of the steps; a corpus input would keep them all\n",
                program_name(), lost_steps);
    }
    if (result->sanitizer[0]) {
        fprintf(stderr,
                "%s: a sanitizer found this, so build the test and the allocator with "
                "-fsanitize=address,undefined\n",
                program_name());
    }
    if (subject_failed) {
        fprintf(stderr,
                "%s: see the test fail before you fix the bug: the public calls show less "
                "than the model sees\n",
                program_name());
    }
}

void write_c_test(FILE *out, const script *list, const trial_plan *plan) {
    if (list->count > C_TEST_MAX_STEPS) {
        fail("a C test holds at most %d operations, and this script has %zu: shrink it first",
             C_TEST_MAX_STEPS, list->count);
    }
    if (list->header.settings[SCRIPT_SET_INTERFACE] != SCRIPT_INTERFACE_CREATE &&
        script_targets[list->header.target].settings >> SCRIPT_SET_INTERFACE & 1) {
        fail("a C test calls picket_heap_create, but this script sets another interface: keep it "
             "as text or bytes, or give --set interface=create");
    }
    trial_notes *notes =
        mmap(NULL, sizeof *notes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (notes == MAP_FAILED) {
        fail("out of memory");
    }
    script dense = {0};
    copy_script(&dense, list);
    const bool lost_settings =
        script_targets[list->header.target].is_malloc && fit_to_process(&dense);
    list = &dense;
    notes->header = list->header;
    trial_plan noting = *plan;
    noting.quiet = true;
    noting.body = run_and_take_notes;
    noting.context = notes;
    const trial_result result = trial_run(list, &noting);
    fail_unless_tried(list, &result);
    const bool came_back = result.ending != TRIAL_CRASH && result.ending != TRIAL_HANG;
    const size_t last = came_back ? notes->steps - 1 : result.step;

    write_title(out, &list->header, &result);
    define(out, "STEPS", dense.count);
    define(out, "IDS", renumber_ids(&dense, false));
    write_prelude(out, &notes->header, renumber_threads(&dense));
    write_steps(out, &dense, notes, last);
    warn_of_limits(list, notes, &result, last, lost_settings);
    script_release(&dense, &script_hosted_memory);
    munmap(notes, sizeof *notes);
}

/* picket shrink */
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "explain.h"
#include "export.h"
#include "input.h"
#include "reduce.h"
#include "terminal.h"

enum { DEFAULT_MAX_SECONDS = 300 };

typedef struct shrinking {
    trial_plan plan;
    trial_result original;
    size_t trials;
    size_t fewest;
    bool at_a_step; /* the fault may not slip into the frees that follow a script unwritten */
} shrinking;

static bool fails_alike(script *candidate, void *context) {
    shrinking *state = context;
    const trial_result result = trial_run(candidate, &state->plan);
    const bool alike = trial_same_fault(&result, &state->original) &&
                       (!state->at_a_step || result.step <= candidate->count);
    if (alike) {
        candidate->count = result.step < candidate->count ? result.step : candidate->count;
        state->fewest = candidate->count;
    }
    state->trials++;
    if (progress_due()) {
        progress_show("shrinking: %zu operations after %zu trials", state->fewest, state->trials);
    }
    return alike;
}

/* Waiting out the whole timeout for each candidate that hangs would take hours. So the search is
 * impatient, and starts over with more patience if its result proves to be merely slow. */
static bool shrink_script(script *list, shrinking *state, double patience, double deadline) {
    const double timeout = state->plan.timeout;
    for (;;) {
        script smaller = {0};
        copy_script(&smaller, list);
        state->plan.timeout = patience < timeout ? patience : timeout;
        const bool complete = reduce_script(&smaller, fails_alike, state, deadline);
        state->plan.timeout = timeout;
        renumber_ids(&smaller, false);
        const bool confirmed = fails_alike(&smaller, state);
        if (confirmed) {
            const script larger = *list;
            *list = smaller;
            smaller = larger;
        }
        script_release(&smaller, &script_hosted_memory);
        if (confirmed || !complete) {
            return complete;
        }
        if (patience >= timeout) {
            fail("the fault comes and goes from one run to the next, so it cannot be shrunk");
        }
        patience *= 8;
    }
}

/* A fault in the frees that follow a script is easier to read with those frees written out. */
static bool write_out_ending(script *list, shrinking *state) {
    script longer = {0};
    copy_script(&longer, list);
    const script_id highest = renumber_ids(&longer, true);
    bool *freed =
        memset(resize_array(NULL, (size_t)highest + 1, sizeof *freed), 0, (size_t)highest + 1);
    for (size_t i = 0; i < list->count; i++) {
        const script_op *op = &longer.ops[i];
        if ((op->kind == SCRIPT_FREE || op->kind == SCRIPT_FREE_SIZED) && op->id <= highest) {
            freed[op->id] |= op->offset == 0;
        }
    }
    for (script_id id = 1; id <= highest; id++) {
        if (!freed[id]) {
            append_op(&longer, &(script_op){.kind = SCRIPT_FREE, .id = id});
        }
    }
    free(freed);
    append_op(&longer, &(script_op){.kind = SCRIPT_LARGEST, .id = highest + 1});
    state->at_a_step = true;
    state->at_a_step = fails_alike(&longer, state);
    if (state->at_a_step) {
        copy_script(list, &longer);
    }
    script_release(&longer, &script_hosted_memory);
    return state->at_a_step;
}

static int shrink(int argc, char **argv) {
    static const struct option options[] = {
        HELP_OPTION,
        EXPORT_OPTIONS,
        INPUT_OPTIONS,
        TRIAL_OPTIONS,
        {"max-seconds", required_argument, NULL, 'M'},
        {0},
    };
    input_choices input = {0};
    export_choices output = {0};
    shrinking state = {.plan = {.timeout = DEFAULT_TIMEOUT_SECONDS, .quiet = true}};
    double max_seconds = DEFAULT_MAX_SECONDS;
    for (int option; (option = next_option(argc, argv, options)) != -1;) {
        input_take_option(&input, option, optarg);
        export_take_option(&output, option, optarg);
        trial_take_option(&state.plan, option, optarg);
        if (option == 'M') {
            max_seconds = (double)number_argument("--max-seconds", optarg, 1, UINT32_MAX);
        }
    }
    const char *path = file_argument(argc, argv, true);
    script list = input_load(path, &input);
    FILE *out = export_open(&output);

    const double started = seconds_now();
    state.original = trial_run(&list, &state.plan);
    fail_unless_tried(&list, &state.original);
    if (state.original.ending == TRIAL_PASSED) {
        fprintf(stderr, "%s: %s passes, so there is nothing to shrink\n", program_name(),
                strcmp(path, "-") == 0 ? "the script" : path);
        script_release(&list, &script_hosted_memory);
        return EXIT_FAULT;
    }
    const size_t before = state.fewest = list.count;
    const double now = seconds_now();
    const double patience = state.original.ending == TRIAL_HANG ? 0.05 : 0.5 + 2 * (now - started);
    state.at_a_step = state.original.step <= list.count;
    list.count = state.at_a_step ? state.original.step : list.count;
    bool complete = shrink_script(&list, &state, patience, now + max_seconds);
    const bool written_out = complete && !state.at_a_step && write_out_ending(&list, &state);
    if (written_out) {
        complete = shrink_script(&list, &state, patience, now + max_seconds);
    }

    progress_clear();
    char *fault = trial_describe(&state.original);
    fprintf(stderr, "Shrunk from %zu to %zu operation%s%s in %zu trials: %s\n", before, list.count,
            list.count == 1 ? "" : "s", written_out ? ", with the final frees written out," : "",
            state.trials, fault);
    if (!complete) {
        fputs("Time ran out. Shrink the result again, or raise --max-seconds.\n", stderr);
    }
    free(fault);
    export_script(out, output.form, &list, &state.plan);
    script_release(&list, &script_hosted_memory);
    return EXIT_CLEAN;
}

const command shrink_command = {
    .name = "shrink",
    .arguments = "[OPTION...] FILE",
    .summary = "Cut a failing script to the fewest operations and smallest sizes",
    .help = "The result gives the same fault: the same rule and diagnosis, the same signal or\n"
            "sanitizer report, or a hang.\n"
            "\n"
            "Options:\n" EXPORT_OPTIONS_HELP INPUT_OPTIONS_HELP TRIAL_OPTIONS_HELP
            "  --max-seconds N    settle for the best so far after this long (300)\n"
            "\n"
            "Examples:\n"
            "  @ shrink crash-1a2b\n"
            "  @ shrink recording.txt -o regression.c\n"
            "\n"
            "Exit status: 0, 1 if FILE does not fail, or 2 for bad usage or a bad file.\n",
    .run = shrink,
};

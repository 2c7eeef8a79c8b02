/* picket bench */
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "commands.h"
#include "explain.h"
#include "export.h"
#include "input.h"
#include "script/mix.h"
#include "summary.h"
#include "terminal.h"

/* The textbook's heap grows by this much at a time. */
enum { CHUNK_BYTES = 12000, REPORTS = 10 };

/* In the order in which the textbook's program takes them. */
typedef enum parameter {
    NTRIALS,
    PCTGET,
    PCTLARGE,
    SMALL_LIMIT,
    LARGE_LIMIT,
    SEED,
    PARAMETER_COUNT
} parameter;

static const struct {
    const char *name;
    uint64_t least;
    uint64_t usual;
    uint64_t most;
} parameters[PARAMETER_COUNT] = {
    [NTRIALS] = {"ntrials", 1, 10000, 100000000},
    [PCTGET] = {"pctget", 0, 50, 100},
    [PCTLARGE] = {"pctlarge", 0, 10, 100},
    [SMALL_LIMIT] = {"small_limit", 1, 200, UINT32_MAX},
    [LARGE_LIMIT] = {"large_limit", 1, 20000, UINT32_MAX},
    [SEED] = {"seed", 0, 1, UINT64_MAX},
};

static uint64_t random_below(uint64_t *state, uint64_t bound) {
    return script_mix((*state)++) % bound;
}

static uint64_t random_size(uint64_t *state, const uint64_t *values) {
    if (random_below(state, 100) < values[PCTLARGE]) {
        return values[SMALL_LIMIT] + 1 +
               random_below(state, values[LARGE_LIMIT] - values[SMALL_LIMIT]);
    }
    return 1 + random_below(state, values[SMALL_LIMIT]);
}

/* One operation for each trial: with nothing to free, it frees NULL. */
static void generate(script *list, const uint64_t *values) {
    /* The live ids come first, then those that are free to use again. */
    script_id *ids = resize_array(NULL, (size_t)values[NTRIALS], sizeof *ids);
    script_id live = 0;
    script_id known = 0;
    uint64_t state = script_mix(values[SEED]);
    while (list->count < values[NTRIALS]) {
        script_op op = {.kind = SCRIPT_FREE, .id = SCRIPT_ID_NULL};
        if (random_below(&state, 100) < values[PCTGET]) {
            if (live == known) {
                ids[live] = ++known;
            }
            op = (script_op){random_size(&state, values), .kind = SCRIPT_ALLOC, .id = ids[live++]};
        } else if (live > 0) {
            const size_t chosen = (size_t)random_below(&state, live);
            op.id = ids[chosen];
            ids[chosen] = ids[--live];
            ids[live] = op.id;
        }
        append_op(list, &op);
    }
    free(ids);
}

static void print_row(const script_run *run, clock_t started) {
    const script_totals totals = script_run_totals(run);
    progress_clear();
    printf("%10zu %12.4f %15zu", totals.steps, (double)(clock() - started) / CLOCKS_PER_SEC,
           totals.acquired_bytes);
    if (region_heap_of(run)) {
        const picket_heap_stats stats = picket_heap_get_stats(region_heap_of(run));
        printf(" %12zu %10zu %12zu", stats.free_blocks,
               stats.free_blocks > 0 ? stats.free_bytes / stats.free_blocks : 0, stats.held_blocks);
    }
    putchar('\n');
    fflush(stdout);
}

static script_run *run_by_tenths(const script *list, const script_run_options *options,
                                 void *context) {
    (void)context;
    script_run *run = script_run_start(&list->header, options);
    if (!run) {
        return NULL;
    }
    printf("%10s %12s %15s%s\n", "trials", "CPU seconds", "bytes acquired",
           region_heap_of(run) ? "  free blocks  mean size  held blocks" : "");
    const clock_t started = clock();
    for (uint64_t step = 1; step <= list->count; step++) {
        options->before_step((size_t)step, options->context);
        if (!script_run_step(run, &list->ops[step - 1])) {
            break;
        }
        if (step * REPORTS / list->count != (step - 1) * REPORTS / list->count) {
            print_row(run, started);
        }
    }
    putchar('\n');
    finish_and_explain(run, list, options);
    return run;
}

static void set_parameter(uint64_t *values, size_t which, const char *text) {
    if (which >= PARAMETER_COUNT) {
        fail_usage("bench takes at most six numbers, but '%s' is a seventh", text);
    }
    values[which] = number_argument(parameters[which].name, text, parameters[which].least,
                                    parameters[which].most);
}

static script_header make_header(const input_choices *input) {
    script_header header = {0};
    if (!script_targets[input->header.target].is_malloc) {
        header.settings[SCRIPT_SET_REGION] = header.settings[SCRIPT_SET_GROW] = CHUNK_BYTES;
        header.settings[SCRIPT_SET_SPARE] =
            (SIZE_MAX > UINT32_MAX ? UINT32_MAX : INT32_MAX / 2) / CHUNK_BYTES * CHUNK_BYTES -
            CHUNK_BYTES;
    }
    input_apply(input, &header);
    return header;
}

static int bench(int argc, char **argv) {
    static const struct option options[] = {
        HELP_OPTION,
        EXPORT_OPTIONS,
        SCRIPT_OPTIONS,
        {"ntrials", required_argument, NULL, NTRIALS},
        {"pctget", required_argument, NULL, PCTGET},
        {"pctlarge", required_argument, NULL, PCTLARGE},
        {"small-limit", required_argument, NULL, SMALL_LIMIT},
        {"small_limit", required_argument, NULL, SMALL_LIMIT},
        {"large-limit", required_argument, NULL, LARGE_LIMIT},
        {"large_limit", required_argument, NULL, LARGE_LIMIT},
        {"seed", required_argument, NULL, SEED},
        {0},
    };
    uint64_t values[PARAMETER_COUNT];
    for (size_t i = 0; i < PARAMETER_COUNT; i++) {
        values[i] = parameters[i].usual;
    }
    input_choices input = {0};
    export_choices output = {0};
    for (int option; (option = next_option(argc, argv, options)) != -1;) {
        if (!input_take_option(&input, option, optarg) &&
            !export_take_option(&output, option, optarg)) {
            set_parameter(values, (size_t)option, optarg);
        }
    }
    for (int i = optind; i < argc; i++) {
        set_parameter(values, (size_t)(i - optind), argv[i]);
    }
    if (values[PCTLARGE] > 0 && values[LARGE_LIMIT] <= values[SMALL_LIMIT]) {
        fail_usage("large_limit (%" PRIu64 ") must be above small_limit (%" PRIu64 ")",
                   values[LARGE_LIMIT], values[SMALL_LIMIT]);
    }
    script list = {.header = make_header(&input)};
    FILE *out = output.path || output.form != EXPORT_BY_NAME ? export_open(&output) : NULL;
    if (!out && list.header.settings[SCRIPT_SET_INTERFACE] != SCRIPT_INTERFACE_CREATE) {
        fail_usage("bench cannot measure a heap through another interface; -o writes the script");
    }
    generate(&list, values);

    trial_plan plan = {.timeout = DEFAULT_TIMEOUT_SECONDS, .body = run_by_tenths};
    int status = EXIT_CLEAN;
    if (out) {
        export_script(out, output.form, &list, &plan);
    } else {
        const trial_result result = trial_run(&list, &plan);
        status = explain_ending(&list, &result);
    }
    script_release(&list, &script_hosted_memory);
    return status;
}

const command bench_command = {
    .name = "bench",
    .arguments = "[OPTION...] [NTRIALS [PCTGET [PCTLARGE [SMALL [LARGE [SEED]]]]]]",
    .summary = "Replay the textbook's random workload, and report at each tenth",
    .help = "Each trial allocates a block of a random size or frees a random one. The heap grows\n"
            "by 12,000 bytes at a time. CPU time includes the checks of the model and the walker.\n"
            "\n"
            "Options:\n"
            "  --ntrials N        how many trials (10000)\n"
            "  --pctget N         the percentage of trials that allocate (50)\n"
            "  --pctlarge N       the percentage of allocations that are large (10)\n"
            "  --small-limit N    the size of the largest small block (200)\n"
            "  --large-limit N    the size of the largest block (20000)\n"
            "  --seed N           the same seed gives the same heap (1)\n" SCRIPT_OPTIONS_HELP
            "  -o, --output FILE  write the script there, and do not run it\n"
            "  --to FORM          write it as text, bytes or c\n"
            "\n"
            "Examples:\n"
            "  @ bench 100000 60\n"
            "  @ bench --set lists=1 --set order=address --set quarantine=off\n"
            "  @ bench --seed 7 -o workload.txt\n"
            "\n"
            "Exit status: 0, 1 on a fault, or 2 for bad usage.\n",
    .run = bench,
};

/* picket replay */
#include "commands.h"
#include "explain.h"
#include "input.h"

static script_run *replay_and_tell(const script *list, const script_run_options *options,
                                   void *context) {
    (void)context;
    script_run *run = script_replay(list, options);
    if (run) {
        finish_and_explain(run, list, options);
    }
    return run;
}

static int replay(int argc, char **argv) {
    static const struct option options[] = {HELP_OPTION, INPUT_OPTIONS, TRIAL_OPTIONS, {0}};
    input_choices input = {0};
    trial_plan plan = {.timeout = DEFAULT_TIMEOUT_SECONDS, .body = replay_and_tell};
    for (int option; (option = next_option(argc, argv, options)) != -1;) {
        input_take_option(&input, option, optarg);
        trial_take_option(&plan, option, optarg);
    }
    script list = input_load(file_argument(argc, argv, true), &input);
    const trial_result result = trial_run(&list, &plan);
    const int status = explain_ending(&list, &result);
    explain_left_out(&list, &result, plan);
    script_release(&list, &script_hosted_memory);
    return status;
}

const command replay_command = {
    .name = "replay",
    .arguments = "[OPTION...] FILE",
    .summary = "Run a script under the model and the walker, and say what goes wrong",
    .help = "On a fault it gives the step, the broken rule, the block's history and the damaged\n"
            "bytes. Otherwise it gives the peak use, the fragmentation and the blocks still live.\n"
            "A script runs on the engine that it names, and a trace on the region heap.\n"
            "\n"
            "Options:\n" INPUT_OPTIONS_HELP TRIAL_OPTIONS_HELP "\n"
            "Examples:\n"
            "  @ replay crash-1a2b\n"
            "  @ replay --set lists=1 --set order=address trace.rep\n"
            "  printf 'alloc 1 24\\nfree 1\\nfree 1\\n' | @ replay --engine malloc -\n"
            "\n"
            "Exit status: 0, 1 on a fault, or 2 for bad usage or a bad file.\n",
    .run = replay,
};

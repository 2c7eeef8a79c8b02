/* picket run */
#include "commands.h"
#include "launch.h"

static int run(int argc, char **argv) {
    static const struct option options[] = {HELP_OPTION, LAUNCH_OPTIONS, {0}};
    launch program = {0};
    for (int option; (option = next_option(argc, argv, options)) != -1;) {
        launch_take_option(&program, option, optarg);
    }
    launch_start(&program, argv + optind);
    while (launch_watch(&program, 100000)) {
    }
    return program.status;
}

const command run_command = {
    .name = "run",
    .arguments = "[OPTION...] -- COMMAND [ARGUMENT...]",
    .summary = "Run a program on picket's malloc",
    .help = "Its children run on it too. Reports go to standard error, with functions and lines\n"
            "from llvm-symbolizer or addr2line. Static and set-user-ID programs keep their own\n"
            "malloc.\n"
            "\n"
            "Options:\n" LAUNCH_OPTIONS_HELP "\n"
            "Examples:\n"
            "  @ run -- ./server --port 8080\n"
            "  @ run --stacks --guard -- ./crashes input.txt\n"
            "\n" LAUNCH_STATUS_HELP,
    .runs_program = true,
    .run = run,
};

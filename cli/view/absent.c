/* picket view, in a build that could not make its page. */
#include "commands.h"

#define ABSENT "this build has no viewer; install clang and lld, then configure and build again"

static int view(int argc, char **argv) {
    (void)argc;
    (void)argv;
    fail(ABSENT);
}

const command view_command = {
    .name = "view",
    .arguments = "",
    .summary = "Not in this build: it needs clang and lld",
    .help = ABSENT "\n",
    .run = view,
};

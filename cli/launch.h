/* Runs a program on picket's malloc, and shows its reports with functions and lines. */
#ifndef PICKET_CLI_LAUNCH_H
#define PICKET_CLI_LAUNCH_H

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "command.h"

// clang-format off
#define LAUNCH_OPTIONS                                                                             \
    {"stacks", no_argument, NULL, 'S'},                                                            \
    {"guard", optional_argument, NULL, 'G'},                                                       \
    {"option", required_argument, NULL, 'O'}
// clang-format on

#define LAUNCH_OPTIONS_HELP                                                                        \
    "  --stacks           also report where blocks were allocated and freed, and list leaks\n"     \
    "  --guard[=N]        put one block in N, or all, against a guard page, to stop bad reads\n"   \
    "  --option NAME=N    add a setting to PICKET_OPTIONS; help=1 lists them\n"

#define LAUNCH_STATUS_HELP                                                                         \
    "Exit status: the program's, or 128 plus the signal that ended it (134 after a fault);\n"      \
    "125 if @ itself failed, 126 if the program cannot be run, 127 if it is not found.\n"

typedef struct launch {
    char *settings;   /* to add to PICKET_OPTIONS */
    const char *ring; /* if set, the recorder is preloaded too, and given this path */
    bool guarded;     /* by --guard */
    pid_t child;
    sigset_t signals; /* that are waited for */
    int reports;      /* the file that the program's reports go to */
    int status;       /* for this process to exit with, once the program has ended */
} launch;

/* Takes one of LAUNCH_OPTIONS, as next_option returned it. */
void launch_take_option(launch *program, int option, const char *value);

/* The path of a file in a private folder that is removed at exit. */
const char *launch_private_file(const char *name);

/* Exits if the program cannot be started. */
void launch_start(launch *program, char **argv);

/* Waits at most this long, passes on signals and shows new reports. False once it has ended. */
bool launch_watch(launch *program, long microseconds);

#endif

#include "scenario.h"

#include "own_program.h"
#include "support/testing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* A scenario is named by its distance from this function, which is the same in every run. */
scenario *scenario_asked_for(int argc, char **argv) {
    return argc == 2 ? (scenario *)((uintptr_t)scenario_asked_for + strtoumax(argv[1], NULL, 16))
                     : NULL;
}

void play_if_asked(int argc, char **argv) {
    scenario *const what = scenario_asked_for(argc, argv);
    if (what) {
        what();
        exit(EXIT_SUCCESS);
    }
}

typedef struct launch {
    const char *options;
    scenario *what;
} launch;

static void start_again(const void *argument) {
    const launch *how = argument;
    char name[32];
    (void)snprintf(name, sizeof name, "%" PRIxPTR,
                   (uintptr_t)how->what - (uintptr_t)scenario_asked_for);
    setenv("PICKET_OPTIONS", how->options, 1);
    become_own_program(name);
}

outcome play(const char *options, scenario *what) {
    return run_child(start_again, &(launch){options, what});
}

void assert_says(const outcome *result, const char *words) {
    if (!strstr(result->errors, words)) {
        fail_msg("no '%s' in: %s", words, result->errors);
    }
}

void assert_prints(const char *options, scenario *what, const char *exactly) {
    const outcome result = play(options, what);
    assert_string_equal(result.errors, exactly);
    assert_int_equal(result.status, 0);
}

outcome assert_dies_saying(int signal_number, const char *options, scenario *what,
                           const char *words) {
    const outcome result = play(options, what);
    assert_says(&result, words);
    assert_true(WIFSIGNALED(result.status));
    assert_int_equal(WTERMSIG(result.status), signal_number);
    return result;
}

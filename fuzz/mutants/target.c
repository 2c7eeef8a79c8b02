/* The fuzz target that PICKET_TARGET names, on a copy of lib/ with mutants. PICKET_PLAIN_BYTES
 * takes the structure-aware mutator away. PICKET_SHOW_REACH prints the mutants that each input
 * reaches. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "switch.h"
#include "targets/harness.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

enum { HANG_CPU_SECONDS = 2 };

static script_target target;
static bool plain_bytes;
static bool shows_reach;

int LLVMFuzzerInitialize(int *argc, char ***argv) { // NOLINT(readability-non-const-parameter)
    (void)argc;
    (void)argv;
    plain_bytes = getenv("PICKET_PLAIN_BYTES") != NULL;
    shows_reach = getenv("PICKET_SHOW_REACH") != NULL;
    const char *const name = getenv("PICKET_TARGET");
    for (; name != NULL && target < SCRIPT_TARGET_COUNT; target++) {
        if (strcmp(script_targets[target].name, name) == 0) {
            return 0;
        }
    }
    fputs("PICKET_TARGET must name a fuzz target\n", stderr);
    exit(2);
}

static void show_reach(void) {
    const bool *const end = mutant_reached + MUTANT_LIMIT;
    fputs("reached:", stdout);
    for (bool *at = mutant_reached; (at = memchr(at, true, (size_t)(end - at))) != NULL;) {
        printf(" %td", at - mutant_reached);
        *at = false;
    }
    putchar('\n');
    fflush(stdout);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* An input takes milliseconds. Unlike libFuzzer's own limit, this one ignores a busy machine.
     */
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = HANG_CPU_SECONDS}, NULL);
    harness_run(target, NULL, data, size);
    if (shows_reach) {
        show_reach();
    }
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return plain_bytes ? LLVMFuzzerMutate(data, size, max_size)
                       : harness_mutate(target, NULL, data, size, max_size, seed);
}

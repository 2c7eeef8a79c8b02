/* Usage: old_kernel COMMAND... Runs it without MADV_GUARD_INSTALL, as before Linux 6.13. */
#include "kernel.h"
#include "process.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc < 2) {
        return EXIT_FAILURE;
    }
    if (!refuse_advice_from(ADVICE_GUARD_INSTALL)) {
        return EXIT_SKIPPED;
    }
    execvp(argv[1], argv + 1);
    perror(argv[1]);
    return EXIT_FAILURE;
}

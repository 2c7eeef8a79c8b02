/* Starts the running program afresh, also in a cross build, which defines EMULATOR as the words of
 * its command, each quoted and followed by a comma. */
#ifndef PICKET_TESTS_OWN_PROGRAM_H
#define PICKET_TESTS_OWN_PROGRAM_H

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef EMULATOR
#define EMULATOR
#endif

static inline _Noreturn void become_own_program(const char *argument) {
    char path[PATH_MAX] = "";
    if (readlink("/proc/self/exe", path, sizeof path - 1) > 0) {
        const char *const command[] = {EMULATOR path, argument, NULL};
        execvp(command[0], (char *const *)command);
    }
    abort();
}

#endif

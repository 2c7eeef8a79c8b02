/* Usage: bench-measure REPORT [NAME=VALUE...] COMMAND [ARGUMENT...]
 *
 * Runs COMMAND and writes what it cost to the file REPORT. Linux carries a process's peak memory
 * across exec, so a child of the Python driver would report the driver's peak. A child forked from
 * this small program starts below any workload. The settings, LD_PRELOAD among them, come too
 * late to act on this one. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 127 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static _Noreturn void fail(const char *what) {
    (void)fprintf(stderr, "%s: %s\n", what, strerror(errno));
    _exit(EXIT_CANNOT_RUN);
}

/* Returns the command that follows them. */
static char **apply_settings(char **words) {
    for (; words[1] && strchr(words[0], '='); words++) {
        putenv(words[0]);
    }
    return words;
}

int main(int argc, char **argv) {
    if (argc < 3) {
        (void)fputs("usage: bench-measure REPORT [NAME=VALUE...] COMMAND [ARGUMENT...]\n", stderr);
        return EXIT_FAILURE;
    }
    /* Before the clock starts: putenv sets up a heap, and a run under glibc has no LD_PRELOAD. */
    char **const command = apply_settings(argv + 2);
    const double start = now();
    const pid_t child = fork();
    if (child == 0) {
        execvp(command[0], command);
        fail(command[0]);
    }
    int status;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0) {
        fail("bench-measure");
    }
    const double wall = now() - start;

    FILE *report = fopen(argv[1], "w");
    if (!report) {
        fail(argv[1]);
    }
    (void)fprintf(report, "%d %.6f %.6f %ld %ld\n", status, wall,
                  seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss,
                  usage.ru_minflt + usage.ru_majflt);
    return fclose(report) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

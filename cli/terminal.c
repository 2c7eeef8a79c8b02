#include "terminal.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double next_progress;
static bool progress_visible;

static bool takes_escapes(FILE *out) {
    const char *terminal = getenv("TERM");
    return isatty(fileno(out)) && !(terminal && strcmp(terminal, "dumb") == 0);
}

const char *style_code(FILE *out, style wanted) {
    static const char *const codes[] = {
        [STYLE_PLAIN] = "\033[0m",
        [STYLE_BAD] = "\033[1;31m",
        [STYLE_GOOD] = "\033[1;32m",
        [STYLE_HEADING] = "\033[1m",
    };
    const char *refusal = getenv("NO_COLOR");
    return takes_escapes(out) && !(refusal && *refusal) ? codes[wanted] : "";
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

bool progress_due(void) {
    const double now = seconds_now();
    if (now < next_progress) {
        return false;
    }
    const bool first = next_progress == 0;
    next_progress = now + (!takes_escapes(stderr) ? 10 : first ? 1 : 0.2);
    return !first;
}

void progress_show(const char *format, ...) {
    progress_clear();
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    progress_visible = takes_escapes(stderr);
    if (!progress_visible) {
        fputc('\n', stderr);
    }
}

void progress_clear(void) {
    if (progress_visible) {
        fputs("\r\033[K", stderr);
        progress_visible = false;
    }
}

#include "script/aborts.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

static sigjmp_buf landing;

/* POSIX lets a handler leave abort in this way. */
static void on_abort(int signal_number) {
    siglongjmp(landing, signal_number);
}

static bool aborts(void (*call)(void *context), void *context) {
    if (sigsetjmp(landing, 1) != 0) {
        return true;
    }
    call(context);
    return false;
}

static bool call_with_errors_piped(void (*call)(void *context), void *context, char *printed,
                                   size_t capacity) {
    int ends[2];
    if (pipe2(ends, O_NONBLOCK) != 0) {
        return false;
    }
    const int errors = dup(STDERR_FILENO);
    if (errors >= 0) {
        dup2(ends[1], STDERR_FILENO);
        const ssize_t length = aborts(call, context) ? read(ends[0], printed, capacity - 1) : 0;
        printed[length > 0 ? length : 0] = '\0';
        dup2(errors, STDERR_FILENO);
        close(errors);
    }
    close(ends[0]);
    close(ends[1]);
    return errors >= 0;
}

bool script_catch_abort(void (*call)(void *context), void *context, char *printed,
                        size_t capacity) {
    struct sigaction before = {0};
    struct sigaction now = {0};
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort}, &before);
    /* With handle_abort=2, a sanitizer keeps the signal to itself. */
    sigaction(SIGABRT, NULL, &now);
    const bool called =
        now.sa_handler == on_abort && call_with_errors_piped(call, context, printed, capacity);
    sigaction(SIGABRT, &before, NULL);
    return called;
}

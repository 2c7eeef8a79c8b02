#include "process.h"

#include "support/testing.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HANG_SECONDS = 280 };

static _Noreturn void be_child(void (*body)(const void *), const void *argument) {
    static char abort_on_failure[] = "CMOCKA_TEST_ABORT=1";
    putenv(abort_on_failure);
    static const int caught_by_cmocka[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS};
    for (size_t i = 0; i < COUNT_OF(caught_by_cmocka); i++) {
        (void)signal(caught_by_cmocka[i], SIG_DFL);
    }
    const struct rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    alarm(HANG_SECONDS);
    body(argument);
    exit(EXIT_SUCCESS);
}

outcome run_child(void (*body)(const void *), const void *argument) {
    const int errors = memfd_create("stderr", MFD_CLOEXEC);
    assert_true(errors >= 0);
    (void)fflush(NULL);
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        dup2(errors, STDERR_FILENO);
        be_child(body, argument);
    }
    outcome result = {0};
    assert_int_equal(waitpid(child, &result.status, 0), child);
    assert_true(pread(errors, result.errors, sizeof result.errors - 1, 0) >= 0);
    close(errors);
    return result;
}

static void call_body(const void *test) {
    ((const isolated_test *)test)->body();
}

void run_isolated(void **state) {
    const outcome result = run_child(call_body, *state);
    if (WIFEXITED(result.status) && WEXITSTATUS(result.status) == EXIT_SKIPPED) {
        skip();
    } else if (result.status != 0 || result.errors[0]) {
        fail_msg("wait status %#x: %s", (unsigned)result.status, result.errors);
    }
}

void skip_unless(bool possible) {
    if (!possible) {
        _exit(EXIT_SKIPPED);
    }
}

void on_new_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, body, argument), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
}

size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* Does not allocate, and so does not disturb what it measures. */
static size_t statm_bytes(size_t field) {
    char text[128] = {0};
    const int file = open("/proc/self/statm", O_RDONLY);
    assert_true(read(file, text, sizeof text - 1) > 0);
    close(file);
    char *rest = text;
    size_t pages = 0;
    for (size_t i = 0; i <= field; i++) {
        pages = strtoul(rest, &rest, 10);
    }
    return pages * page_size();
}

size_t mapped_bytes(void) {
    return statm_bytes(0);
}

size_t resident_bytes(void) {
    return statm_bytes(1);
}

size_t mapping_count(void) {
    const int file = open("/proc/self/maps", O_RDONLY);
    assert_true(file >= 0);
    char text[4096];
    size_t lines = 0;
    for (ssize_t length; (length = read(file, text, sizeof text)) > 0;) {
        for (ssize_t i = 0; i < length; i++) {
            lines += text[i] == '\n';
        }
    }
    close(file);
    return lines;
}

bool is_protected(const void *address) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    const bool refused = write(ends[1], address, 1) < 0 && errno == EFAULT;
    close(ends[0]);
    close(ends[1]);
    return refused;
}

void *opaque(void *pointer) {
    void *volatile hidden = pointer;
    return hidden;
}

size_t opaque_size(size_t size) {
    volatile size_t hidden = size;
    return hidden;
}

void *filled_block(size_t size) {
    void *block = malloc(size);
    assert_non_null(block);
    return memset(block, 'x', size);
}

void assert_all_bytes(const void *block, size_t size, unsigned char value) {
    const unsigned char *bytes = block;
    assert_non_null(bytes);
    assert_true(size == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0));
}

#include "cmocka.h"

#include <fnmatch.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

typedef enum test_result { PASSED, FAILED, SKIPPED } test_result;

static jmp_buf test_end;
static const char *skip_filter;

void fail_at(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    if (getenv("CMOCKA_TEST_ABORT") != NULL) {
        abort();
    }
    longjmp(test_end, FAILED);
}

void skip(void) {
    longjmp(test_end, SKIPPED);
}

void cmocka_set_skip_filter(const char *pattern) {
    skip_filter = pattern;
}

void check_numbers(const char *file, int line, bool equal, uintmax_t a, uintmax_t b) {
    if ((a == b) != equal) {
        fail_at(file, line, "%#jx %s %#jx", a, equal ? "!=" : "==", b);
    }
}

void check_range(const char *file, int line, uintmax_t value, uintmax_t least, uintmax_t most) {
    if (value < least || value > most) {
        fail_at(file, line, "%ju is outside %ju to %ju", value, least, most);
    }
}

void check_strings(const char *file, int line, bool equal, const char *a, const char *b) {
    if ((strcmp(a, b) == 0) != equal) {
        fail_at(file, line, "\"%s\" %s \"%s\"", a, equal ? "!=" : "==", b);
    }
}

void check_memory(const char *file, int line, bool equal, const void *a, const void *b,
                  size_t size) {
    if ((memcmp(a, b, size) == 0) != equal) {
        fail_at(file, line, "the %zu bytes %s", size, equal ? "differ" : "are the same");
    }
}

static bool run_fixture(test_fixture *fixture, void **state) {
    return fixture == NULL || fixture(state) == 0;
}

static test_result run_test(const struct CMUnitTest *test, void **state) {
    switch (setjmp(test_end)) {
    case PASSED:
        assert_true(run_fixture(test->setup_func, state));
        test->test_func(state);
        return run_fixture(test->teardown_func, state) ? PASSED : FAILED;
    case SKIPPED:
        return SKIPPED;
    default:
        return FAILED;
    }
}

int run_test_group(const struct CMUnitTest *tests, size_t count, test_fixture *setup,
                   test_fixture *teardown) {
    static const char *const words[] = {"passed", "FAILED", "skipped"};
    void *shared = NULL;
    int failures = !run_fixture(setup, &shared);
    for (const struct CMUnitTest *test = tests; test < tests + count; test++) {
        if (skip_filter == NULL || fnmatch(skip_filter, test->name, 0) != 0) {
            void *state = shared != NULL ? shared : test->initial_state;
            const test_result result = run_test(test, &state);
            printf("%s: %s\n", test->name, words[result]);
            fflush(stdout);
            failures += result == FAILED;
        }
    }
    return failures + !run_fixture(teardown, &shared);
}

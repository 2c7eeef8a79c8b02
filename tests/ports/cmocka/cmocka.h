/* The part of cmocka's interface that the tests use, for targets that have no cmocka package. */
#ifndef PICKET_PORTS_CMOCKA_H
#define PICKET_PORTS_CMOCKA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int test_fixture(void **state);

struct CMUnitTest {
    const char *name;
    void (*test_func)(void **state);
    test_fixture *setup_func;
    test_fixture *teardown_func;
    void *initial_state;
};

#define cmocka_unit_test(test) cmocka_unit_test_setup_teardown(test, NULL, NULL)
#define cmocka_unit_test_teardown(test, teardown)                                                  \
    cmocka_unit_test_setup_teardown(test, NULL, teardown)
#define cmocka_unit_test_setup_teardown(test, setup, teardown)                                     \
    { #test, test, setup, teardown, NULL }

int run_test_group(const struct CMUnitTest *tests, size_t count, test_fixture *setup,
                   test_fixture *teardown);
#define cmocka_run_group_tests(tests, setup, teardown)                                             \
    run_test_group(tests, sizeof(tests) / sizeof((tests)[0]), setup, teardown)

void cmocka_set_skip_filter(const char *pattern);
__attribute__((noreturn)) void skip(void);

__attribute__((noreturn, format(printf, 3, 4))) void fail_at(const char *file, int line,
                                                             const char *format, ...);
void check_numbers(const char *file, int line, bool equal, uintmax_t a, uintmax_t b);
void check_range(const char *file, int line, uintmax_t value, uintmax_t least, uintmax_t most);
void check_strings(const char *file, int line, bool equal, const char *a, const char *b);
void check_memory(const char *file, int line, bool equal, const void *a, const void *b,
                  size_t size);

#define HERE __FILE__, __LINE__
#define print_message printf
#define fail_msg(...) fail_at(HERE, __VA_ARGS__)
#define fail() fail_msg("failed")
#define assert_true(condition) ((condition) ? (void)0 : fail_msg("%s is false", #condition))
#define assert_false(condition) assert_true(!(condition))
#define assert_int_equal(a, b) check_numbers(HERE, true, (uintmax_t)(a), (uintmax_t)(b))
#define assert_int_not_equal(a, b) check_numbers(HERE, false, (uintmax_t)(a), (uintmax_t)(b))
#define assert_in_range(value, least, most)                                                        \
    check_range(HERE, (uintmax_t)(value), (uintmax_t)(least), (uintmax_t)(most))
#define assert_ptr_equal(a, b) assert_int_equal((uintptr_t)(a), (uintptr_t)(b))
#define assert_ptr_not_equal(a, b) assert_int_not_equal((uintptr_t)(a), (uintptr_t)(b))
#define assert_null(pointer) assert_ptr_equal(pointer, 0)
#define assert_non_null(pointer) assert_ptr_not_equal(pointer, 0)
#define assert_string_equal(a, b) check_strings(HERE, true, a, b)
#define assert_string_not_equal(a, b) check_strings(HERE, false, a, b)
#define assert_memory_equal(a, b, size) check_memory(HERE, true, a, b, size)
#define assert_memory_not_equal(a, b, size) check_memory(HERE, false, a, b, size)

#ifdef __cplusplus
}
#endif

#endif

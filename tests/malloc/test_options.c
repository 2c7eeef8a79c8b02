/* PICKET_OPTIONS. */
#include "scenario.h"
#include "support/testing.h"

#include <errno.h>
#include <picket/malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/wait.h>
#include <unistd.h>

static void do_nothing(void) {}

static void fill_the_heap(void) {
    static void *blocks[20000];
    for (size_t size = 5000; size < MIB; size *= 100) {
        size_t count = 0;
        errno = 0;
        while (count < 64 * MIB / size && (blocks[count] = malloc(size))) {
            count++;
        }
        (void)fprintf(stderr, "%s %zu\n", errno == ENOMEM ? "refused" : "served", count * size);
        while (count > 0) {
            free(blocks[--count]);
        }
    }
}

static void print_layout(void) {
    for (size_t i = 0; i < 40; i++) {
        unsigned char *block = malloc(20);
        (void)fprintf(stderr, "%p %x\n", (void *)block, block[opaque_size(20)]);
    }
}

static void overflow_and_go_on(void) {
    ((char *)opaque(malloc(10)))[10] = 0;
    for (size_t i = 0; i < 60; i++) {
        free(malloc(500));
    }
    (void)fputs("main ends\n", stderr);
}

static void free_with_wrong_size(void) {
    free_sized(malloc(10), 11);
    free_aligned_sized(aligned_alloc(64, MIB), 64, 5);
}

static void free_twice_with_size(void) {
    void *block = malloc(10);
    free_sized(block, 10);
    free_sized(block, 10);
}

/* The options must hold even if a call came before libc had the environment. */
static void allocate_early(int argc, char **argv, char **environment) {
    (void)environment;
    if (scenario_asked_for(argc, argv) == fill_the_heap) {
        free(malloc(1));
    }
}
__attribute__((section(".preinit_array"),
               used)) static void (*const first)(int, char **, char **) = allocate_early;

static outcome assert_aborts(const char *options, scenario *what, const char *words) {
    return assert_dies_saying(SIGABRT, options, what, words);
}

static void assert_capped_at_16_mib(const char *options) {
    outcome result = play(options, fill_the_heap);
    assert_int_equal(result.status, 0);
    char *rest = result.errors;
    for (size_t line = 0; line < 2; line++) {
        rest = strstr(rest, "refused ");
        if (!rest) {
            fail_msg("%s gave: %s", options, result.errors);
            return;
        }
        assert_in_range(strtoul(rest + strlen("refused "), &rest, 10), 12 * MIB, 16 * MIB);
    }
}

static void memory_limit_gives_enomem(void **state) {
    (void)state;
    assert_capped_at_16_mib("memory_limit=16777216");
    assert_prints("", fill_the_heap, "served 67105000\nserved 67000000\n");
}

static void options_may_be_typed_in_many_ways(void **state) {
    (void)state;
    static const char *const spellings[] = {
        "memory_limit=16M",
        "memory_limit=16m",
        "memory_limit=16384K",
        "memory_limit=16MB",
        "memory_limit=16MiB",
        "memory_limit=0x1000000",
        "MEMORY_LIMIT=16M",
        "::seed=1::memory_limit=16M:",
        "seed=1,memory_limit=16M",
        " seed=1 \tmemory_limit=16M\r\n",
        "memory_limit=1G:memory_limit=16M",
        "check_sizes=false:stats=no:memory_limit='16M'",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        assert_prints(spellings[i], do_nothing, "");
        assert_capped_at_16_mib(spellings[i]);
    }
}

static void a_bad_option_is_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"colour=red", "colour"},
        {"seeds=1", "seeds"},
        {"see=1", "see"},
        {"seed=1:nonsense", "nonsense"},
        {"seed=", "seed"},
        {"seed=twelve", "twelve"},
        {"seed=18446744073709551616", "18446744073709551616"},
        {"memory_limit=-1", "-1"},
        {"memory_limit=1.5G", "1.5G"},
        {"memory_limit=16X", "16X"},
        {"memory_limit=99999999999999G", "99999999999999G"},
        {"check_sizes=maybe", "maybe"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const outcome result = play(cases[i][0], do_nothing);
        assert_says(&result, "PICKET_OPTIONS");
        assert_says(&result, cases[i][1]);
        assert_int_equal(result.status, 0);
    }
    assert_capped_at_16_mib("colour=red:memory_limit=16M:seed=x");
    assert_aborts("check_sizes=maybe", free_with_wrong_size, "wrong size found by free");

    static char endless[100000];
    const outcome result = play(memset(endless, 'x', sizeof endless - 1), do_nothing);
    assert_says(&result, "xxxx");
    assert_int_equal(result.status, 0);
}

static void a_seed_repeats_the_layout_and_canaries(void) {
    skip_unless(personality(ADDR_NO_RANDOMIZE) >= 0);
    const outcome seeded = play("seed=7", print_layout);
    assert_prints("seed=7", print_layout, seeded.errors);
    const outcome others[] = {play("seed=8", print_layout), play("", print_layout),
                              play("", print_layout)};
    assert_string_not_equal(others[0].errors, seeded.errors);
    assert_string_not_equal(others[1].errors, others[2].errors);
}

static void walks_find_damage_to_a_block_that_is_never_freed(void **state) {
    (void)state;
    assert_prints("", overflow_and_go_on, "main ends\n");
    assert_prints("check_every=1:check_at_exit=1", do_nothing, "");
    outcome result =
        assert_aborts("check_every=100", overflow_and_go_on, "overflow found by check");
    assert_null(strstr(result.errors, "main ends"));
    result = assert_aborts("check_at_exit=1", overflow_and_go_on, "overflow found by check");
    assert_says(&result, "main ends");
}

static void check_sizes_switches_off_that_check_alone(void **state) {
    (void)state;
    assert_aborts("", free_with_wrong_size, "wrong size found by free");
    assert_prints("check_sizes=0", free_with_wrong_size, "");
    assert_aborts("check_sizes=0", free_twice_with_size, "double free found by free");
}

static void stats_are_printed_at_exit(void **state) {
    (void)state;
    const outcome result = play("stats=1", overflow_and_go_on);
    assert_ptr_equal(strstr(result.errors, "main ends"), result.errors);
    assert_says(&result, "live");
    assert_says(&result, "peak");
}

static void help_lists_each_option(void **state) {
    (void)state;
    static const char *const names[] = {
        "memory_limit", "seed", "check_every", "check_at_exit", "stats",       "check_sizes",
        "log_path",     "help", "stacks",      "guard",         "guard_front", "redirect_libc"};
    const outcome result = play("help=1", do_nothing);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_says(&result, names[i]);
    }
}

int main(int argc, char **argv) {
    play_if_asked(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_limit_gives_enomem),
        cmocka_unit_test(options_may_be_typed_in_many_ways),
        cmocka_unit_test(a_bad_option_is_named),
        ISOLATED(a_seed_repeats_the_layout_and_canaries),
        cmocka_unit_test(walks_find_damage_to_a_block_that_is_never_freed),
        cmocka_unit_test(check_sizes_switches_off_that_check_alone),
        cmocka_unit_test(stats_are_printed_at_exit),
        cmocka_unit_test(help_lists_each_option),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

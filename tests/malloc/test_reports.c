/* What a report says: by default, with `stacks`, and with `guard`. Built without optimisation, so
 * that each function below has a frame. */
#include "frames.h"
#include "scenario.h"
#include "support/testing.h"

#include <locale.h>
#include <malloc.h>
#include <picket/malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
#define READ "read"
#define WROTE "wrote"
#else
#define READ "read or wrote"
#define WROTE READ
#endif

static char *make_block(size_t size) {
    return memset(malloc(size), 'x', size);
}

static void *drop_block(void *block) {
    free(block);
    return NULL;
}

static char *grow_block(char *block, size_t size) {
    return realloc(block, size);
}

static void churn(size_t size, size_t rounds) {
    for (size_t i = 0; i < rounds; i++) {
        free(malloc(size));
    }
}

static const unsigned long line_of_peek = __LINE__ + 2;
static char peek(const volatile char *address) {
    return *address;
}

static void poke(volatile char *address) {
    *address = '!';
}

static void overflow(void) {
    char *block = make_block(10);
    poke(block + 10);
    drop_block(block);
}

static void by_default_it_shows_the_fault_its_bytes_and_the_stack(void **state) {
    (void)state;
    const outcome result =
        assert_dies_saying(SIGABRT, "", overflow, "picket: overflow found by free at 0x");
    assert_says(&result, ", size 10, offset 10: ");
    assert_says(&result, "  78 78 78 78 78 78 78 78 78 78[21]");
    assert_says(&result, " xxxxxxxxxx!.....\n");
    assert_stack(result.errors, "found at:", "drop_block overflow play_if_asked main");
    assert_says(&result, "stacks=1");
}

static void overflow_beside_a_guard(void) {
    char *block = make_block(MIB - 1);
    poke(block + MIB - 1);
    drop_block(block);
}

static void the_bytes_stop_at_a_guard(void **state) {
    (void)state;
    assert_dies_saying(SIGABRT, "", overflow_beside_a_guard, "78[21] xxxxxxxxxxxxxxx!\n  found");
}

/* With check_every=1, a call of the heap from the report would find the damage, and report again.
 */
static void a_report_does_not_allocate(void **state) {
    (void)state;
    const outcome result = assert_dies_saying(SIGABRT, "check_every=1", overflow, "found by check");
    assert_stack(result.errors, "found at:", "drop_block overflow");
    assert_null(strstr(result.errors + 1, "picket: "));
}

static void write_after_free(void) {
    char *block = make_block(40);
    on_new_thread(drop_block, block);
    poke(block + 3);
    churn(40, 7000);
}

static void a_write_after_free_has_three_stacks(void **state) {
    (void)state;
    const outcome result = assert_dies_saying(SIGABRT, "stacks=1", write_after_free,
                                              "picket: write after free found by alloc");
    assert_says(&result, ", size 40, offset 3: ");
    assert_says(&result, " 00 00 00[21]00 ");
    assert_stack(result.errors, "found at:", "churn write_after_free");
    assert_stack(result.errors, "freed by thread", "drop_block");
    assert_stack(result.errors, "allocated by thread", "make_block write_after_free");
}

static void free_after_realloc(void) {
    char *block = grow_block(make_block(20), 21);
    grow_block(block, 5000);
    /* Enough others to make the history grow. */
    for (size_t i = 0; i < 2000; i++) {
        make_block(100);
    }
    drop_block(block);
}

static void a_double_free_names_the_first_one(void **state) {
    (void)state;
    static const char *const options[] = {"stacks=1", "guard=1"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const outcome result = assert_dies_saying(SIGABRT, options[i], free_after_realloc,
                                                  "picket: double free found by free");
        assert_says(&result, ", size 21: ");
        assert_stack(result.errors, "found at:", "drop_block free_after_realloc");
        assert_stack(result.errors, "freed by thread", "grow_block free_after_realloc");
        assert_stack(result.errors, "allocated by thread", "grow_block free_after_realloc");
    }
}

static void free_the_middle(void) {
    drop_block(make_block(100) + 24);
}

static void an_interior_pointer_names_its_block(void **state) {
    (void)state;
    const outcome result =
        assert_dies_saying(SIGABRT, "stacks=1", free_the_middle, "within the block at 0x");
    assert_says(&result, ", size 100\n");
    assert_stack(result.errors, "allocated by thread", "make_block free_the_middle");
    assert_null(strstr(result.errors, "freed by"));
}

static void read_after_free(void) {
    char *block = make_block(40);
    drop_block(block);
    churn(40, 4000);
    peek(block + 5);
}

static void guard_stops_a_read_after_free_at_its_instruction(void **state) {
    (void)state;
    const outcome result = assert_dies_saying(SIGSEGV, "guard=1", read_after_free,
                                              "picket: use after free found by guard page at 0x");
    assert_says(&result, ", size 40, offset 5: something " READ " freed memory\n");
    assert_int_equal(assert_stack(result.errors, "found at:", "peek read_after_free"),
                     line_of_peek);
    assert_stack(result.errors, "freed by thread", "drop_block read_after_free");
    assert_stack(result.errors, "allocated by thread", "make_block read_after_free");
}

static void read_past_the_end(void) {
    peek(make_block(48) + 48);
}

static void read_past_the_grown_end(void) {
    peek(grow_block(make_block(48), 300000) + 300000);
}

static void write_before_the_start(void) {
    poke(make_block(48) - 7);
}

static void free_with_wrong_size(void) {
    free_sized(make_block(48), 47);
}

static void guard_stops_an_access_beside_a_block(void **state) {
    (void)state;
    outcome result = assert_dies_saying(SIGSEGV, "guard=1", read_past_the_end,
                                        "picket: overflow found by guard page at 0x");
    assert_says(&result, ", size 48, offset 48: something " READ " past the end of the block\n");
    assert_stack(result.errors, "found at:", "peek read_past_the_end");
    assert_stack(result.errors, "allocated by thread", "make_block read_past_the_end");

    result = assert_dies_saying(SIGSEGV, "guard=1", read_past_the_grown_end, "offset 300000:");
    assert_stack(result.errors, "allocated by thread", "grow_block");

    result = assert_dies_saying(SIGSEGV, "guard=1:guard_front=1", write_before_the_start,
                                "picket: underflow found by guard page at 0x");
    assert_says(&result, ", offset -7: something " WROTE " before the start of the block\n");
}

static void guarded_blocks_keep_the_other_checks(void **state) {
    (void)state;
    assert_dies_saying(SIGABRT, "guard=1", overflow, "size 10, offset 10:");
    assert_dies_saying(SIGABRT, "guard=1:guard_front=1", overflow, "size 10, offset 10:");
    assert_dies_saying(SIGABRT, "guard=1", free_with_wrong_size, "wrong size found by free");
    assert_dies_saying(SIGABRT, "guard=1", free_the_middle, "invalid pointer found by free");
    assert_prints("guard=1:check_sizes=0", free_with_wrong_size, "");
}

static void count_guarded(void) {
    size_t guarded = 0;
    for (size_t i = 0; i < 4000; i++) {
        guarded += is_protected(grow_block(i % 2 ? NULL : make_block(1), 32) + 32);
    }
    (void)fprintf(stderr, "%zu", guarded);
}

static void guard_takes_one_block_in_n(void **state) {
    (void)state;
    assert_prints("guard=1", count_guarded, "4000");
    assert_in_range(strtoul(play("guard=10:seed=1", count_guarded).errors, NULL, 10), 300, 500);
}

static void churn_big_blocks(void) {
    for (size_t i = 0; i < 100; i++) {
        char *block = malloc(MIB);
        assert_non_null(block);
        block = realloc(block, 2 * MIB);
        assert_non_null(block);
        free(block);
    }
}

static void held_blocks_give_way_to_a_memory_limit(void **state) {
    (void)state;
    assert_prints("guard=1:memory_limit=8M:check_at_exit=1", churn_big_blocks, "");
}

static void read_null(void) {
    peek(opaque(NULL));
}

static void send_segv(void) {
    (void)raise(SIGSEGV);
}

static void read_own_protected_block(void) {
    char *block = valloc(page_size());
    mprotect(block, page_size(), PROT_NONE);
    peek(block);
}

static void other_segfaults_stay_as_they_were(void **state) {
    (void)state;
    scenario *const crashes[] = {read_null, send_segv, read_own_protected_block};
    for (size_t i = 0; i < COUNT_OF(crashes); i++) {
        const outcome result = assert_dies_saying(SIGSEGV, "guard=1", crashes[i], "");
        assert_null(strstr(result.errors, "picket"));
    }
}

static void leak_a_few(void) {
    for (size_t i = 0; i < 3; i++) {
        make_block(10);
    }
}

static void leak(void) {
    leak_a_few();
    grow_block(make_block(7), MIB);
    drop_block(make_block(500));
}

static void leaks_are_listed_by_site_largest_first(void **state) {
    (void)state;
    const outcome result = play("stacks=1", leak);
    assert_int_equal(result.status, 0);
    assert_says(&result, "picket: leaked at exit: 1048606 bytes in 4 blocks from 2 sites\n"
                         "  1048576 bytes in 1 block allocated at:\n");
    assert_stack(result.errors, "1048576 bytes in 1 block", "grow_block leak");
    assert_stack(result.errors, "30 bytes in 3 blocks", "make_block leak_a_few leak");
    assert_prints("guard=1", leak, "");
}

static void *freed_late;

__attribute__((destructor)) static void free_late(void) {
    free(freed_late);
}

static void leak_nothing(void) {
    assert_non_null(freopen("/dev/null", "w", stdout));
    (void)puts("this gets a buffer");
    /* Without its cache of converters, glibc keeps them in a tree with tagged links. */
    assert_int_equal(setenv("GCONV_PATH", "/", 1), 0);
    (void)setlocale(LC_ALL, "C.UTF-8");
    on_new_thread(drop_block, make_block(10));
    opaque(realloc(make_block(10), 0));
#ifdef __GLIBC__ /* musl runs destructors after every exit handler */
    freed_late = make_block(10);
#endif
}

static void what_libc_keeps_is_no_leak(void **state) {
    (void)state;
    assert_prints("stacks=1", leak_nothing, "");
    assert_prints("stacks=1:guard=1", leak_nothing, "");
}

static void log_path_takes_the_whole_report(void **state) {
    (void)state;
    char options[] = "stacks=1:log_path=report-XXXXXX";
    char *const path = strrchr(options, '=') + 1;
    const int log = mkstemp(path);
    const outcome result = assert_dies_saying(SIGABRT, options, overflow, "");
    char text[sizeof result.errors] = "";
    assert_true(read(log, text, sizeof text - 1) > 0);
    close(log);
    unlink(path);
    assert_null(strstr(result.errors, " 0x"));
    assert_stack(text, "allocated by thread", "make_block overflow");
}

static void overflow_elsewhere(void) {
    assert_int_equal(chdir("/proc"), 0);
    overflow();
}

static void a_relative_log_path_stays_where_the_program_started(void **state) {
    (void)state;
    char options[] = "log_path=picket-log-XXXXXX";
    char *const path = strrchr(options, '=') + 1;
    const int log = mkstemp(path);
    const outcome result = play(options, overflow_elsewhere);
    char text[sizeof result.errors] = "";
    const ssize_t length = read(log, text, sizeof text - 1);
    close(log);
    unlink(path);
    assert_null(strstr(result.errors, " 0x"));
    assert_true(length > 0);
    assert_non_null(strstr(text, "overflow found by free"));
}

int main(int argc, char **argv) {
    play_if_asked(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(by_default_it_shows_the_fault_its_bytes_and_the_stack),
        cmocka_unit_test(the_bytes_stop_at_a_guard),
        cmocka_unit_test(a_report_does_not_allocate),
        cmocka_unit_test(a_write_after_free_has_three_stacks),
        cmocka_unit_test(a_double_free_names_the_first_one),
        cmocka_unit_test(an_interior_pointer_names_its_block),
        cmocka_unit_test(guard_stops_a_read_after_free_at_its_instruction),
        cmocka_unit_test(guard_stops_an_access_beside_a_block),
        cmocka_unit_test(guarded_blocks_keep_the_other_checks),
        cmocka_unit_test(guard_takes_one_block_in_n),
        cmocka_unit_test(held_blocks_give_way_to_a_memory_limit),
        cmocka_unit_test(other_segfaults_stay_as_they_were),
        cmocka_unit_test(leaks_are_listed_by_site_largest_first),
        cmocka_unit_test(what_libc_keeps_is_no_leak),
        cmocka_unit_test(log_path_takes_the_whole_report),
        cmocka_unit_test(a_relative_log_path_stays_where_the_program_started),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

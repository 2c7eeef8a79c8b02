/* The classic contracts. Each runs in a child, since these interfaces start only once. */
#include "fixture.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "picket/classic.h"

static char output[8192];

static void expect_success(void (*action)(void)) {
    if (run_in_child(action, output, sizeof output) != 0) {
        fail_msg("%s", output);
    }
}

static void expect_abort(void (*action)(void), const char *words) {
    const int status = run_in_child(action, output, sizeof output);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    assert_non_null(strstr(output, words));
}

/* A bad write that reaches the heap, although ASan would stop it first. */
__attribute__((no_sanitize_address, noinline)) static void flip(char *byte) {
    *(volatile char *)byte ^= 1;
}

static void init(void) {
    const int page = (int)sysconf(_SC_PAGESIZE);
    assert_null(Mem_Alloc(1));
    assert_int_equal(Mem_Free(NULL), 0);
    assert_int_equal(Mem_Free(output), -1);
    assert_int_equal(Mem_Check(), 0);
    assert_int_equal(Mem_Init(0), -1);
    assert_int_equal(Mem_Init(-5), -1);
    assert_int_equal(Mem_Init(1), 0);
    assert_int_equal(Mem_Init(1), -1);
    assert_null(Mem_Alloc(-1));
    assert_null(Mem_Alloc(page));
    void *const most = Mem_Alloc(page / 8 * 7);
    assert_non_null(most);
    assert_int_equal((uintptr_t)most % 16, 0);
    assert_null(Mem_Alloc(page / 4));
    assert_int_equal(Mem_Free(most), 0);
    assert_non_null(Mem_Alloc(page / 8 * 7));
}

TEST(mem_init_maps_one_fixed_region_of_whole_pages) {
    expect_success(init);
}

static void bad_frees(void) {
    assert_int_equal(Mem_Init(65536), 0);
    char *const block = Mem_Alloc(100);
    assert_int_equal(Mem_Free(NULL), 0);
    assert_int_equal(Mem_Free(block + 16), -1);
    assert_int_equal(Mem_Free(block), 0);
    assert_int_equal(Mem_Free(block), -1);
    assert_int_equal(Mem_Check(), 0);
    assert_non_null(Mem_Alloc(60000));
}

TEST(a_second_mem_free_returns_minus_one_with_the_heap_intact) {
    expect_success(bad_frees);
    assert_non_null(strstr(output, "double free found by free"));
}

static void check_overflow(void) {
    assert_int_equal(Mem_Init(65536), 0);
    char *const block = Mem_Alloc(10);
    flip(block + 10);
    assert_int_equal(Mem_Check(), -1);
    assert_int_equal(Mem_Free(block), -1);
}

TEST(mem_check_says_which_rule_broke_and_where) {
    expect_success(check_overflow);
    assert_non_null(strstr(output, "overflow found by check"));
    assert_non_null(strstr(output, "size 10, offset 10"));
    assert_non_null(strstr(output, "broken rule 'canary'"));
}

static void growth(void) {
    uintptr_t total = 1;
    uintptr_t free_bytes = 1;
    uintptr_t free_blocks = 1;
    assert_null(getmem(0));
    freemem(NULL);
    check_heap();
    print_heap(stderr);
    get_mem_stats(&total, &free_bytes, &free_blocks);
    assert_int_equal(total + free_bytes + free_blocks, 0);

    void *blocks[200];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        const uintptr_t before = total;
        blocks[i] = getmem(1000);
        assert_true(i == 0 || blocks[i] > blocks[i - 1]);
        get_mem_stats(&total, NULL, NULL);
        assert_true(total == before || total >= before + 12000);
    }
    assert_null(getmem(UINTPTR_MAX));
    get_mem_stats(&total, &free_bytes, &free_blocks);
    const uintptr_t free_before = free_bytes;
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        freemem(blocks[i]);
    }
    get_mem_stats(&total, &free_bytes, &free_blocks);
    assert_int_equal(free_bytes, free_before + COUNT_OF(blocks) * 1008);
    check_heap();
}

TEST(getmem_grows_in_steps_and_counts_what_is_free) {
    expect_success(growth);
    assert_string_equal(output, "");
}

static void print_holes(void) {
    char *blocks[6];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = getmem(2000);
    }
    freemem(blocks[0]);
    freemem(blocks[2]);
    freemem(blocks[4]);
    print_heap(stderr);
    uintptr_t free_blocks = 0;
    get_mem_stats(NULL, NULL, &free_blocks);
    assert_int_equal(free_blocks, 4);
    assert_ptr_equal(getmem(2000), blocks[0]);
}

TEST(print_heap_lists_free_blocks_in_address_order) {
    expect_success(print_holes);
    uintmax_t last = 0;
    size_t lines = 0;
    for (char *line = strtok(output, "\n"); line != NULL; line = strtok(NULL, "\n"), lines++) {
        const uintmax_t address = strtoumax(line, &line, 16);
        const uintmax_t size = strtoumax(line, &line, 16);
        assert_true(address > last);
        assert_true(lines == 3 || size == 2016);
        assert_string_equal(line, lines == 2 ? " held" : "");
        last = address;
    }
    assert_int_equal(lines, 4);
}

static void check_write_after_free(void) {
    char *const block = getmem(100);
    freemem(block);
    flip(block + 50);
    check_heap();
}

static void free_twice(void) {
    void *const block = getmem(100);
    freemem(block);
    freemem(block);
}

static void free_before_any_getmem(void) {
    freemem(output);
}

TEST(the_growing_heap_aborts_on_a_fault) {
    expect_abort(check_write_after_free, "offset 50: something wrote to freed memory");
    expect_abort(free_twice, "double free");
    expect_abort(free_before_any_getmem, "invalid pointer");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        HEAP_TEST(mem_init_maps_one_fixed_region_of_whole_pages),
        HEAP_TEST(a_second_mem_free_returns_minus_one_with_the_heap_intact),
        HEAP_TEST(mem_check_says_which_rule_broke_and_where),
        HEAP_TEST(getmem_grows_in_steps_and_counts_what_is_free),
        HEAP_TEST(print_heap_lists_free_blocks_in_address_order),
        HEAP_TEST(the_growing_heap_aborts_on_a_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

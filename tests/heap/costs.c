/* What picket/heap.h promises of a call's work, seen in what the call leaves alone. */
#include "fixture.h"

static void ignore_lock(void *context) {
    (void)context;
}

TEST(without_wiping_a_request_does_not_write_its_block) {
    for (int locked = 0; locked < 2; locked++) {
        open_heap_with(65536, (picket_heap_options){.no_wipe = true,
                                                    .lock = locked ? ignore_lock : NULL,
                                                    .unlock = locked ? ignore_lock : NULL});
        unsigned char *const first = picket_heap_alloc(it.heap, 0);
        first[4000] = 1; /* past the high-water mark, so still the caller's */
        unsigned char *const block = picket_heap_alloc(it.heap, 8000);
        assert_true(block < first + 4000);
        assert_int_equal(first[4000], 1);
    }
}

/* Leaves two free blocks on a list, the first too small for `size`. Returns the second. */
static void *hide_a_fit(size_t size) {
    void *const fit = filled_block(size);
    filled_block(0);
    void *const misfit = filled_block(size - PICKET_HEAP_ALIGNMENT);
    filled_block(0);
    must_free(fit);
    release_held();
    must_free(misfit);
    release_held();
    return fit;
}

TEST(a_request_with_room_elsewhere_tries_only_the_first_block_of_its_list) {
    enum { SIZE = 4200 };
    open_heap(65536);
    void *const fit = hide_a_fit(SIZE);
    assert_ptr_not_equal(filled_block(SIZE), fit);
}

TEST(with_few_lists_a_request_searches_its_own_before_fresh_memory) {
    enum { SIZE = 56 };
    for (uint16_t lists = 1; lists <= 3; lists++) {
        open_heap_with(65536, (picket_heap_options){.lists = lists});
        void *const fit = hide_a_fit(SIZE);
        assert_ptr_equal(filled_block(SIZE), fit);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        HEAP_TEST(without_wiping_a_request_does_not_write_its_block),
        HEAP_TEST(a_request_with_room_elsewhere_tries_only_the_first_block_of_its_list),
        HEAP_TEST(with_few_lists_a_request_searches_its_own_before_fresh_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

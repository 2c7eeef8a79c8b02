/* The nursery saves pages, and hides no freed block from the rechecks. */
#include "malloc/layout.h"
#include "support/testing.h"

#include <unistd.h>

enum { MOST_LOANS = 128, LARGEST_LENT = 4606, PROMISED_CALLS = 500, PROMISED_BYTES = 256 * 1024 };

static const size_t sizes[] = {1, 62, 63, 190, 574, 1000, 1790, 1791, 4096, LARGEST_LENT};

static picket_fault reported;

static void record_fault(const picket_fault *fault, void *unused) {
    (void)unused;
    reported = *fault;
}

static thread_context *attach_to_new(void) {
    instance_config config = picket_instance_defaults((size_t)sysconf(_SC_PAGESIZE));
    config.on_fault = record_fault;
    reported.kind = PICKET_OK;
    instance *heap = picket_instance_create(&config);
    assert_non_null(heap);
    return picket_instance_attach(heap);
}

static void check_and_destroy(instance *heap) {
    assert_int_equal(picket_instance_check(heap, true, NULL), PICKET_OK);
    picket_instance_destroy(heap);
}

static bool is_lent(const thread_context *thread, const void *block) {
    return view_at(thread->heap, block)->class_id < NURSERY_CLASSES;
}

static size_t use_up_loans(thread_context *thread, size_t size) {
    for (size_t loans = 0; loans <= MOST_LOANS; loans++) {
        void *block = picket_instance_alloc(thread, size);
        const bool was_lent = is_lent(thread, block);
        picket_instance_free(thread, block);
        if (!was_lent) {
            return loans;
        }
    }
    return SIZE_MAX;
}

static void the_first_block_of_each_class_comes_from_five_slabs(void **state) {
    (void)state;
    thread_context *thread = attach_to_new();
    for (size_class id = class_for_request(0); id <= class_for_request(LARGEST_LENT); id++) {
        assert_true(
            is_lent(thread, picket_instance_alloc(thread, class_slot_size(id) - SLOT_OVERHEAD)));
    }
    assert_int_equal(picket_instance_statistics(thread->heap).used_bytes, 5 * UNIT_BYTES);
    check_and_destroy(thread->heap);
}

static void a_size_in_use_soon_gets_slabs_of_its_own(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        thread_context *thread = attach_to_new();
        assert_in_range(use_up_loans(thread, sizes[i]), 3, MOST_LOANS);
        assert_int_equal(use_up_loans(thread, sizes[i]), 0);
        check_and_destroy(thread->heap);
    }
}

static void it_lends_only_plain_small_blocks_to_the_first_context(void **state) {
    (void)state;
    thread_context *first = attach_to_new();
    assert_false(is_lent(first, picket_instance_alloc(picket_instance_attach(first->heap), 10)));
    assert_false(is_lent(first, picket_instance_alloc_aligned(first, 128, 100)));
    assert_false(is_lent(first, picket_instance_alloc(first, LARGEST_LENT + 1)));
    assert_true(is_lent(first, picket_instance_alloc(first, 10)));
    check_and_destroy(first->heap);
}

static void a_lent_block_grows_in_place_but_not_for_ever(void **state) {
    (void)state;
    thread_context *thread = attach_to_new();
    void *const block = picket_instance_alloc(thread, 200);
    assert_ptr_equal(picket_instance_realloc(thread, block, 500), block);
    size_t calls = 1;
    while (calls <= MOST_LOANS && picket_instance_realloc(thread, block, 500) == block) {
        calls++;
    }
    assert_in_range(calls, 2, MOST_LOANS);
    check_and_destroy(thread->heap);
}

static void assert_churn_finds_a_write_to(char *freed, thread_context *thread, size_t size) {
    *freed = '!';
    for (size_t i = 0;
         reported.kind == PICKET_OK && (i < PROMISED_CALLS || i * size < PROMISED_BYTES); i++) {
        picket_instance_free(thread, picket_instance_alloc(thread, size));
    }
    assert_int_equal(reported.kind, PICKET_WRITE_AFTER_FREE);
    assert_ptr_equal(reported.block, freed);
    check_and_destroy(thread->heap);
}

/* Whichever of three contexts frees it, from a queue or from its slab, and whichever goes on. */
static void a_lent_block_is_rechecked_after_its_size_has_moved_on(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(sizes) * 3 * 3 * 2; i++) {
        const size_t size = sizes[i / 18];
        thread_context *threads[3] = {attach_to_new()};
        threads[1] = picket_instance_attach(threads[0]->heap);
        threads[2] = picket_instance_attach(threads[0]->heap);
        char *const block = picket_instance_alloc(threads[0], size);
        void *const later = picket_instance_alloc(threads[0], size);
        assert_true(is_lent(threads[0], block));
        use_up_loans(threads[0], size);
        thread_context *const freer = threads[i / 6 % 3];
        picket_instance_free(freer, block);
        if (i % 2 == 1) {
            picket_instance_free(freer, later);
            picket_instance_trim(freer);
        }
        assert_churn_finds_a_write_to(block, threads[i / 2 % 3], size);
    }
}

/* A sleeping context must be seen twice, which leaves no time for a whole period after the loans.
 */
static void loans_do_not_put_off_the_recheck_of_another_context(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        thread_context *first = attach_to_new();
        thread_context *sleeper = picket_instance_attach(first->heap);
        char *const block = picket_instance_alloc(sleeper, sizes[i]);
        picket_instance_free(sleeper, block);
        assert_churn_finds_a_write_to(block, first, sizes[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_block_of_each_class_comes_from_five_slabs),
        cmocka_unit_test(a_size_in_use_soon_gets_slabs_of_its_own),
        cmocka_unit_test(it_lends_only_plain_small_blocks_to_the_first_context),
        cmocka_unit_test(a_lent_block_grows_in_place_but_not_for_ever),
        cmocka_unit_test(a_lent_block_is_rechecked_after_its_size_has_moved_on),
        cmocka_unit_test(loans_do_not_put_off_the_recheck_of_another_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Defences that can weaken without any call giving a wrong result. */
#include "malloc/layout.h"
#include "support/testing.h"

#include <unistd.h>

/* The later bytes of a canary are less well mixed. */
enum { BLOCKS = 256, LARGE_BYTES = 200000, MIXED_BYTES = 4 };

static instance_config defaults(void) {
    return picket_instance_defaults((size_t)sysconf(_SC_PAGESIZE));
}

static thread_context *attach_to_new(instance_config config) {
    instance *heap = picket_instance_create(&config);
    assert_non_null(heap);
    return picket_instance_attach(heap);
}

static void a_canarys_first_bytes_vary_from_block_to_block(void **state) {
    (void)state;
    static const size_t sizes[] = {16, LARGE_BYTES};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        thread_context *thread = attach_to_new(defaults());
        bool seen[MIXED_BYTES][256] = {{false}};
        size_t values[MIXED_BYTES] = {0};
        for (size_t count = 0; count < BLOCKS; count++) {
            const unsigned char *block = picket_instance_alloc(thread, sizes[i]);
            for (size_t at = 0; at < MIXED_BYTES; at++) {
                const unsigned char byte = block[sizes[i] + at];
                assert_true(byte >= 0x80);
                values[at] += !seen[at][byte];
                seen[at][byte] = true;
            }
        }
        for (size_t at = 0; at < MIXED_BYTES; at++) {
            assert_in_range(values[at], 16, 128);
        }
        picket_instance_destroy(thread->heap);
    }
}

static void the_seed_keys_the_canaries_and_the_shuffle(void **state) {
    (void)state;
    uint64_t keys[2];
    uint16_t places[2][BLOCKS];
    for (size_t i = 0; i < 2; i++) {
        instance_config config = defaults();
        config.seed = i + 1;
        thread_context *thread = attach_to_new(config);
        keys[i] = thread->canary_key;
        for (size_t count = 0; count < BLOCKS; count++) {
            places[i][count] = (uint16_t)(uintptr_t)picket_instance_alloc(thread, 16);
        }
        picket_instance_destroy(thread->heap);
    }
    assert_int_not_equal(keys[0], keys[1]);
    assert_memory_not_equal(places[0], places[1], sizeof places[0]);
}

static bool refuse_guard(void *context, void *start, size_t length) {
    (void)context, (void)start, (void)length;
    return false;
}

static bool count_guard(void *guards, void *start, size_t length, bool accessible) {
    *(size_t *)guards += !accessible;
    return picket_system_pages.protect(NULL, start, length, accessible);
}

static void unmapping_a_block_returns_its_guards_to_the_budget(void **state) {
    (void)state;
    instance_config config = defaults();
    config.pages.guard = refuse_guard;
    size_t guards = 0;
    config.pages.protect = count_guard;
    config.pages_context = &guards;
    config.kept_ranges = 0;
    config.mapping_budget = 16;
    thread_context *thread = attach_to_new(config);
    for (size_t count = 0; count < 2 * config.mapping_budget; count++) {
        guards = 0;
        void *block = picket_instance_alloc(thread, LARGE_BYTES);
        assert_in_range(guards, 2, 4); /* the first block's record may need a mapping too */
        assert_int_equal(picket_instance_free(thread, block), PICKET_OK);
    }
    picket_instance_destroy(thread->heap);
}

static void the_block_just_freed_is_the_last_resort(void **state) {
    (void)state;
    instance_config config = defaults();
    config.slab_slots = 1;
    config.memory_limit = UNIT_BYTES;
    thread_context *thread = attach_to_new(config);
    void *block = picket_instance_alloc(thread, 100);
    assert_non_null(block);
    assert_int_equal(picket_instance_free(thread, block), PICKET_OK);
    assert_non_null(picket_instance_alloc(thread, 100));
    picket_instance_destroy(thread->heap);
}

static void the_walker_needs_no_place_for_its_fault(void **state) {
    (void)state;
    thread_context *thread = attach_to_new(defaults());
    ((unsigned char *)picket_instance_alloc(thread, 100))[100] ^= 1;
    assert_int_equal(picket_instance_check(thread->heap, true, NULL), PICKET_OVERFLOW);
    picket_instance_destroy(thread->heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_canarys_first_bytes_vary_from_block_to_block),
        cmocka_unit_test(the_seed_keys_the_canaries_and_the_shuffle),
        cmocka_unit_test(unmapping_a_block_returns_its_guards_to_the_budget),
        cmocka_unit_test(the_block_just_freed_is_the_last_resort),
        cmocka_unit_test(the_walker_needs_no_place_for_its_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

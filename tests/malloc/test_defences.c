/* Defences that can weaken without any call giving a wrong result. */
#include "malloc/slot.h"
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

/* Counts the different distances from one new block to the next, and how often it is one slot. */
static void placement_is_shuffled_within_runs_of_eight(void **state) {
    (void)state;
    enum { COUNT = 4000, SLOT_BYTES = 16, REACH = 15 };
    thread_context *thread = attach_to_new(defaults());
    size_t seen[2 * REACH + 1] = {0};
    intptr_t last = 0;
    for (size_t count = 0; count < COUNT; count++) {
        const intptr_t place = (intptr_t)picket_instance_alloc(thread, 1) / SLOT_BYTES;
        if (place - last >= -REACH && place - last <= REACH) {
            seen[place - last + REACH]++;
        }
        last = place;
    }
    for (int distance = -7; distance <= 7; distance++) {
        assert_in_range(seen[distance + REACH], distance != 0, COUNT / 7);
    }
    picket_instance_destroy(thread->heap);
}

static void growing_batches_leave_no_short_runs(void **state) {
    (void)state;
    enum { RUNS = 250, RUN = 8, SLOT_BYTES = 16 };
    thread_context *thread = attach_to_new(defaults());
    for (size_t run = 0; run < RUNS; run++) {
        for (size_t count = 0; count < RUN; count++) {
            const unsigned char *block = picket_instance_alloc(thread, 1);
            const size_t index = (size_t)(block - view_at(thread->heap, block)->slots) / SLOT_BYTES;
            assert_int_equal(index / RUN, run);
        }
    }
    picket_instance_destroy(thread->heap);
}

/* Every offset from before a slab to past it, for slot sizes with each odd factor. */
static void only_the_start_of_a_slot_passes_for_one(void **state) {
    (void)state;
    thread_context *thread = attach_to_new(defaults());
    for (size_class class_id = 0; class_id < CLASS_COUNT; class_id++) {
        const size_t slot_size = class_slot_size(class_id);
        const slab_view *view =
            view_at(thread->heap, picket_instance_alloc(thread, slot_size - SLOT_OVERHEAD));
        const ptrdiff_t span = (ptrdiff_t)(view->slot_count * slot_size);
        for (ptrdiff_t offset = -UNIT_BYTES; offset < span + UNIT_BYTES; offset++) {
            const size_t index = index_for(view, (uintptr_t)offset);
            const bool is_start = offset >= 0 && offset < span && (size_t)offset % slot_size == 0;
            if (is_start ? index != (size_t)offset / slot_size : index < view->slot_count) {
                fail_msg("offset %td in slots of %zu gives index %zu", offset, slot_size, index);
            }
        }
    }
    picket_instance_destroy(thread->heap);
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

static void pages_that_a_shrunk_block_gave_back_are_not_idle_later(void **state) {
    (void)state;
    enum { SHRUNK_BYTES = 3 * LARGE_BYTES / 4 };
    thread_context *thread = attach_to_new(defaults());
    void *block = picket_instance_alloc(thread, LARGE_BYTES);
    assert_ptr_equal(picket_instance_realloc(thread, block, SHRUNK_BYTES), block);
    assert_int_equal(picket_instance_free(thread, block), PICKET_OK);
    assert_int_equal(picket_instance_statistics(thread->heap).idle_bytes,
                     round_up(SHRUNK_BYTES, defaults().page_size));
    picket_instance_destroy(thread->heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_canarys_first_bytes_vary_from_block_to_block),
        cmocka_unit_test(the_seed_keys_the_canaries_and_the_shuffle),
        cmocka_unit_test(placement_is_shuffled_within_runs_of_eight),
        cmocka_unit_test(growing_batches_leave_no_short_runs),
        cmocka_unit_test(only_the_start_of_a_slot_passes_for_one),
        cmocka_unit_test(unmapping_a_block_returns_its_guards_to_the_budget),
        cmocka_unit_test(the_block_just_freed_is_the_last_resort),
        cmocka_unit_test(the_walker_needs_no_place_for_its_fault),
        cmocka_unit_test(pages_that_a_shrunk_block_gave_back_are_not_idle_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

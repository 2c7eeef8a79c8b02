/* The model's containers and patterns, against plain arrays. */
#include "script/model.h"

#include <string.h>

#include "script/mix.h"
#include "script/pattern.h"
#include "scripts.h"

enum { PLACES = 300, SPACING = 32, STEPS = 20000 };

static void the_tree_agrees_with_an_array(void **state) {
    (void)state;
    model heap = {.memory = &script_hosted_memory};
    model_block *blocks[PLACES] = {0};
    size_t count = 0;
    for (uint64_t step = 0; step < STEPS; step++) {
        const size_t place = 1 + (size_t)(script_mix(2 * step) % (PLACES - 1));
        if (blocks[place] == NULL) {
            blocks[place] = model_add(&heap, place * SPACING, SPACING / 2);
            count++;
        } else {
            model_mark_freed(&heap, blocks[place]);
            model_forget(&heap, blocks[place]);
            blocks[place] = NULL;
            count--;
        }
        assert_int_equal(heap.live_bytes, count * SPACING / 2);

        const size_t probe = (size_t)(script_mix(2 * step + 1) % (PLACES * SPACING));
        size_t below = probe / SPACING;
        while (below > 0 && blocks[below] == NULL) {
            below--;
        }
        size_t above = (probe + SPACING / 2) / SPACING;
        while (above < PLACES && blocks[above] == NULL) {
            above++;
        }
        assert_ptr_equal(model_at_or_before(&heap, probe), blocks[below]);
        assert_ptr_equal(model_reaching(&heap, probe), above < PLACES ? blocks[above] : NULL);
    }
    model_release(&heap);
}

static void a_variable_keeps_its_address_but_not_its_block(void **state) {
    (void)state;
    model heap = {.memory = &script_hosted_memory};
    model_block *const first = model_add(&heap, 64, 8);
    first->serial = 1;
    assert_true(model_set(&heap, SCRIPT_ID_MAX, first));
    model_mark_freed(&heap, first);
    model_forget(&heap, first);
    model_add(&heap, 128, 8)->serial = 2; /* in the same record */

    const model_variable variable = model_get(&heap, SCRIPT_ID_MAX);
    assert_int_equal(variable.address, 64);
    assert_null(model_live_block(&variable));
    assert_int_equal(model_get(&heap, 7).address, 0);
    model_release(&heap);
}

static void the_id_map_keeps_every_key(void **state) {
    (void)state;
    id_map map = {0};
    for (uint32_t i = 0; i < STEPS; i++) {
        assert_true(id_map_put(&map, (uint64_t)i << 32, i, &script_hosted_memory));
    }
    for (uint32_t i = 0, value = 0; i < STEPS; i++) {
        assert_true(id_map_get(&map, (uint64_t)i << 32, &value));
        assert_int_equal(value, i);
        assert_false(id_map_get(&map, ((uint64_t)i << 32) + 1, &value));
    }
    id_map_release(&map, &script_hosted_memory);
}

static void a_pattern_shows_any_changed_byte(void **state) {
    (void)state;
    uint8_t bytes[40];
    for (size_t size = 1; size <= sizeof bytes; size++) {
        for (size_t changed = 0; changed < size; changed++) {
            pattern_fill(bytes, 9, 0, changed);
            pattern_fill(bytes, 9, changed, size);
            assert_int_equal(pattern_first_change(bytes, 9, 0, size), size);
            assert_null(memchr(bytes, 0, size));
            bytes[changed] ^= 0x40;
            assert_int_equal(pattern_first_change(bytes, 9, 0, size), changed);

            memset(bytes, 0, size);
            assert_int_equal(pattern_first_remnant(bytes, 9, 0, size), size);
            bytes[changed] = 1;
            assert_int_equal(pattern_first_nonzero(bytes, size), changed);
        }
    }
    pattern_fill(bytes, 9, 16, 24);
    assert_int_equal(pattern_first_remnant(bytes, 9, 0, sizeof bytes), 16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tree_agrees_with_an_array),
        cmocka_unit_test(a_variable_keeps_its_address_but_not_its_block),
        cmocka_unit_test(the_id_map_keeps_every_key),
        cmocka_unit_test(a_pattern_shows_any_changed_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

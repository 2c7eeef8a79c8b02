/* What only an instance can show: other page sizes, and its configuration. */
#include "malloc/instance.h"
#include "process.h"
#include "sizes.h"
#include "support/testing.h"

#include <string.h>

/* The system's pages as a kernel with bigger ones would serve them. The context is their size. */
static void assert_whole_pages(void *context, const void *start, size_t length) {
    assert_int_equal(((uintptr_t)start | length) % *(size_t *)context, 0);
}

static void *map(void *context, size_t length, size_t alignment, size_t lead) {
    const size_t page = *(size_t *)context;
    assert_whole_pages(context, (void *)lead, length);
    return picket_system_pages.map(NULL, length, alignment < page ? page : alignment, lead);
}

static bool unmap(void *context, void *start, size_t length) {
    assert_whole_pages(context, start, length);
    return picket_system_pages.unmap(NULL, start, length);
}

static bool discard(void *context, void *start, size_t length) {
    assert_whole_pages(context, start, length);
    return picket_system_pages.discard(NULL, start, length);
}

static bool protect(void *context, void *start, size_t length, bool accessible) {
    assert_whole_pages(context, start, length);
    return picket_system_pages.protect(NULL, start, length, accessible);
}

static bool guard(void *context, void *start, size_t length) {
    assert_whole_pages(context, start, length);
    return picket_system_pages.guard(NULL, start, length);
}

static bool move(void *context, void *from, size_t length, void *to, size_t new_length) {
    assert_whole_pages(context, from, length);
    assert_whole_pages(context, to, new_length);
    return picket_system_pages.move(NULL, from, length, to, new_length);
}

static void count_fault(const picket_fault *fault, void *count) {
    (void)fault;
    ++*(size_t *)count;
}

static void assert_edge_is_watched(thread_context *thread, char *block, ptrdiff_t offset) {
    if (!is_protected(block + offset)) {
        block[offset] ^= 1;
        assert_int_equal(picket_instance_free(thread, block),
                         offset < 0 ? PICKET_UNDERFLOW : PICKET_OVERFLOW);
        block[offset] ^= 1;
    }
}

static void run_with_pages(size_t page, bool with_guards) {
    size_t faults = 0;
    instance_config config = picket_instance_defaults(page);
    config.pages = (page_source){.map = map,
                                 .unmap = unmap,
                                 .discard = discard,
                                 .protect = protect,
                                 .guard = guard,
                                 .move = move};
    config.pages_context = &page;
    config.on_fault = count_fault;
    config.fault_context = &faults;
    config.idle_limit = MIB;
    config.mapping_budget = with_guards ? config.mapping_budget : 0;
    instance *heap = picket_instance_create(&config);
    assert_non_null(heap);
    thread_context *thread = picket_instance_attach(heap);

    char *grown = NULL;
    size_t grown_size = 0;
    for (size_t size = 1; size < 6 * MIB; size = size < MIB / 4 ? next_edge_size(size) : size * 2) {
        char *block = picket_instance_alloc_aligned(thread, size % 2 ? 16 : page, size);
        assert_int_equal((uintptr_t)block % (size % 2 ? 16 : page), 0);
        assert_all_bytes(block, size, 0);
        memset(block, 'x', size);
        assert_edge_is_watched(thread, block, -1);
        assert_edge_is_watched(thread, block, (ptrdiff_t)size);
        faults = 0;
        assert_int_equal(picket_instance_free(thread, block), PICKET_OK);

        grown = picket_instance_realloc(thread, grown, size);
        assert_all_bytes(grown, grown_size, 'y');
        memset(grown, 'y', grown_size = size);
        assert_int_equal(faults, 0);
    }
    assert_all_bytes(picket_instance_realloc(thread, grown, 200001), 200001, 'y');
    assert_true(picket_instance_trim(thread));
    assert_int_equal(picket_instance_check(heap, true, NULL), PICKET_OK);
    picket_instance_destroy(heap);
}

static void works_with_pages_of_4_16_and_64_kib(void **state) {
    (void)state;
    for (size_t page = page_size(); page <= 64 * KIB; page *= 4) {
        run_with_pages(page, true);
        run_with_pages(page, false);
    }
}

#define assert_creation_refuses(field, value)                                                      \
    do {                                                                                           \
        instance_config config = picket_instance_defaults(page_size());                            \
        config.field = value;                                                                      \
        assert_null(picket_instance_create(&config));                                              \
    } while (0)

static void a_wrong_limit_fails_creation(void **state) {
    (void)state;
    assert_creation_refuses(page_size, 2048);
    assert_creation_refuses(page_size, 12 * KIB);
    assert_creation_refuses(page_size, 128 * KIB);
    assert_creation_refuses(small_limit, SMALL_LIMIT_MAX + 1);
    assert_creation_refuses(slab_slots, 0);
    assert_creation_refuses(queue_slots, 1);
    assert_creation_refuses(queue_slots, 6);
    assert_creation_refuses(segment_units, 0);
    assert_creation_refuses(segment_units, SEGMENT_UNITS + 1);
    assert_creation_refuses(directory_buckets, 0);
    assert_creation_refuses(directory_buckets, 3);
    assert_creation_refuses(recheck_period, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(works_with_pages_of_4_16_and_64_kib),
        cmocka_unit_test(a_wrong_limit_fails_creation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The allocator lives within the system's limits, and gives memory back. */
#include "kernel.h"
#include "process.h"
#include "support/testing.h"

#include <errno.h>
#include <malloc.h>
#include <picket/malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The cap on idle memory, and room for metadata and for the kernel's inexact count. */
#define IDLE_ALLOWANCE ((32 + 12) * MIB)

static const size_t one_size_a_path[] = {48, 3000, 60000, 200000, 5 * MIB};

/* Blocks that are linked through their first word, so that keeping them costs nothing. */
typedef struct chain {
    void *head;
    size_t size;
    size_t count;
} chain;

static chain allocate_chain(size_t size, size_t count, bool touch) {
    chain blocks = {NULL, size, 0};
    for (void **block; blocks.count < count && (block = malloc(size)); blocks.count++) {
        memset(block, 'x', touch ? size : 0);
        *block = blocks.head;
        blocks.head = block;
    }
    return blocks;
}

static chain whole_chain(size_t size, size_t count, bool touch) {
    const chain blocks = allocate_chain(size, count, touch);
    assert_int_equal(blocks.count, count);
    return blocks;
}

static void free_chain(chain blocks) {
    while (blocks.head) {
        void *next = *(void **)blocks.head;
        free(blocks.head);
        blocks.head = next;
    }
}

/* Each size follows another's exhaustion, so memory must also pass between sizes. */
static void exhaust_limit(bool data_only) {
    const size_t used = data_only ? 2 * MIB : mapped_bytes();
    const size_t room = 96 * MIB;
    const struct rlimit limit = {used + room, used + room};
    assert_int_equal(setrlimit(data_only ? RLIMIT_DATA : RLIMIT_AS, &limit), 0);
    skip_unless(mmap(NULL, GIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    const size_t sizes[] = {1000, 5 * MIB, 60000, 200000, 70 * MIB, 200};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        errno = 0;
        const chain blocks = allocate_chain(sizes[i], SIZE_MAX, false);
        assert_int_equal(errno, ENOMEM);
        assert_in_range(blocks.count * sizes[i], room * 6 / 10, used + room);
        free_chain(blocks);
    }
    assert_int_equal(picket_malloc_check(NULL), PICKET_OK);
}

static void most_of_a_data_limit_is_allocatable(void) {
    exhaust_limit(true);
}

static void most_of_an_address_space_limit_is_allocatable(void) {
    exhaust_limit(false);
}

static void works_after_mlockall(void) {
    skip_unless(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    for (size_t size = 8; size < MIB; size *= 3) {
        free(filled_block(size));
        assert_all_bytes(calloc(size, 1), size, 0);
    }
    assert_in_range(resident_bytes(), 0, 64 * MIB);
}

static void resident_memory_falls_during_free(void) {
    const size_t before = resident_bytes();
    for (size_t i = 0; i < COUNT_OF(one_size_a_path); i++) {
        const size_t size = one_size_a_path[i];
        const chain blocks = whole_chain(size, 80 * MIB / size, true);
        assert_true(resident_bytes() > 70 * MIB);
        free_chain(blocks);
        assert_in_range(resident_bytes(), 0, before + IDLE_ALLOWANCE);
    }
}

static void trim_returns_idle_memory(void) {
    const size_t before = resident_bytes();
    for (size_t i = 0; i < COUNT_OF(one_size_a_path); i++) {
        free_chain(whole_chain(one_size_a_path[i], 16 * MIB / one_size_a_path[i], true));
    }
    assert_int_equal(malloc_trim(0), 1);
    assert_in_range(resident_bytes(), 0, before + 8 * MIB);
    assert_int_equal(malloc_trim(0), 0);
}

static void idle_memory_adds_little_to_the_peak(void) {
    const size_t before = resident_bytes();
    free_chain(whole_chain(MIB, 24, true));
    whole_chain(1000, 24 * MIB / 1000, true);
    assert_in_range(resident_bytes(), 0, before + 34 * MIB);
}

static long page_faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

static void a_freed_large_block_lends_its_pages_but_not_its_address(void) {
    const chain first = whole_chain(MIB, 1, true);
    free_chain(first);
    const long faults = page_faults();
    assert_ptr_not_equal(whole_chain(MIB, 1, true).head, first.head);
    assert_in_range(page_faults() - faults, 0, MIB / page_size() / 2);
}

static void a_big_calloc_touches_no_pages(void) {
    const size_t before = resident_bytes();
    void *block = calloc(GIB, 1);
    assert_non_null(block);
    assert_in_range(resident_bytes(), 0, before + 8 * MIB);
    free(block);
    assert_in_range(resident_bytes(), 0, before + 8 * MIB);
}

static chain owners_blocks;
static pthread_barrier_t allocated;

static void *allocate_and_exit(void *unused) {
    owners_blocks = whole_chain(200, 80 * MIB / 200, true);
    return unused;
}

static void *allocate_and_sleep(void *unused) {
    allocate_and_exit(unused);
    pthread_barrier_wait(&allocated);
    pause();
    return unused;
}

static void free_the_owners_blocks(size_t before) {
    const size_t peak = resident_bytes();
    free_chain(owners_blocks);
    assert_in_range(resident_bytes(), 0, before + IDLE_ALLOWANCE);
    whole_chain(1000, 80 * MIB / 1000, true);
    assert_in_range(resident_bytes(), 0, peak + 12 * MIB);
}

static void memory_of_an_exited_thread_comes_back(void) {
    const size_t before = resident_bytes();
    on_new_thread(allocate_and_exit, NULL);
    free_the_owners_blocks(before);
}

static void memory_of_a_sleeping_thread_comes_back(void) {
    const size_t before = resident_bytes();
    pthread_t owner;
    pthread_barrier_init(&allocated, NULL, 2);
    assert_int_equal(pthread_create(&owner, NULL, allocate_and_sleep, NULL), 0);
    pthread_barrier_wait(&allocated);
    free_the_owners_blocks(before);
}

/* Counts the bytes that moves could have copied, which no load on the machine changes. */
static void growing_by_one_element_is_amortised_linear(void) {
    enum { STEP = 24 };
    char *buffers[2] = {NULL, NULL};
    size_t moved = 0;
    for (size_t size = 0; size < 12 * MIB; size += STEP) {
        for (size_t i = 0; i < COUNT_OF(buffers); i++) {
            const uintptr_t old = (uintptr_t)buffers[i];
            buffers[i] = realloc(buffers[i], size + STEP);
            assert_non_null(buffers[i]);
            memset(buffers[i] + size, 'x', STEP);
            moved += (uintptr_t)buffers[i] == old ? 0 : size;
        }
        assert_in_range(moved / COUNT_OF(buffers), 0, 16 * size);
    }
    assert_all_bytes(buffers[0], 12 * MIB, 'x');
}

static bool kernel_has_guard_regions(void) {
    void *page = mmap(NULL, page_size(), PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return madvise(page, page_size(), ADVICE_GUARD_INSTALL) == 0 && is_protected(page);
}

static bool has_guards(const char *block, size_t size) {
    const size_t page = page_size();
    bool before = false;
    bool after = false;
    /* A block may have room to grow, or have shrunk. */
    for (size_t distance = 0; distance <= size; distance += page) {
        before = before || (distance <= page && is_protected(block - 1 - distance));
        after = after || is_protected(block + size + distance);
    }
    return before && after;
}

static void large_blocks_lie_between_guards(void) {
    enum { BLOCKS = 200 };
    const size_t mappings = mapping_count();
    for (size_t i = 0; i < BLOCKS; i++) {
        const size_t size = 256 * KIB + i * 1001;
        assert_true(has_guards(malloc(size), size));
    }
    if (kernel_has_guard_regions()) {
        assert_in_range(mapping_count() - mappings, 0, BLOCKS / 4);
    }
    /* Moving pages does cost mappings, within the budget. */
    for (size_t i = 0; i < BLOCKS; i++) {
        const size_t size = 256 * KIB + i * 1001;
        assert_true(has_guards(realloc(malloc(size / 2 << i % 6), size), size));
    }
}

/* Through the sizes at which room to grow is rounded to huge pages. */
static void the_back_guard_follows_a_block_that_is_resized(void) {
    char *block = NULL;
    size_t size = 140 * KIB;
    for (; size < 12 * MIB; size += size / 9) {
        assert_true(has_guards(block = realloc(block, size), size));
        char *const other = malloc(size);
        assert_true(has_guards(other, size));
        free(other);
    }
    for (; size > 140 * KIB; size -= size / 7) {
        assert_true(has_guards(block = realloc(block, size), size));
    }
    free(block);
}

static void a_block_that_wavers_in_size_settles(void) {
    char *block = NULL;
    for (size_t size = 140 * KIB; size < 12 * MIB; size += size / 9) {
        size_t moves = 0;
        for (size_t step = 0; step < 20; step++) {
            const uintptr_t before = (uintptr_t)block;
            block = realloc(block, size + step % 2 * 2 * page_size());
            moves += (uintptr_t)block != before;
        }
        assert_in_range(moves, 0, 3);
    }
    free(block);
}

static void a_run_through_small_blocks_meets_a_guard(void) {
    const chain blocks = whole_chain(1000, 32 * MIB / 1000, false);
    size_t index = 0;
    for (char *block = blocks.head; block; block = *(char **)block, index++) {
        size_t distance = 0;
        while (index % 4000 == 0 && !is_protected(block + distance)) {
            distance += page_size();
            assert_in_range(distance, 0, 8 * MIB);
        }
    }
}

static size_t mapping_limit(void) {
    char text[32] = "";
    FILE *file = fopen("/proc/sys/vm/max_map_count", "r");
    skip_unless(file && fgets(text, sizeof text, file));
    (void)fclose(file);
    return strtoul(text, NULL, 10);
}

static void gives_up_guards_before_it_fails(void) {
    const size_t limit = mapping_limit();
    skip_unless(limit < 100000);
    const size_t pairs = (limit - mapping_count() - 200) / 2;
    char *pages =
        mmap(NULL, 2 * pairs * page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < pairs; i++) {
        assert_int_equal(mprotect(pages + 2 * i * page_size(), page_size(), PROT_READ), 0);
    }
    for (size_t round = 0; round < 2; round++) {
        const chain large = whole_chain(200000, 1000, false);
        const chain small = whole_chain(20000, 1000, false);
        free_chain(large);
        free_chain(small);
    }
    assert_int_equal(picket_malloc_check(NULL), PICKET_OK);
}

static void hold_many(size_t size, size_t count) {
    const chain blocks = whole_chain(size, count, false);
    assert_in_range(mapping_count(), 0, mapping_limit() * 3 / 4);
    assert_int_equal(picket_malloc_check(NULL), PICKET_OK);
    free_chain(blocks);
}

static void holds_fifty_million_small_blocks(void) {
    hold_many(24, 50000000);
}

static void holds_a_hundred_thousand_large_blocks(void) {
    hold_many(200000, 100000);
}

static void serves_gigabytes(void) {
    char *block = calloc(5, GIB);
    assert_non_null(block);
    block[0] = block[5 * GIB - 1] = 'x';
    block = realloc(block, 6 * GIB + 1);
    assert_int_equal(malloc_usable_size(block), 6 * GIB + 1);
    assert_true(block[0] == 'x' && block[5 * GIB - 1] == 'x');
    free_sized(block, 6 * GIB + 1);
    block = aligned_alloc(opaque_size(8 * GIB), 100);
    assert_true(block && (uintptr_t)block % (8 * GIB) == 0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest quick[] = {
        ISOLATED(most_of_a_data_limit_is_allocatable),
        ISOLATED(most_of_an_address_space_limit_is_allocatable),
        ISOLATED(works_after_mlockall),
        ISOLATED(resident_memory_falls_during_free),
        ISOLATED(trim_returns_idle_memory),
        ISOLATED(idle_memory_adds_little_to_the_peak),
        ISOLATED(a_freed_large_block_lends_its_pages_but_not_its_address),
        ISOLATED(a_big_calloc_touches_no_pages),
        ISOLATED(memory_of_an_exited_thread_comes_back),
        ISOLATED(memory_of_a_sleeping_thread_comes_back),
        ISOLATED(growing_by_one_element_is_amortised_linear),
        ISOLATED(large_blocks_lie_between_guards),
        ISOLATED(the_back_guard_follows_a_block_that_is_resized),
        ISOLATED(a_block_that_wavers_in_size_settles),
        ISOLATED(a_run_through_small_blocks_meets_a_guard),
        ISOLATED(gives_up_guards_before_it_fails),
    };
    const struct CMUnitTest slow[] = {
        ISOLATED(holds_fifty_million_small_blocks),
        ISOLATED(holds_a_hundred_thousand_large_blocks),
        ISOLATED(serves_gigabytes),
    };
    return argc > 1 && strcmp(argv[1], "slow") == 0 ? cmocka_run_group_tests(slow, NULL, NULL)
                                                    : cmocka_run_group_tests(quick, NULL, NULL);
}

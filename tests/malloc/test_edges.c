/* Each libc entry point behaves as glibc's does, at the edges too. */
#include "kernel.h"
#include "process.h"
#include "sizes.h"
#include "support/testing.h"

#include <errno.h>
#include <malloc.h>
#include <picket/malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define assert_refused(call, error)                                                                \
    do {                                                                                           \
        errno = 0;                                                                                 \
        assert_null(call);                                                                         \
        assert_int_equal(errno, error);                                                            \
    } while (0)

static void check_and_free(void *block, size_t alignment, size_t size) {
    assert_non_null(block);
    assert_int_equal((uintptr_t)block % alignment, 0);
    assert_int_equal(malloc_usable_size(block), size);
    free(memset(block, 0xFF, size));
}

static void usable_size_is_the_request(void) {
    for (size_t size = 0; size < 3 * MIB; size = next_edge_size(size)) {
        check_and_free(malloc(size), 16, size);
        check_and_free(realloc(malloc(size + size / 8), size + 1), 16, size + 1);
    }
    assert_int_equal(malloc_usable_size(NULL), 0);
}

static void zero_bytes_give_unique_blocks(void) {
    void *aligned = NULL;
    assert_int_equal(posix_memalign(&aligned, 64, 0), 0);
    void *const blocks[] = {
        malloc(0),
        malloc(0),
        calloc(0, 8),
        calloc(8, 0),
        valloc(0),
        realloc(NULL, 0),
        reallocarray(NULL, 0, 0),
        aligned_alloc(32, 0),
        pvalloc(0),
        aligned,
        memalign(MIB, 0),
        calloc(0, opaque_size(SIZE_MAX)),
    };
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        for (size_t other = 0; other < i; other++) {
            assert_ptr_not_equal(blocks[i], blocks[other]);
        }
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        check_and_free(blocks[i], 16, 0);
    }
}

static void realloc_to_zero_frees(void) {
    const size_t before = mallinfo2().uordblks + mallinfo2().hblkhd;
    errno = 0;
    for (size_t i = 0; i < COUNT_OF(typical_sizes); i++) {
        assert_null(realloc(malloc(typical_sizes[i]), 0));
        assert_null(reallocarray(malloc(typical_sizes[i]), 7, 0));
    }
    assert_int_equal(errno, 0);
    assert_int_equal(mallinfo2().uordblks + mallinfo2().hblkhd, before);
}

static void freeing_null_does_nothing(void) {
    errno = EDOM;
    free(NULL);
    free_sized(NULL, 99);
    free_aligned_sized(NULL, 64, 99);
    assert_int_equal(errno, EDOM);
}

static void absurd_sizes_fail_with_enomem(void) {
    const size_t sizes[] = {
        SIZE_MAX,           SIZE_MAX - 1, SIZE_MAX - 15,    SIZE_MAX - 4095,
        SIZE_MAX - 3 * MIB, SIZE_MAX / 2, SIZE_MAX / 2 + 1, SIZE_MAX / 16,
    };
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const size_t size = opaque_size(sizes[i]);
        assert_refused(malloc(size), ENOMEM);
        assert_refused(calloc(size, 1), ENOMEM);
        assert_refused(realloc(NULL, size), ENOMEM);
        assert_refused(aligned_alloc(64, size), ENOMEM);
        assert_refused(memalign(4 * MIB, size), ENOMEM);
        assert_refused(valloc(size), ENOMEM);
        assert_refused(pvalloc(size), ENOMEM);
        void *untouched = &untouched;
        assert_int_equal(posix_memalign(&untouched, 4096, size), ENOMEM);
        assert_ptr_equal(untouched, &untouched);
        for (size_t kept = 10; kept <= 10000000; kept *= 100) {
            void *block = filled_block(kept);
            assert_refused(realloc(opaque(block), size), ENOMEM);
            assert_all_bytes(block, kept, 'x');
            check_and_free(block, 16, kept);
        }
    }
}

static void products_that_wrap_fail(void) {
    const size_t half = opaque_size(SIZE_MAX / 2 + 2);
    void *block = filled_block(10);
    assert_refused(calloc(half, 2), ENOMEM);
    assert_refused(calloc(2, half), ENOMEM);
    assert_refused(reallocarray(opaque(block), half, 2), ENOMEM);
    assert_refused(reallocarray(opaque(block), half - 1, 2), ENOMEM); /* wraps to 0 */
    check_and_free(reallocarray(block, 3, 7), 16, 21);
}

static void every_power_of_two_aligns(void) {
    for (size_t alignment = 1; alignment <= GIB; alignment *= 2) {
        const size_t sizes[] = {0, 1, 100, alignment % MIB, alignment % MIB + 1, 300000};
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            void *blocks[3] = {aligned_alloc(alignment, sizes[i]), memalign(alignment, sizes[i])};
            const size_t for_posix = alignment < sizeof(void *) ? sizeof(void *) : alignment;
            assert_int_equal(posix_memalign(&blocks[2], for_posix, sizes[i]), 0);
            for (size_t j = 0; j < COUNT_OF(blocks); j++) {
                check_and_free(blocks[j], alignment < 16 ? 16 : alignment, sizes[i]);
            }
        }
    }
    assert_refused(aligned_alloc(opaque_size(SIZE_MAX / 2 + 1), 1), ENOMEM);
}

/* aligned_alloc follows C17 and glibc 2.38; memalign rounds up, as it always has. */
static void odd_alignments(void) {
    const size_t odd[] = {0, 3, 24, 48, 1000, 3 * MIB};
    const size_t rounded[] = {16, 16, 32, 64, 1024, 4 * MIB};
    void *block = NULL;
    for (size_t i = 0; i < COUNT_OF(odd); i++) {
        assert_refused(aligned_alloc(odd[i], 100), EINVAL);
        assert_int_equal(posix_memalign(&block, odd[i], 100), EINVAL);
        check_and_free(memalign(odd[i], 100), rounded[i], 100);
    }
    assert_int_equal(posix_memalign(&block, sizeof(void *) / 2, 100), EINVAL);
    assert_null(block);
    assert_refused(memalign(opaque_size(SIZE_MAX / 2 + 2), 1), EINVAL);
}

static void page_aligned_calls(void) {
    const size_t page = page_size();
    check_and_free(valloc(1), page, 1);
    check_and_free(pvalloc(1), page, page);
    check_and_free(pvalloc(page), page, page);
    check_and_free(pvalloc(MIB + 1), page, MIB + page);
}

static void realloc_keeps_contents_between_any_sizes(void) {
    static unsigned char pattern[5 * MIB];
    for (size_t i = 0; i < sizeof pattern; i++) {
        pattern[i] = (unsigned char)(i % 251 + 1);
    }
    const size_t sizes[] = {1, 14, 15, 100, 110, 5000, 120000, 140000, MIB, MIB + 1, 5 * MIB};
    for (size_t from = 0; from < COUNT_OF(sizes); from++) {
        for (size_t to = 0; to < COUNT_OF(sizes); to++) {
            void *block = from % 2 ? malloc(sizes[from]) : memalign(256, sizes[from]);
            block = realloc(memcpy(block, pattern, sizes[from]), sizes[to]);
            assert_non_null(block);
            assert_true(memcmp(block, pattern, sizes[from < to ? from : to]) == 0);
            free_sized(memset(block, 1, sizes[to]), sizes[to]);
        }
    }
}

static void dirty_then_calloc(void) {
    errno = EDOM;
    for (size_t size = 1; size < 8 * MIB; size = size * 3 + 1) {
        for (size_t round = 0; round < (size < 100 * KIB ? 200 : 6); round++) {
            free(realloc(filled_block(size), size + size / 2));
            void *block = calloc(size, 1);
            assert_all_bytes(block, size, 0);
            free(block);
        }
        malloc_trim(0);
    }
    assert_int_equal(errno, EDOM);
}

static void calloc_is_zero_and_errno_stays(void) {
    dirty_then_calloc();
}

static void calloc_is_zero_and_errno_stays_when_madvise_fails(void) {
    skip_unless(refuse_advice_from(0));
    dirty_then_calloc();
}

static void calloc_is_zero_on_pages_that_the_program_locked(void) {
    const size_t sizes[] = {20000, 200000, 3 * MIB};
    for (size_t round = 0; round < 30; round++) {
        const size_t size = sizes[round % COUNT_OF(sizes)];
        char *block = calloc(size, 1);
        assert_all_bytes(block, size, 0);
        memset(block, 'x', size);
        const bool locked = mlock(block + size / 2, 1) == 0;
        skip_unless(locked || round > 0);
        free(block);
        malloc_trim(0);
    }
}

/* Ranges are reused for other sizes, so a canary at a page's edge may come to lie inside a block.
 */
static void new_bytes_of_large_blocks_are_zero(void) {
    char *blocks[4] = {NULL};
    unsigned seed = 1;
    for (size_t round = 0; round < 600; round++) {
        char **block = &blocks[(size_t)rand_r(&seed) % COUNT_OF(blocks)];
        const size_t size = (size_t)(rand_r(&seed) % 12 + 2) * 64 * KIB - round % 3 * 4;
        if (rand_r(&seed) % 2) {
            free(*block);
            *block = NULL;
        }
        const size_t old_size = malloc_usable_size(*block);
        const size_t kept = old_size < size ? old_size : size;
        *block = *block ? realloc(*block, size) : calloc(size, 1);
        assert_all_bytes(*block + kept, size - kept, 0);
        memset(*block + kept, 'x', size - kept);
    }
}

static void mallinfo2_follows_the_heap(void) {
    const struct mallinfo2 before = mallinfo2();
    void *small = malloc(1000);
    void *large = malloc(10 * MIB);
    const struct mallinfo2 during = mallinfo2();
    assert_in_range(during.uordblks + during.hblkhd - before.uordblks - before.hblkhd,
                    10 * MIB + 1000, 13 * MIB);
    assert_true(during.arena + during.hblkhd >= 10 * MIB + 1000);
    free(small);
    free(large);
    const struct mallinfo2 after = mallinfo2();
    assert_int_equal(after.uordblks + after.hblkhd, before.uordblks + before.hblkhd);
}

static void malloc_info_writes_xml(void) {
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length); /* which allocates as it is written */
    assert_int_not_equal(malloc_info(1, stream), 0);
    assert_int_equal(malloc_info(0, stream), 0);
    assert_int_equal(fclose(stream), 0);
    assert_ptr_equal(strstr(text, "<malloc version=\""), text);
    assert_string_equal(text + length - strlen("</malloc>\n"), "</malloc>\n");
}

static void print_stats(const void *unused) {
    (void)unused;
    malloc_stats();
}

static void malloc_stats_prints_on_stderr(void **state) {
    (void)state;
    const outcome result = run_child(print_stats, NULL);
    assert_int_equal(result.status, 0);
    assert_non_null(strstr(result.errors, "bytes"));
}

static void mallopt_accepts_glibcs_settings(void) {
    assert_int_equal(mallopt(M_MMAP_THRESHOLD, 65536), 1);
    assert_int_equal(mallopt(M_TRIM_THRESHOLD, -1), 1);
    assert_int_equal(mallopt(M_ARENA_MAX, 1), 1);
    check_and_free(malloc(70000), 16, 70000);
}

/* What libc allocates for the program must be picket's to free. */
static void libc_uses_the_same_heap(void) {
    check_and_free(strdup("four"), 16, 5);
    char *text = NULL;
    assert_int_equal(asprintf(&text, "%5000d", 1), 5000);
    assert_true(malloc_usable_size(text) > 5000);
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ISOLATED(usable_size_is_the_request),
        ISOLATED(zero_bytes_give_unique_blocks),
        ISOLATED(realloc_to_zero_frees),
        ISOLATED(freeing_null_does_nothing),
        ISOLATED(absurd_sizes_fail_with_enomem),
        ISOLATED(products_that_wrap_fail),
        ISOLATED(every_power_of_two_aligns),
        ISOLATED(odd_alignments),
        ISOLATED(page_aligned_calls),
        ISOLATED(realloc_keeps_contents_between_any_sizes),
        ISOLATED(calloc_is_zero_and_errno_stays),
        ISOLATED(calloc_is_zero_and_errno_stays_when_madvise_fails),
        ISOLATED(calloc_is_zero_on_pages_that_the_program_locked),
        ISOLATED(new_bytes_of_large_blocks_are_zero),
        ISOLATED(mallinfo2_follows_the_heap),
        ISOLATED(malloc_info_writes_xml),
        cmocka_unit_test(malloc_stats_prints_on_stderr),
        ISOLATED(mallopt_accepts_glibcs_settings),
        ISOLATED(libc_uses_the_same_heap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

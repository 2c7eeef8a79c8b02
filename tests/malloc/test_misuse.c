/* Each misuse, by size, entry point and freeing thread, gets its exact diagnosis. Every case runs
 * in its own process. With the argument `slow`, the dimensions are crossed in full. */
#include "entry_points.h"
#include "process.h"
#include "sizes.h"
#include "support/testing.h"

#include <malloc.h>
#include <picket/malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { LARGEST_SMALL = 131070, LARGEST_SMALL_ALIGNMENT = 4096 };

typedef enum threading {
    ONE_THREAD,
    FREED_ELSEWHERE,
    OWNER_EXITED,
    THREADINGS,
} threading;

typedef struct trial {
    void (*misuse)(const struct trial *);
    size_t size;
    const source *from;
    const sink *into;
    threading threads;
} trial;

static picket_fault reported;
static size_t reports;

static void record_fault(const picket_fault *fault, void *unused) {
    (void)unused;
    reported = *fault;
    reports++;
}

static void assert_fault(picket_fault actual, picket_fault expected) {
    char actual_text[PICKET_FAULT_TEXT_MAX];
    char expected_text[PICKET_FAULT_TEXT_MAX];
    picket_fault_format(&actual, actual_text, sizeof actual_text);
    picket_fault_format(&expected, expected_text, sizeof expected_text);
    assert_string_equal(actual_text, expected_text);
    assert_int_equal(actual.offset, expected.offset);
}

static void assert_reported_once(picket_call call, picket_fault expected) {
    assert_int_equal(reports, 1);
    expected.call = call;
    assert_fault(reported, expected);
    reports = 0;
}

static void assert_walker_finds(picket_fault expected) {
    picket_fault found;
    assert_int_equal(picket_malloc_check(&found), expected.kind);
    expected.call = PICKET_CALL_CHECK;
    assert_fault(found, expected);
    assert_int_equal(reports, 0);
}

typedef struct call {
    const trial *setting;
    const sink *into;
    void *block;
    size_t size;
    size_t alignment;
    bool succeeded;
} call;

static void *allocate_here(void *argument) {
    call *request = argument;
    request->block = request->setting->from->allocate(request->size);
    return NULL;
}

static void *use_here(void *argument) {
    call *use = argument;
    use->succeeded = use->into->use(use->block, use->size, use->alignment);
    return NULL;
}

static void run_call(void *(*body)(void *), call *details, bool elsewhere) {
    if (elsewhere) {
        on_new_thread(body, details);
    } else {
        body(details);
    }
}

static char *allocate(const trial *setting) {
    call request = {.setting = setting, .size = setting->size};
    run_call(allocate_here, &request, setting->threads == OWNER_EXITED);
    assert_non_null(request.block);
    return memset(request.block, 'x', setting->size);
}

static call use_of(const trial *setting, const sink *into, void *block) {
    const size_t alignment = setting->from->alignment;
    return (call){setting, into, block, setting->size, alignment ? alignment : 16, false};
}

static void release(const trial *setting, void *block) {
    call use = use_of(setting, &sinks[0], block);
    run_call(use_here, &use, setting->threads == FREED_ELSEWHERE);
    assert_int_equal(reports, 0);
}

static void assert_call_fails(call use, picket_fault expected) {
    run_call(use_here, &use, use.setting->threads == FREED_ELSEWHERE);
    assert_false(use.succeeded);
    assert_reported_once(use.into->call, expected);
}

static void assert_pointer_refused(const trial *setting, void *pointer, picket_status kind) {
    assert_call_fails(use_of(setting, setting->into, pointer),
                      (picket_fault){.kind = kind, .block = pointer, .size = PICKET_SIZE_UNKNOWN});
}

static bool is_large(const trial *setting) {
    return setting->size > LARGEST_SMALL || setting->from->alignment > LARGEST_SMALL_ALIGNMENT;
}

static void damage_edge(const trial *setting, picket_status kind, ptrdiff_t offset) {
    char *block = allocate(setting);
    char *byte = block + offset;
    if (is_protected(byte)) {
        assert_int_equal((uintptr_t)(offset < 0 ? block : byte) % page_size(), 0);
        return;
    }
    const char original = *byte;
    /* Past the end, even a NUL must show. */
    *byte = (char)(offset < 0 ? ~original : (int)(setting->size % 2) * 'A');
    const picket_fault expected = {.kind = kind,
                                   .rule = PICKET_RULE_CANARY,
                                   .block = block,
                                   .size = setting->size,
                                   .offset = offset};
    assert_walker_finds(expected);
    assert_call_fails(use_of(setting, setting->into, block), expected);
    assert_all_bytes(block, setting->size, 'x');
    *byte = original;
    release(setting, block);
}

static void overflow(const trial *setting) {
    damage_edge(setting, PICKET_OVERFLOW, (ptrdiff_t)setting->size);
}

static void underflow(const trial *setting) {
    damage_edge(setting, PICKET_UNDERFLOW, -1);
}

static void double_free(const trial *setting) {
    char *block = allocate(setting);
    char *later = allocate(setting);
    release(setting, block);
    assert_pointer_refused(setting, block, PICKET_DOUBLE_FREE);
    release(setting, later);
    assert_pointer_refused(setting, block, PICKET_DOUBLE_FREE);
    if (!is_protected(block)) {
        memset(block, 'x', setting->size);
        assert_pointer_refused(setting, block, PICKET_DOUBLE_FREE);
        memset(block, 0, setting->size);
    }
}

static void use_after_moving_realloc(const trial *setting) {
    char *block = allocate(setting);
    char *moved = realloc(opaque(block), setting->size * 4 + 8 * KIB);
    assert_non_null(moved);
    assert_ptr_not_equal(moved, block);
    assert_pointer_refused(setting, block, PICKET_DOUBLE_FREE);
}

static void invalid_pointer(const trial *setting) {
    static _Alignas(16) char global[32];
    _Alignas(16) char local[32];
    char *block = allocate(setting);
    char *foreign = mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *const pointers[] = {
        block + 1,
        block + 8,
        block - 1,
        block + (setting->size > 16 ? 16 : 4),
        block + (setting->size > 16 ? (setting->size - 1) / 16 * 16 : 4),
        global,
        local,
        foreign + 16, /* reading it would crash */
        (void *)16,
        (void *)(UINTPTR_MAX - 15),
        (void *)((uintptr_t)block | (UINTPTR_MAX / 2 + 1)),
    };
    for (size_t i = 0; i < COUNT_OF(pointers); i++) {
        assert_pointer_refused(setting, pointers[i], PICKET_INVALID_POINTER);
    }
    release(setting, block);
}

static void wrong_size(const trial *setting) {
    char *block = allocate(setting);
    const picket_fault expected = {
        .kind = PICKET_WRONG_SIZE, .block = block, .size = setting->size};
    const size_t errors[] = {1, (size_t)-1, 16, 1 << 16, SIZE_MAX / 2 + 1};
    const call right = use_of(setting, setting->into, block);
    for (size_t i = 0; right.into->takes != TAKES_POINTER && i < COUNT_OF(errors); i++) {
        call use = right;
        use.size += errors[i];
        assert_call_fails(use, expected);
    }
    if (right.into->takes == TAKES_SIZE_AND_ALIGNMENT) {
        call use = right;
        use.alignment = 2 * ((uintptr_t)block & -(uintptr_t)block);
        assert_call_fails(use, expected);
    }
    call use = right;
    run_call(use_here, &use, setting->threads == FREED_ELSEWHERE);
}

/* Returns a fault without a block if the freed memory is protected instead. */
static picket_fault damage_freed(const trial *setting, size_t offset) {
    char *block = allocate(setting);
    /* Neighbours put it in a slab that the thread has since left. */
    for (size_t bytes = 0; setting->size % 4 == 0 && bytes < 300 * KIB;
         bytes += setting->size + 64) {
        opaque(malloc(setting->size));
    }
    release(setting, block);
    if (is_large(setting)) {
        assert_true(is_protected(block + offset));
        return (picket_fault){0};
    }
    assert_all_bytes(block, setting->size, 0);
    block[offset] = 1;
    const picket_fault expected = {.kind = PICKET_WRITE_AFTER_FREE,
                                   .rule = PICKET_RULE_WIPED,
                                   .block = block,
                                   .size = PICKET_SIZE_UNKNOWN,
                                   .offset = (ptrdiff_t)offset};
    assert_walker_finds(expected);
    return expected;
}

static void write_after_free(const trial *setting) {
    const size_t size = setting->size;
    const size_t offsets[] = {0, size / 2, size - 1};
    const picket_fault expected = damage_freed(setting, offsets[size % COUNT_OF(offsets)]);
    if (!expected.block) {
        return;
    }
    const size_t by_bytes = 256 * KIB / (size + 1);
    void *block = NULL;
    for (size_t i = 0; reports == 0 && i < (by_bytes > 500 ? by_bytes : 500); i++) {
        block =
            setting->from->alignment ? aligned_alloc(setting->from->alignment, size) : malloc(size);
        assert_ptr_not_equal(block, expected.block);
        free(block);
    }
    assert_reported_once(block ? PICKET_CALL_FREE : PICKET_CALL_ALLOC, expected);
    for (size_t i = 0; i < 40; i++) {
        block = malloc(size);
        assert_ptr_not_equal(block, expected.block);
        assert_all_bytes(block, size, 0);
    }
}

/* A trim may leave the damage in place, but must not erase it unreported. */
static void write_after_free_then_trim(const trial *setting) {
    const picket_fault expected = damage_freed(setting, setting->size / 2);
    if (!expected.block) {
        return;
    }
    free(malloc(setting->size < 50000 ? 90000 : 10));
    malloc_trim(0);
    if (reports == 0) {
        picket_fault found;
        assert_int_equal(picket_malloc_check(&found), PICKET_WRITE_AFTER_FREE);
        record_fault(&found, NULL);
        ((char *)expected.block)[expected.offset] = 0;
    }
    assert_int_equal(reported.kind, PICKET_WRITE_AFTER_FREE);
    assert_ptr_equal((const char *)reported.block + reported.offset,
                     (const char *)expected.block + expected.offset);
    reports = 0;
}

static void immediate_reuse(const trial *setting) {
    const size_t size = setting->size;
    const size_t next_sizes[] = {size, size, size + 1, size / 2, size * 2, 16};
    for (size_t i = 0; i < (size < 4 * KIB ? 120 : 6); i++) {
        char *block = allocate(setting);
        const uintptr_t address = (uintptr_t)block;
        free(block);
        void *next = malloc(next_sizes[i % COUNT_OF(next_sizes)]);
        assert_int_not_equal((uintptr_t)next, address);
        assert_all_bytes(next, next_sizes[i % COUNT_OF(next_sizes)], 0);
        free(next);
    }
}

static void commit_misuse(const void *argument) {
    const trial *setting = argument;
    picket_malloc_set_fault_handler(record_fault, NULL);
    setting->misuse(setting);
    assert_int_equal(reports, 0);
    assert_int_equal(picket_malloc_check(NULL), PICKET_OK);
}

typedef struct misuse_test {
    void (*misuse)(const trial *);
    bool uses_sink;
} misuse_test;

static bool exhaustive;

static void run_trial(const misuse_test *test, size_t size, const source *from, const sink *into,
                      threading threads) {
    const trial setting = {test->misuse, size, from, into, threads};
    const outcome result = run_child(commit_misuse, &setting);
    if (result.status != 0) {
        fail_msg("size %zu, from %s, into %s, threading %d: wait status %#x\n%s", size, from->name,
                 into->name, threads, (unsigned)result.status, result.errors);
    }
}

/* The quick run gives each size and each entry point one threading in turn. */
static void run_threadings(const misuse_test *test, size_t size, const source *from,
                           const sink *into) {
    static unsigned turn;
    for (unsigned i = 0; i < (exhaustive ? THREADINGS : 1); i++) {
        run_trial(test, size, from, into, (threading)(turn++ % THREADINGS));
    }
}

static void run_matrix(void **state) {
    const misuse_test *test = *state;
    const size_t largest = exhaustive ? 5 * MIB : 300 * KIB;
    size_t count = 0;
    for (size_t size = 0; size < largest; size = next_edge_size(size)) {
        const bool at_step = size >= LARGEST_SMALL - 1 && size <= LARGEST_SMALL + 3;
        if (exhaustive || size <= 33 || at_step || count++ % 7 == 0) {
            run_threadings(test, size, sources, sinks);
        }
    }
    static const size_t few_sizes[] = {30, 20000, MIB - 1};
    const size_t *sizes = exhaustive ? typical_sizes : few_sizes;
    for (size_t i = 0; i < (exhaustive ? COUNT_OF(typical_sizes) : COUNT_OF(few_sizes)); i++) {
        for (const source *from = sources + 1; from->name; from++) {
            run_threadings(test, sizes[i], from, sinks);
        }
        for (const sink *into = sinks + 1; test->uses_sink && into->name; into++) {
            run_threadings(test, sizes[i], sources, into);
        }
    }
}

#define MISUSE(misuse, uses_sink)                                                                  \
    {                                                                                              \
#misuse, run_matrix, NULL, NULL, &(misuse_test) {                                          \
            misuse, uses_sink                                                                      \
        }                                                                                          \
    }

int main(int argc, char **argv) {
    exhaustive = argc > 1 && strcmp(argv[1], "slow") == 0;
    const struct CMUnitTest tests[] = {
        MISUSE(overflow, true),          MISUSE(underflow, true),
        MISUSE(double_free, true),       MISUSE(use_after_moving_realloc, false),
        MISUSE(invalid_pointer, true),   MISUSE(wrong_size, true),
        MISUSE(write_after_free, false), MISUSE(write_after_free_then_trim, false),
        MISUSE(immediate_reuse, false),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "fixture.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

fixture it;

static void record_fault(const picket_fault *fault, void *context) {
    (void)context;
    if (it.faults++ == 0) {
        it.fault = *fault;
    }
}

picket_heap *open_heap_with(size_t size, picket_heap_options options) {
    close_heap(NULL);
    it.region = calloc(1, size);
    it.size = size;
    assert_non_null(it.region);
    options.secret = options.secret != 0 ? options.secret : 0x5EC2E7;
    options.on_fault = record_fault;
    options.hide_from_sanitizers = true;
    it.heap = picket_heap_create(it.region, size, &options);
    assert_non_null(it.heap);
    return it.heap;
}

picket_heap *open_heap(size_t size) {
    return open_heap_with(size, (picket_heap_options){0});
}

int close_heap(void **state) {
    (void)state;
    free(it.region);
    it = (fixture){0};
    return 0;
}

static unsigned char pattern_for(size_t size) {
    return (unsigned char)(size % 97 + 1);
}

unsigned char *filled_block(size_t size) {
    unsigned char *const block = picket_heap_alloc(it.heap, size);
    assert_non_null(block);
    return memset(block, pattern_for(size), size);
}

void expect_filled(const unsigned char *block, size_t length, size_t requested) {
    size_t same = 0;
    while (same < length && block[same] == pattern_for(requested)) {
        same++;
    }
    assert_int_equal(same, length);
}

void must_free(void *block) {
    assert_int_equal(picket_heap_free(it.heap, block), PICKET_OK);
}

void release_held(void) {
    assert_null(picket_heap_alloc(it.heap, it.size));
    assert_int_equal(picket_heap_get_stats(it.heap).held_blocks, 0);
}

void expect_healthy(void) {
    picket_fault fault;
    if (picket_heap_check(it.heap, &fault) != PICKET_OK) {
        char text[PICKET_FAULT_TEXT_MAX];
        picket_fault_format(&fault, text, sizeof text);
        fail_msg("%s", text);
    }
    assert_int_equal(it.faults, 0);
}

static void expect_record(const picket_fault *fault, picket_call call, diagnosis expected) {
    assert_string_equal(picket_status_name(fault->kind), picket_status_name(expected.kind));
    assert_string_equal(picket_rule_name(fault->rule), picket_rule_name(expected.rule));
    assert_string_equal(picket_call_name(fault->call), picket_call_name(call));
    assert_ptr_equal(fault->block, expected.block);
    assert_int_equal(fault->size, expected.size);
    assert_int_equal(fault->offset, expected.offset);
}

void expect_fault(picket_call call, diagnosis expected) {
    assert_int_equal(it.faults, 1);
    expect_record(&it.fault, call, expected);
    it.faults = 0;
}

void expect_walker_finds(diagnosis expected) {
    picket_fault fault;
    assert_int_equal(picket_heap_check(it.heap, NULL), expected.kind);
    assert_int_equal(picket_heap_check(it.heap, &fault), expected.kind);
    expect_record(&fault, PICKET_CALL_CHECK, expected);

    picket_heap_cursor cursor = {0};
    while (picket_heap_check_step(it.heap, &cursor, 1, &fault) == PICKET_OK) {
        assert_int_equal(cursor.passes, 0);
    }
    expect_record(&fault, PICKET_CALL_CHECK, expected);
    assert_int_equal(it.faults, 0);
}

bool nth_test_size(size_t index, size_t *size) {
    static const size_t large[] = {120, 255, 1000, 1032, 1033, 4088, 4096, 65536, 1 << 20};
    if (index <= 64) {
        *size = index;
    } else if (index - 65 < COUNT_OF(large)) {
        *size = large[index - 65];
    }
    return index < 65 + COUNT_OF(large);
}

size_t region_for(size_t size) {
    return 65536 + 8 * size;
}

uint32_t next_random(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 32);
}

int run_in_child(void (*action)(void), char *output, size_t capacity) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        /* cmocka catches these, and would go on with the other tests in the child. */
        signal(SIGSEGV, SIG_DFL);
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(ends[1], STDERR_FILENO);
        action();
        _exit(0);
    }
    close(ends[1]);
    size_t length = 0;
    for (ssize_t got; (got = read(ends[0], output + length, capacity - 1 - length)) > 0;) {
        length += (size_t)got;
    }
    output[length] = '\0';
    close(ends[0]);
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

/* Whole runs: long ones, repeated ones, and what they take from the process that hosts them. */
#include "script/heap_subject.h"
#include "script/mix.h"
#include "script/mutate.h"
#include "scripts.h"

__attribute__((weak)) void *__asan_region_is_poisoned(void *start, size_t size);

static script growing_workload(size_t count) {
    script list = {0};
    for (uint32_t i = 0; i < count; i++) {
        const script_op op = i % 3 < 2 ? (script_op){script_mix(i) % 200, 0, SCRIPT_ALLOC, i, 0, 0}
                                       : (script_op){.kind = SCRIPT_FREE, .id = i - 2};
        assert_true(script_append(&list, &op, &script_hosted_memory));
    }
    return list;
}

static size_t present_step;
static size_t first_bad_step;
static size_t blocks_walked;

static void note_step(size_t step, void *context) {
    (void)context;
    present_step = step;
}

static picket_status counting_check(void *self, picket_fault *fault) {
    blocks_walked += present_step;
    return present_step >= first_bad_step ? PICKET_CORRUPT : script_heap_subject.check(self, fault);
}

static void *create_at_step_zero(const picket_fuzz_setup *setup) {
    present_step = 0;
    return script_heap_subject.create(setup);
}

static size_t step_blamed(size_t count, size_t bad_step) {
    picket_subject subject = script_heap_subject;
    subject.create = create_at_step_zero;
    subject.check = counting_check;
    script list = growing_workload(count);
    script_run_options options = script_hosted_options(SCRIPT_TARGET_HEAP, &subject);
    options.before_step = note_step;
    first_bad_step = bad_step;
    blocks_walked = 0;
    script_run *const run = script_replay(&list, &options);
    const size_t step = script_run_verdict(run)->step;
    script_run_end(run);
    unload(&list);
    return step;
}

static void walks_cost_a_constant_for_each_step(void **state) {
    (void)state;
    for (size_t count = 10000; count <= 100000; count *= 10) {
        assert_int_equal(step_blamed(count, SIZE_MAX), 0);
        assert_in_range(blocks_walked, count, 4 * count);
    }
}

static void spaced_walks_still_name_the_first_bad_step(void **state) {
    (void)state;
    for (size_t step = 1; step <= 20000; step = 7 * step + 4) {
        assert_int_equal(step_blamed(20000, step), step);
    }
}

/* Of where each step's block lay, and what was reported. */
static uint64_t digest_of_run(const script *list) {
    const script_run_options options = script_hosted_options(list->header.target, NULL);
    script_run *const run = script_run_start(&list->header, &options);
    uint64_t digest = 0;
    for (size_t i = 0; i < list->count && script_run_step(run, &list->ops[i]); i++) {
        const script_outcome *const outcome = script_run_outcome(run);
        const bool is_block = list->ops[i].kind <= SCRIPT_ALIGNED;
        digest = script_mix(digest + (is_block ? (uintptr_t)outcome->pointer % 1024 : 0) +
                            outcome->fault.kind);
    }
    if (!script_run_finish(run)) {
        script_print_verdict(stderr, script_run_verdict(run));
        fail();
    }
    script_run_end(run);
    return digest;
}

static void generated_scripts_pass_and_repeat(void **state) {
    (void)state;
    static script_op ops[64];
    for (script_target target = SCRIPT_TARGET_HEAP_OPS; target < SCRIPT_TARGET_CUSTOM; target++) {
        for (uint64_t seed = 0; seed < 100; seed++) {
            script list = {.header.target = target, .ops = ops, .capacity = COUNT_OF(ops)};
            script_mutate(&list, script_hosted_options(target, NULL).subject, seed);
            if (list.header.settings[SCRIPT_SET_REGION] < 1024) {
                list.header.settings[SCRIPT_SET_REGION] = 0;
            }
            const uint64_t digest = digest_of_run(&list);
            assert_int_equal(digest_of_run(&list), digest);
        }
    }
}

typedef struct budget {
    size_t calls_left;
    size_t held_bytes;
} budget;

static void *obtain_within(void *context, size_t size) {
    budget *const left = context;
    if (left->calls_left == 0) {
        return NULL;
    }
    left->calls_left--;
    left->held_bytes += size;
    return script_hosted_memory.obtain(NULL, size);
}

/* Poison that outlived the region would fire in whatever used the memory next. */
static void release_clean(void *context, void *memory, size_t size) {
    ((budget *)context)->held_bytes -= size;
    if (__asan_region_is_poisoned != NULL) {
        assert_null(__asan_region_is_poisoned(memory, size));
    }
    script_hosted_memory.release(NULL, memory, size);
}

static void a_run_gives_all_its_memory_back_however_little_it_gets(void **state) {
    (void)state;
    script list = growing_workload(600);
    list.header.target = SCRIPT_TARGET_HEAP_OPS;
    script_rule rule = SCRIPT_RULE_NO_MEMORY;
    size_t calls = 0;
    for (; rule == SCRIPT_RULE_NO_MEMORY; calls++) {
        budget left = {calls, 0};
        const script_memory memory = {obtain_within, release_clean, &left};
        const script_run_options options = {.memory = &memory, .subject = &script_heap_subject};
        script_run *const run = script_replay(&list, &options);
        if (run != NULL) {
            rule = script_run_verdict(run)->rule;
            script_run_end(run);
        }
        assert_int_equal(left.held_bytes, 0);
    }
    assert_int_equal(rule, SCRIPT_RULE_NONE);
    assert_true(calls > 5);
    unload(&list);
}

static script_totals totals_of(const char *text) {
    script list = load(text);
    const script_run_options options = script_hosted_options(list.header.target, NULL);
    script_run *const run = script_replay(&list, &options);
    const script_totals totals = script_run_totals(run);
    assert_true(script_run_finish(run));
    script_run_end(run);
    unload(&list);
    return totals;
}

#define GREEDY "region 64g\nmapped_limit 64g\nalloc 0 1g\ncalloc 1 1k 1m\nalloc 2 8\nrealloc 2 3g\n"

/* Or libFuzzer would stop at its own memory limit. */
static void a_fuzz_target_refuses_huge_requests_from_a_bounded_store(void **state) {
    (void)state;
    assert_int_equal(totals_of("target heap_ops\n" GREEDY).refusals, 3);
    assert_int_equal(totals_of("target malloc_ops\n" GREEDY).refusals, 3);
}

static void injected_failures_reach_the_subject(void **state) {
    (void)state;
    assert_int_equal(totals_of("target heap_ops\nalloc 0 50k").refusals, 0);
    assert_int_equal(totals_of("target heap_ops\nfail 99\nalloc 0 50k").refusals, 1);
    assert_int_equal(totals_of("target malloc_ops\nalloc 0 500k").refusals, 0);
    assert_int_equal(totals_of("target malloc_ops\nfail 99\nalloc 0 500k").refusals, 1);
}

static void a_script_for_one_engine_runs_on_the_other(void **state) {
    (void)state;
    assert_int_equal(totals_of("target malloc\nregion 300\nalloc 0 8").live_blocks, 1);
    assert_int_equal(totals_of("target heap\nmapped_limit 300\nalloc 0 8").live_blocks, 1);
}

static void misuse_is_carried_out_only_where_the_target_asks(void **state) {
    (void)state;
    assert_int_equal(totals_of("target heap_ops\nalloc 0 8\nfree 0\nfree 0").caught, 0);
    assert_int_equal(totals_of("target heap_misuse\nalloc 0 8\nfree 0\nfree 0").caught, 1);
    assert_int_equal(totals_of("target malloc_misuse\nalloc 0 8\n@1 free 0\n@2 free 0").caught, 1);
}

/* A `foreign` block comes from libc's malloc, so it is refused only if that is another heap. */
static void the_malloc_subject_leaves_libc_its_own_malloc(void **state) {
    (void)state;
    assert_int_equal(totals_of("target malloc_misuse\nfree foreign").caught, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(walks_cost_a_constant_for_each_step),
        cmocka_unit_test(spaced_walks_still_name_the_first_bad_step),
        cmocka_unit_test(generated_scripts_pass_and_repeat),
        cmocka_unit_test(a_run_gives_all_its_memory_back_however_little_it_gets),
        cmocka_unit_test(a_fuzz_target_refuses_huge_requests_from_a_bounded_store),
        cmocka_unit_test(injected_failures_reach_the_subject),
        cmocka_unit_test(a_script_for_one_engine_runs_on_the_other),
        cmocka_unit_test(misuse_is_carried_out_only_where_the_target_asks),
        cmocka_unit_test(the_malloc_subject_leaves_libc_its_own_malloc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Every rule can fire. Each case passes on a sound subject, and breaks its rule once the subject is
 * given one flaw. */
#include <string.h>

#include "script/heap_subject.h"
#include "script/malloc_subject.h"
#include "script/run.h"
#include "scripts.h"

typedef enum flaw {
    SOUND,
    MISALIGNS,
    WRAPS_SIZES,
    REPEATS_BLOCKS,
    RETURNS_OUTSIDER,
    WRITES_BEFORE_MEMORY,
    SPOILS_LAST_BLOCK,
    SKIPS_ZEROING,
    COPIES_SHORT,
    ALWAYS_MOVES,
    UNDERSTATES_SIZE,
    REFUSES,
    LOSES_BLOCKS,
    KEEPS_CONTENTS,
    REUSES_AT_ONCE,
    HIDES_FAULTS,
    MISNAMES_FAULTS,
    MISPLACES_FAULTS,
    CRIES_WOLF,
    WALKER_REJECTS,
    WALKER_PASSES,
} flaw;

/* The flawed subject wraps a sound one, and its `self` is the sound one's. */
static struct {
    const picket_subject *sound;
    flaw flaw;
    picket_fuzz_setup setup;
    unsigned char *last;
    unsigned char *freed;
} wrapper;

static bool has(flaw which) {
    return wrapper.flaw == which;
}

static void *create(const picket_fuzz_setup *setup) {
    wrapper.setup = *setup;
    wrapper.last = wrapper.freed = NULL;
    return wrapper.sound->create(setup);
}

__attribute__((no_sanitize("address"))) static void write_before_memory(void) {
    ((volatile unsigned char *)wrapper.setup.memory)[-1] = 0;
}

static void *alloc(void *self, size_t size) {
    static _Alignas(16) unsigned char outsider[64];
    if (has(REPEATS_BLOCKS) && wrapper.last != NULL) {
        return wrapper.last;
    }
    if (has(REUSES_AT_ONCE) && wrapper.freed != NULL) {
        return wrapper.freed;
    }
    if (has(SPOILS_LAST_BLOCK) && wrapper.last != NULL) {
        wrapper.last[3] ^= 1;
    }
    if (has(WRITES_BEFORE_MEMORY)) {
        write_before_memory();
    }
    if (has(REFUSES) || has(RETURNS_OUTSIDER)) {
        return has(REFUSES) ? NULL : outsider;
    }
    wrapper.last = wrapper.sound->alloc(self, has(WRAPS_SIZES) ? size + 8 : size);
    return has(MISALIGNS) ? wrapper.last + 4 : wrapper.last;
}

static void *alloc_zeroed(void *self, size_t count, size_t size) {
    unsigned char *const block = wrapper.sound->calloc(self, count, size);
    block[count * size - 1] |= has(SKIPS_ZEROING);
    return block;
}

static void *resize(void *self, void *block, size_t size) {
    if (has(ALWAYS_MOVES)) {
        return wrapper.sound->alloc(self, size);
    }
    unsigned char *const resized = wrapper.sound->realloc(self, block, size);
    resized[23] = has(COPIES_SHORT) ? 0 : resized[23];
    return resized;
}

static void release(void *self, void *block) {
    picket_fault fault = {PICKET_OVERFLOW, PICKET_CALL_FREE, PICKET_RULE_CANARY, block, 24, 25};
    if (has(CRIES_WOLF) || has(MISPLACES_FAULTS) || has(MISNAMES_FAULTS)) {
        fault.offset = has(MISNAMES_FAULTS) ? 24 : fault.offset;
        fault.kind = has(MISNAMES_FAULTS) ? PICKET_WRITE_AFTER_FREE : fault.kind;
        wrapper.setup.on_fault(&fault, wrapper.setup.context);
    } else if (!has(KEEPS_CONTENTS) && !has(HIDES_FAULTS) && !has(LOSES_BLOCKS)) {
        wrapper.sound->free(self, block);
    } else if (!has(KEEPS_CONTENTS) && block == wrapper.last) {
        memset(block, 0, 24);
    }
    wrapper.freed = block;
}

static size_t block_size(void *self, void *block) {
    return wrapper.sound->block_size(self, block) - has(UNDERSTATES_SIZE);
}

static picket_status check(void *self, picket_fault *fault) {
    if (has(WALKER_PASSES) || has(WALKER_REJECTS)) {
        return has(WALKER_PASSES) ? PICKET_OK : PICKET_CORRUPT;
    }
    return wrapper.sound->check(self, fault);
}

/* The region heap as another allocator would be given: without an engine. */
static void *plain_create(const picket_fuzz_setup *setup) {
    const picket_heap_options options = {.secret = 1,
                                         .on_fault = setup->on_fault,
                                         .context = setup->context,
                                         .hide_from_sanitizers = true};
    return picket_heap_create(setup->memory, setup->size, &options);
}

static void *plain_alloc(void *self, size_t size) {
    return picket_heap_alloc(self, size);
}

static void *plain_calloc(void *self, size_t count, size_t size) {
    return picket_heap_calloc(self, count, size);
}

static void *plain_realloc(void *self, void *block, size_t size) {
    return picket_heap_realloc(self, block, size);
}

static void plain_free(void *self, void *block) {
    picket_heap_free(self, block);
}

static size_t plain_size(void *self, void *block) {
    return picket_heap_block_size(self, block);
}

static picket_status plain_check(void *self, picket_fault *fault) {
    return picket_heap_check(self, fault);
}

static const picket_subject plain_subject = {
    .create = plain_create,
    .alloc = plain_alloc,
    .free = plain_free,
    .calloc = plain_calloc,
    .realloc = plain_realloc,
    .block_size = plain_size,
    .check = plain_check,
    .alignment = PICKET_HEAP_ALIGNMENT,
    .claims = RUN_ALL_CLAIMS,
};

enum { HEAP = 1, MALLOC = 2, OTHER = 4, ENGINES = HEAP | MALLOC, ALL = ENGINES | OTHER };

typedef struct oracle_case {
    unsigned subjects;
    flaw flaw;
    const char *ops;
    size_t step;
    script_rule rule;
} oracle_case;

static const oracle_case cases[] = {
    {ALL, MISALIGNS, "alloc 0 24", 1, SCRIPT_RULE_ALIGNMENT},
    {ALL, WRAPS_SIZES, "alloc 0 max", 1, SCRIPT_RULE_IMPOSSIBLE},
    {ALL, REPEATS_BLOCKS, "alloc 0 0\nalloc 1 0", 2, SCRIPT_RULE_OVERLAP},
    {ALL, RETURNS_OUTSIDER, "alloc 0 24", 1, SCRIPT_RULE_BOUNDS},
    {HEAP | OTHER, WRITES_BEFORE_MEMORY, "alloc 0 24", 1, SCRIPT_RULE_BOUNDS},
    {ALL, SPOILS_LAST_BLOCK, "alloc 0 24\nalloc 1 24\nfree 0", 3, SCRIPT_RULE_CONTENTS},
    {ALL, SPOILS_LAST_BLOCK, "alloc 0 24\nalloc 1 24", 3, SCRIPT_RULE_CONTENTS},
    {ALL, SKIPS_ZEROING, "calloc 0 3 7", 1, SCRIPT_RULE_ZEROED},
    {ALL, COPIES_SHORT, "alloc 0 24\nrealloc 0 900", 2, SCRIPT_RULE_CONTENTS},
    {HEAP, ALWAYS_MOVES, "alloc 0 90\nrealloc 0 24", 2, SCRIPT_RULE_IN_PLACE},
    {ALL, UNDERSTATES_SIZE, "alloc 0 24\nsize 0", 2, SCRIPT_RULE_SIZE},
    {ENGINES, REFUSES, "alloc 0 24", 1, SCRIPT_RULE_REFUSAL},
    {ENGINES, LOSES_BLOCKS, "alloc 0 24\nfree 0", 2, SCRIPT_RULE_STATISTICS},
    {ALL, KEEPS_CONTENTS, "alloc 0 24\nfree 0", 2, SCRIPT_RULE_WIPED},
    {ENGINES, REUSES_AT_ONCE, "alloc 0 24\nfree 0\nalloc 1 24", 3, SCRIPT_RULE_REUSE},
    {ENGINES, REUSES_AT_ONCE, "alloc 0 24\nfree 0\nflip 0+20\nalloc 1 24", 4,
     SCRIPT_RULE_DAMAGE_REUSED},
    {ALL, HIDES_FAULTS, "alloc 0 24\nfree 0+16", 2, SCRIPT_RULE_MISSED},
    {ALL, HIDES_FAULTS, "free stack", 1, SCRIPT_RULE_MISSED},
    {ENGINES, HIDES_FAULTS, "alloc 0 24\noverflow 0\nfree 0", 3, SCRIPT_RULE_MISSED},
    {ENGINES, HIDES_FAULTS, "alloc 0 17\nflip 0+22\nfree 0", 3, SCRIPT_RULE_MISSED},
    {ENGINES, HIDES_FAULTS, "alloc 0 24\nunderflow 0\nfree 0", 3, SCRIPT_RULE_MISSED},
    {ENGINES, MISNAMES_FAULTS, "alloc 0 24\noverflow 0\nfree 0", 3, SCRIPT_RULE_DIAGNOSIS},
    {ENGINES, MISPLACES_FAULTS, "alloc 0 24\noverflow 0\nfree 0", 3, SCRIPT_RULE_DIAGNOSIS},
    {ENGINES, MISNAMES_FAULTS, "free foreign", 1, SCRIPT_RULE_DIAGNOSIS},
    {ALL, CRIES_WOLF, "alloc 0 24\nfree 0", 2, SCRIPT_RULE_FALSE_ALARM},
    {ALL, WALKER_REJECTS, "alloc 0 24", 0, SCRIPT_RULE_WALKER},
    {ENGINES, WALKER_PASSES, "alloc 0 24\noverflow 0", 2, SCRIPT_RULE_MISSED},
    {ENGINES, WALKER_PASSES, "alloc 0 24\nfree 0\nflip 0+9", 3, SCRIPT_RULE_MISSED},
};

static void try_cases(unsigned which, const char *header, const picket_subject *sound) {
    picket_subject subject = *sound;
    subject.create = create;
    subject.alloc = alloc;
    subject.calloc = alloc_zeroed;
    subject.realloc = resize;
    subject.free = release;
    subject.block_size = block_size;
    subject.check = check;
    wrapper.sound = sound;
    for (const oracle_case *each = cases; each < cases + COUNT_OF(cases); each++) {
        if ((each->subjects & which) == 0) {
            continue;
        }
        char text[256];
        snprintf(text, sizeof text, "%s\n%s", header, each->ops);
        wrapper.flaw = SOUND;
        assert_string_equal(script_rule_name(judge(text, &subject).rule), "none");
        wrapper.flaw = each->flaw;
        const script_verdict verdict = judge(text, &subject);
        if (verdict.rule != each->rule || verdict.step != each->step) {
            script_print_verdict(stderr, &verdict);
            fail_msg("wanted %s at step %zu of\n%s", script_rule_name(each->rule), each->step,
                     text);
        }
    }
}

static void flaws_in_the_region_heap_are_found(void **state) {
    (void)state;
    try_cases(HEAP, "target heap_misuse\nregion 4096", &script_heap_subject);
}

static void flaws_in_the_process_allocator_are_found(void **state) {
    (void)state;
    try_cases(MALLOC, "target malloc_misuse", &script_malloc_subject);
}

static void flaws_in_another_allocator_are_found(void **state) {
    (void)state;
    try_cases(OTHER, "target custom\nregion 4096", &plain_subject);
}

static void forget(void *self, void *block) {
    (void)self;
    (void)block;
}

static void another_allocator_is_held_only_to_its_claims(void **state) {
    (void)state;
    static const struct {
        const char *script;
        picket_claim claim;
        script_rule rule;
    } claims[] = {
        {"alloc 0 24\nfree 0\nfree 0", PICKET_CATCHES_DOUBLE_FREE, SCRIPT_RULE_MISSED},
        {"alloc 0 24\nfree 0+8", PICKET_CATCHES_INVALID_POINTER, SCRIPT_RULE_MISSED},
        {"alloc 0 24\noverflow 0", PICKET_CATCHES_OVERFLOW, SCRIPT_RULE_MISSED},
        {"alloc 0 24\nunderflow 0", PICKET_CATCHES_UNDERFLOW, SCRIPT_RULE_MISSED},
        {"alloc 0 24\nfree 0", PICKET_WIPES, SCRIPT_RULE_WIPED},
        {"alloc 0 3000", PICKET_MERGES, SCRIPT_RULE_LEAK},
    };
    picket_subject careless = {.create = plain_create, .alloc = plain_alloc, .free = forget};
    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        char text[256];
        snprintf(text, sizeof text, "target custom\nregion 4096\n%s", claims[i].script);
        careless.claims = 0;
        assert_int_equal(judge(text, &careless).rule, SCRIPT_RULE_NONE);
        careless.claims = claims[i].claim;
        assert_int_equal(judge(text, &careless).rule, claims[i].rule);
    }
}

/* Makes a block behind the model's back, and keeps the audit of statistics from telling first. */
static void *alloc_twice(void *self, size_t size) {
    wrapper.sound->alloc(self, size);
    return wrapper.sound->alloc(self, size);
}

static void skip_audit(script_run *run) {
    (void)run;
}

static script_rule rule_with_stray_block(const picket_subject *sound, const char *text) {
    script_engine engine = *sound->engine;
    engine.audit = skip_audit;
    picket_subject subject = *sound;
    subject.alloc = alloc_twice;
    subject.engine = &engine;
    wrapper.sound = sound;
    return judge(text, &subject).rule;
}

static void a_stray_block_shows_in_iteration_and_at_the_end(void **state) {
    (void)state;
    assert_int_equal(rule_with_stray_block(&script_heap_subject, "alloc 0 8\niterate"),
                     SCRIPT_RULE_ITERATION);
    assert_int_equal(
        rule_with_stray_block(&script_malloc_subject, "target malloc\nalloc 0 8\niterate"),
        SCRIPT_RULE_ITERATION);
    assert_int_equal(rule_with_stray_block(&script_malloc_subject, "target malloc\nalloc 0 8"),
                     SCRIPT_RULE_LEAK);
}

static void *resize_to_a_byte(void *self, void *block, size_t size) {
    return script_malloc_subject.realloc(self, block, size > 0 ? size : 1);
}

static void *alloc_elsewhere(void *self, size_t size) {
    static _Alignas(16) unsigned char outsider[64];
    return wrapper.freed != NULL ? outsider : script_heap_subject.alloc(self, size);
}

static void free_once(void *self, void *block) {
    if (wrapper.freed == NULL) {
        script_heap_subject.free(self, wrapper.freed = block);
    }
}

static void a_region_heap_that_never_rechecks_is_found(void **state) {
    (void)state;
    static const char text[] = "alloc 0 24\nfree 0\nwrite 0+8";
    picket_subject subject = script_heap_subject;
    assert_int_equal(judge(text, &subject).rule, SCRIPT_RULE_NONE);
    wrapper.freed = NULL;
    subject.alloc = alloc_elsewhere;
    subject.free = free_once;
    assert_int_equal(judge(text, &subject).rule, SCRIPT_RULE_MISSED);
}

/* Only here is the queue so long that reuse alone would come too late. */
static void a_long_queue_is_rechecked_within_the_bound(void **state) {
    (void)state;
    enum { BLOCKS = 2000 };
    static char text[BLOCKS * 32];
    int length = snprintf(text, sizeof text, "region 64m\n");
    for (int i = 0; i < 2 * BLOCKS; i++) {
        length += snprintf(text + length, sizeof text - (size_t)length,
                           i < BLOCKS ? "alloc %d 600\n" : "free %d\n", i % BLOCKS);
    }
    snprintf(text + length, sizeof text - (size_t)length, "write %d+8", BLOCKS - 1);
    assert_int_equal(judge(text, &script_heap_subject).rule, SCRIPT_RULE_NONE);
}

static void *refuse_a_kibibyte(void *self, size_t size) {
    return size != 1024 ? wrapper.sound->alloc(self, size) : NULL;
}

static void a_silent_refusal_after_damage_is_found(void **state) {
    (void)state;
    static const char *const scripts[] = {
        "alloc 0 24\noverflow 0\nalloc 1 1024",
        "quarantine off\nalloc 0 24\nalloc 1 24\nfree 0\nwrite 0+9\nalloc 2 24\nalloc 3 1024",
        "target malloc\nalloc 0 24\noverflow 0\nalloc 1 1024",
    };
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        wrapper.sound = i < 2 ? &script_heap_subject : &script_malloc_subject;
        picket_subject subject = *wrapper.sound;
        assert_int_equal(judge(scripts[i], &subject).rule, SCRIPT_RULE_NONE);
        subject.alloc = refuse_a_kibibyte;
        assert_int_equal(judge(scripts[i], &subject).rule, SCRIPT_RULE_REFUSAL);
    }
}

static void a_broken_contract_is_found(void **state) {
    (void)state;
    picket_subject subject = script_malloc_subject;
    subject.realloc = resize_to_a_byte;
    assert_int_equal(judge("target malloc\nalloc 0 8\nrealloc 0 0", &subject).rule,
                     SCRIPT_RULE_CONTRACT);
}

__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *memory, size_t size);

static void *alloc_and_allow_more(void *self, size_t size) {
    void *const block = script_heap_subject.alloc(self, size);
    __asan_unpoison_memory_region(block, size + 1);
    return block;
}

static void a_byte_hidden_from_the_sanitizer_is_found(void **state) {
    (void)state;
    if (!script_region_has_sanitizer()) {
        skip();
    }
    picket_subject subject = script_heap_subject;
    assert_int_equal(judge("watched on\nalloc 0 20", &subject).rule, SCRIPT_RULE_NONE);
    subject.alloc = alloc_and_allow_more;
    assert_int_equal(judge("watched on\nalloc 0 20", &subject).rule, SCRIPT_RULE_POISON);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flaws_in_the_region_heap_are_found),
        cmocka_unit_test(flaws_in_the_process_allocator_are_found),
        cmocka_unit_test(flaws_in_another_allocator_are_found),
        cmocka_unit_test(another_allocator_is_held_only_to_its_claims),
        cmocka_unit_test(a_stray_block_shows_in_iteration_and_at_the_end),
        cmocka_unit_test(a_region_heap_that_never_rechecks_is_found),
        cmocka_unit_test(a_long_queue_is_rechecked_within_the_bound),
        cmocka_unit_test(a_silent_refusal_after_damage_is_found),
        cmocka_unit_test(a_broken_contract_is_found),
        cmocka_unit_test(a_byte_hidden_from_the_sanitizer_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

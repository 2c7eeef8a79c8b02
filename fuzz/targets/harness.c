#include "targets/harness.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "script/codec.h"
#include "script/hosted.h"
#include "script/mix.h"
#include "script/mutate.h"

/* Only libFuzzer has it. */
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* MemorySanitizer does not see libFuzzer's own stores. */
#define MARK_WRITTEN(data, size) ((void)0)
#ifdef __has_feature
#if __has_feature(memory_sanitizer)
#include <sanitizer/msan_interface.h>
#undef MARK_WRITTEN
#define MARK_WRITTEN __msan_unpoison
#endif
#endif

enum { CROWDED_BLOCKS = 32, MUTATED_OPS_MAX = 2048, BYTE_MUTATION_PERCENT = 15 };

/* No input reads these, so each still replays alone. */
static size_t checked_operations;
static size_t crowded_operations;
static clock_t crowded_time;

void harness_count(size_t operations) {
    checked_operations += operations;
}

static void print_counts(void) {
    fprintf(stderr, "stat::checked_operations: %zu\n", checked_operations);
    if (crowded_time > 0) {
        fprintf(stderr, "stat::crowded_operations_per_sec: %.0f\n",
                (double)crowded_operations * CLOCKS_PER_SEC / (double)crowded_time);
    }
}

__attribute__((destructor)) static void print_counts_at_exit(void) {
    if (checked_operations > 0) {
        print_counts();
    }
}

static _Noreturn void give_up(const char *cause) {
    fprintf(stderr, "picket: cannot run the input: %s\n", cause);
    exit(EXIT_FAILURE);
}

void harness_run(script_target target, const picket_subject *subject, const uint8_t *data,
                 size_t size) {
    const clock_t start = clock();
    script_reader reader;
    if (!script_reader_open_input(&reader, data, size, target)) {
        return; /* of a newer version, which is no bug in this one */
    }
    const script_run_options options = script_hosted_options(target, subject);
    script_run *const run = script_run_start(&reader.header, &options);
    if (run == NULL) {
        give_up("out of memory");
    }
    for (script_op op; script_reader_next(&reader, &op) && script_run_step(run, &op);) {
    }
    const script_totals totals = script_run_totals(run);
    harness_count(totals.checked);
    if (!script_run_finish(run)) {
        if (script_run_verdict(run)->rule == SCRIPT_RULE_NO_MEMORY) {
            give_up("out of memory");
        }
        fprintf(stderr, "picket: %s: ", script_targets[target].name);
        script_print_verdict(stderr, script_run_verdict(run));
        if (target == SCRIPT_TARGET_CUSTOM) {
            fprintf(stderr, "picket: to read the saved input, run: %s-tool shrink FILE\n",
                    program_invocation_name);
        }
        print_counts();
        abort();
    }
    script_run_end(run);
    if (totals.peak_blocks >= CROWDED_BLOCKS) {
        crowded_operations += totals.checked;
        crowded_time += clock() - start;
    }
}

static void decode(script *list, script_target target, const uint8_t *data, size_t size) {
    script_reader reader;
    script_reader_open_input(&reader, data, size, target);
    list->header = reader.header;
    while (list->count < list->capacity && script_reader_next(&reader, &list->ops[list->count])) {
        list->count++;
    }
}

/* Leaves off the operations that do not fit. */
static size_t encode(const script *list, uint8_t *data, size_t max_size) {
    uint8_t piece[SCRIPT_HEADER_MAX];
    size_t size = script_header_to_bytes(&list->header, piece);
    if (size > max_size) {
        return 0;
    }
    memcpy(data, piece, size);
    for (size_t i = 0; i < list->count; i++) {
        const size_t length = script_op_to_bytes(&list->ops[i], piece);
        if (length > max_size - size) {
            break;
        }
        memcpy(data + size, piece, length);
        size += length;
    }
    return size;
}

/* A user's allocator first gets the single requests that most often wrap a size, so that the
 * simplest bug is the one found first. */
static bool take_edge_request(script *list) {
    enum { STEPS_BELOW = 13, REGION = 1 << 16 };
    static const uint64_t edges[] = {0, UINT64_C(1) << 32};
    static size_t taken;
    if (taken == STEPS_BELOW * sizeof edges / sizeof *edges) {
        return false;
    }
    const uint64_t size = edges[taken / STEPS_BELOW] - (UINT64_C(1) << taken % STEPS_BELOW);
    taken++;
    list->header = (script_header){SCRIPT_TARGET_CUSTOM, {[SCRIPT_SET_REGION] = REGION}};
    list->ops[list->count++] = (script_op){.kind = SCRIPT_ALLOC, .size = size};
    return true;
}

size_t harness_mutate(script_target target, const picket_subject *subject, uint8_t *data,
                      size_t size, size_t max_size, unsigned seed) {
    static script_op ops[MUTATED_OPS_MAX];
    script list = {.ops = ops, .capacity = MUTATED_OPS_MAX};
    subject = script_hosted_options(target, subject).subject;
    if (target == SCRIPT_TARGET_CUSTOM && take_edge_request(&list)) {
        return encode(&list, data, max_size);
    }
    if (LLVMFuzzerMutate != NULL && script_mix(seed) % 100 < BYTE_MUTATION_PERCENT) {
        size = LLVMFuzzerMutate(data, size, max_size);
        MARK_WRITTEN(data, size);
        decode(&list, target, data, size);
        script_tidy(&list, subject);
    } else {
        decode(&list, target, data, size);
        script_mutate(&list, subject, seed);
    }
    return encode(&list, data, max_size);
}

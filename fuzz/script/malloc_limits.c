/* The limits that an instance accepts, and what a second instance shows of the first. */
#include <unistd.h>

#include "malloc/internal.h"
#include "script/malloc_state.h"
#include "script/mix.h"

enum { MOST_BUCKETS_TRIED = 1 << 20, REQUEST = 100, SHUFFLED_SLOTS = 2048, NEAR_SLOTS = 4 };

/* As docs/malloc.md gives them. A fuzz target has too little memory to meet the last two. */
void script_malloc_judge_defaults(script_run *run, const instance_config *defaults) {
    run_expect_equal(run, SCRIPT_RULE_CONTRACT, "the default small_limit", 131070,
                     defaults->small_limit);
    run_expect_equal(run, SCRIPT_RULE_CONTRACT, "the default idle_limit", 32 << 20,
                     defaults->idle_limit);
    run_expect_equal(run, SCRIPT_RULE_CONTRACT, "the default mapping_budget", 32768,
                     defaults->mapping_budget);
}

static bool is_power_within(uint64_t value, uint64_t least, uint64_t most) {
    return __builtin_popcountll(value) == 1 && value >= least && value <= most;
}

/* Sets one limit, and says whether instance.h allows that value. */
static bool set_limit(instance_config *config, uint64_t limit, uint32_t value) {
    const uint8_t widest = config->lane_bytes;
    switch (limit % 8) {
    case 0:
        /* Between 4096 and a larger page of the system's, the page source is what would refuse. */
        config->page_size =
            is_power_within(value, 4096, config->page_size) ? config->page_size : value;
        return is_power_within(value, 4096, 65536);
    case 1:
        config->small_limit = value;
        return value <= 131070;
    case 2:
        config->slab_slots = value;
        return value >= 1;
    case 3:
        config->queue_slots = value;
        return is_power_within(value, 2, UINT32_MAX);
    case 4:
        config->segment_units = value;
        return value >= 1 && value <= 64;
    case 5:
        config->directory_buckets = (uint32_t)smaller(value, MOST_BUCKETS_TRIED);
        return is_power_within(config->directory_buckets, 1, UINT32_MAX);
    case 6:
        config->recheck_period = value;
        return value >= 1;
    default:
        config->lane_bytes = (uint8_t)value;
        return is_power_within(config->lane_bytes, 16, widest);
    }
}

/* In shuffled runs of eight, one block lies at any near distance from the one before in 4 to 13%
 * of the cases. Returns a digest of the order. */
static uint64_t judge_shuffle(script_run *run, thread_context *thread) {
    size_t counts[2 * NEAR_SLOTS + 1] = {0};
    uint64_t order = 0;
    uintptr_t before = 0;
    for (size_t i = 0; i < SHUFFLED_SLOTS; i++) {
        const uintptr_t slot = (uintptr_t)picket_instance_alloc(thread, 1) / MIN_ALIGNMENT;
        if (slot - before + NEAR_SLOTS <= 2 * NEAR_SLOTS) {
            counts[slot - before + NEAR_SLOTS]++;
            order = script_mix(order + slot - before);
        }
        before = slot;
    }
    for (ptrdiff_t distance = -NEAR_SLOTS; distance <= NEAR_SLOTS; distance++) {
        const size_t count = counts[distance + NEAR_SLOTS];
        if (distance != 0 && (count < SHUFFLED_SLOTS / 128 || count > SHUFFLED_SLOTS / 5)) {
            run_fail(run, SCRIPT_RULE_CONTRACT, 0, 0, "small blocks come in a shuffled order",
                     "%zu of %zu lie %td slots from the one before", count, (size_t)SHUFFLED_SLOTS,
                     distance);
        }
    }
    return order;
}

static void compare_shuffles(script_run *run, thread_context *thread, instance_config config) {
    config.seed++;
    instance *const heap = picket_instance_create(&config);
    if (heap == NULL) {
        return;
    }
    thread_context *const twin = picket_instance_attach(heap);
    if (twin != NULL && judge_shuffle(run, thread) == judge_shuffle(run, twin)) {
        run_fail(run, SCRIPT_RULE_CONTRACT, 0, 0, "the shuffle is keyed by the secret",
                 "another secret gives the same order");
    }
    picket_instance_destroy(heap);
}

static void free_twice(void *thread) {
    void *const block = picket_instance_alloc(thread, REQUEST);
    picket_instance_free(thread, block);
    picket_instance_free(thread, block);
}

/* It has the system's pages, the next secret, and no handler. */
void script_malloc_try_another(script_run *run, uint64_t value, uint64_t limit) {
    const malloc_state *const state = run->state;
    instance_config config = picket_instance_defaults((size_t)sysconf(_SC_PAGESIZE));
    config.seed = state->config.seed + 1;
    const bool is_valid = set_limit(&config, limit, (uint32_t)value);
    instance *const heap = picket_instance_create(&config);
    run_expect_equal(run, SCRIPT_RULE_CONTRACT, "whether these limits make an instance", is_valid,
                     heap != NULL);
    if (heap == NULL) {
        return;
    }
    thread_context *const thread = picket_instance_attach(heap);
    if (heap->canary_key == state->heap->canary_key) {
        run_fail(run, SCRIPT_RULE_CONTRACT, 0, 0, "canaries are keyed by the secret",
                 "another secret gives the same key");
    }
    if (thread != NULL && config.small_limit > 0 &&
        smaller(config.slab_slots, config.queue_slots) >= SHUFFLED_SLOTS / 2) {
        compare_shuffles(run, thread, config);
    }
    if (thread != NULL && !run->over) {
        run_expect_abort(run, free_twice, thread, PICKET_DOUBLE_FREE, PICKET_CALL_FREE,
                         PICKET_RULE_NONE);
    }
    picket_instance_destroy(heap);
}

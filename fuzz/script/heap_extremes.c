/* Without wiping, a heap touches only the ends of its blocks, so even 4 GiB cost a few pages. */
#include "script/heap_extremes.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "script/heap_state.h"

#define MOST_TRIED (SIZE_MAX / 8 < UINT64_C(1) << 33 ? SIZE_MAX / 8 : (size_t)(UINT64_C(1) << 33))

/* What the system always grants, and the least that a heap which can grow starts with. */
enum { MODEST_BYTES = 1 << 24, LEAST_CHUNK = 8192 };

static void require(script_run *run, bool holds, const char *contract) {
    if (!holds) {
        run_fail(run, SCRIPT_RULE_CONTRACT, 0, 0, contract, "it did not");
    }
}

static size_t at_most(size_t value, size_t bound) {
    return value < bound ? value : bound;
}

/* The script's own, but without a handler, and with nothing that is linear in a block. */
static picket_heap_options options_of(const script_run *run) {
    picket_heap_options options = script_heap_options(&run->header);
    options.no_wipe = options.hide_from_sanitizers = true;
    options.lists = 0;
    return options;
}

/* The heap must be empty, and able to reach that many bytes and no more. */
static void take_to_end(script_run *run, picket_heap *heap, size_t reach) {
    const size_t most = reach - picket_heap_get_stats(heap).overhead_bytes - HEAP_HEADER;
    require(run, picket_heap_alloc(heap, most + 1) == NULL, "a heap stops at its limit");
    errno = 0;
    void *const block = picket_heap_alloc(heap, most);
    if (block == NULL) {
        require(run, errno == ENOMEM,
                "a heap serves all up to its limit, unless the system refuses");
        return;
    }
    run_statistic_is(run, "region_bytes at the limit", reach,
                     picket_heap_get_stats(heap).region_bytes);
    require(run,
            picket_heap_block_size(heap, block) == most &&
                picket_heap_free(heap, block) == PICKET_OK &&
                picket_heap_check(heap, NULL) == PICKET_OK,
            "a heap's largest block is like any other");
}

static bool can_write(void *address) {
    return syscall(SYS_getcpu, address, NULL, NULL) == 0;
}

static bool is_mapped(void *address, size_t page) {
    return msync(address, page, MS_ASYNC) == 0;
}

static void judge_mapped(script_run *run, picket_heap *heap, size_t first, size_t capacity,
                         size_t page) {
    char *const start = (char *)heap;
    run_statistic_is(run, "region_bytes of a mapped heap", first,
                     picket_heap_get_stats(heap).region_bytes);
    require(run,
            !can_write(start - HEAP_UNIT) && !can_write(start + first) &&
                is_mapped(start - page, page) && is_mapped(start + capacity, page),
            "a mapped heap lies between guard pages");
    errno = 0;
    size_t largest = 0;
    picket_heap_largest_request(heap, &largest);
    void *const block = picket_heap_alloc(heap, largest + 1);
    if (errno == 0) {
        run_statistic_is(run, "region_bytes after the least growth",
                         first + at_most(first, capacity - first),
                         picket_heap_get_stats(heap).region_bytes);
    }
    picket_heap_free(heap, block);
    take_to_end(run, heap, capacity);
    picket_heap_unmap(heap);
    require(run, !is_mapped(start - page, page) && !is_mapped(start + capacity, page),
            "unmapping returns every page");
}

static void try_mapped(script_run *run, size_t size, size_t limit) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t most = PICKET_HEAP_MAX_REGION / page * page;
    picket_heap_options options = options_of(run);
    /* A script that sets either of these tries a bad option. */
    options.lists = run_setting(run, SCRIPT_SET_LISTS) > 0 ? PICKET_HEAP_MAX_LISTS + 1 : 0;
    options.grow = ((const heap_state *)run->state)->options.grow;
    errno = 0;
    picket_heap *const heap = picket_heap_map(size, limit, &options);
    const bool is_valid = size > 0 && size <= most && options.lists == 0 && options.grow == NULL;
    const bool may_be_refused = errno == ENOMEM && (size > MODEST_BYTES || limit > MODEST_BYTES);
    require(run, heap != NULL ? is_valid : may_be_refused || (!is_valid && errno == EINVAL),
            "picket_heap_map refuses just the bad arguments, with EINVAL");
    if (heap != NULL && is_valid) {
        const size_t first = (size + page - 1) / page * page;
        const size_t last = (at_most(limit, most) + page - 1) / page * page;
        judge_mapped(run, heap, last > first && first < LEAST_CHUNK ? LEAST_CHUNK : first,
                     last > first ? last : first, page);
    }
}

/* It gives just what is asked for, while `*left` lasts. */
static size_t grow_exactly(void *end, size_t needed, void *left) {
    (void)end;
    const size_t added = needed <= *(size_t *)left ? needed : 0;
    *(size_t *)left -= added;
    return added;
}

static void try_created(script_run *run, void *memory, size_t size, size_t limit) {
    size_t left = limit - size;
    picket_heap_options options = options_of(run);
    options.grow = run_setting(run, SCRIPT_SET_GROW) > 0 ? grow_exactly : NULL;
    options.context = &left;
    picket_heap *const heap = picket_heap_create(memory, size, &options);
    require(run, heap != NULL || size < PICKET_HEAP_MIN_REGION,
            "any region of the least size makes a heap");
    if (heap == NULL) {
        return;
    }
    if (options.grow == NULL) {
        const bool can_use = left > 0 && size < PICKET_HEAP_MAX_REGION;
        require(run, picket_heap_extend(heap, left) == (can_use ? PICKET_OK : PICKET_BAD_ARGUMENT),
                "an extension is refused only if none of it can be used");
    }
    take_to_end(run, heap, at_most(limit, PICKET_HEAP_MAX_REGION) / HEAP_UNIT * HEAP_UNIT);
}

typedef struct small_heap {
    _Alignas(HEAP_UNIT) uint8_t memory[PICKET_HEAP_MIN_REGION];
    picket_heap *heap;
    uint8_t *block;
} small_heap;

/* Returns the canary of its first block. */
static uint64_t start_small(small_heap *small, const picket_heap_options *options) {
    uint64_t canary = 0;
    small->heap = picket_heap_create(small->memory, sizeof small->memory, options);
    small->block = picket_heap_alloc(small->heap, 0);
    memcpy(&canary, small->block, sizeof canary);
    return canary;
}

static void free_twice(void *context) {
    const small_heap *const small = context;
    picket_heap_free(small->heap, small->block);
    picket_heap_free(small->heap, small->block);
}

static void try_successors(script_run *run) {
    picket_heap_options options = options_of(run);
    small_heap small = {0};
    const uint64_t first = start_small(&small, &options);
    picket_heap_destroy(small.heap);
    const uint64_t second = start_small(&small, &options);
    const uint64_t third = start_small(&small, &options);
    require(run, first != second && second != third && third != first,
            "successive heaps in one place have different canaries");
    small = (small_heap){0};
    require(run, start_small(&small, &options) == first,
            "the same secret and bytes give the same heap");
    small = (small_heap){0};
    options.secret += options.secret == UINT64_MAX ? 2 : 1;
    require(run, start_small(&small, &options) != first, "canaries are keyed by the secret");
    run_expect_abort(run, free_twice, &small, PICKET_DOUBLE_FREE, PICKET_CALL_FREE,
                     PICKET_RULE_NONE);
    options.lock = ((const heap_state *)run->state)->options.lock;
    require(run,
            options.lock == NULL ||
                picket_heap_create(small.memory, sizeof small.memory, &options) == NULL,
            "one lock hook without the other is refused");
}

void script_try_another_heap(script_run *run, size_t size, size_t limit) {
    try_successors(run);
    size = at_most(size, MOST_TRIED);
    limit = at_most(limit, MOST_TRIED);
    try_mapped(run, size, limit);
    limit = limit > size ? limit : size;
    void *const memory = mmap(NULL, limit, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory != MAP_FAILED) {
        try_created(run, memory, size, limit);
        munmap(memory, limit);
    }
}

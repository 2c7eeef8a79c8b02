/* The region heap. */
#include <picket/heap.h>

static size_t failures_left, successes_first;
static bool locked;

static size_t add_to_region(size_t wanted) {
    const size_t room = (size_t)REGION + SPARE - region_size;
    const size_t added = wanted < room ? wanted : room;
    region_size += added;
    open_region(region_size - added);
    return added;
}

static size_t grow(void *end, size_t needed, void *context) {
    const size_t chunk = GROW ? GROW : 1;
    (void)context;
    require(end == region + region_size, "growth is asked for at the region's end");
    if (successes_first > 0) {
        successes_first--;
    } else if (failures_left > 0) {
        failures_left--;
        return 0;
    }
    return add_to_region((needed + chunk - 1) / chunk * chunk);
}

static void lock(void *context) {
    (void)context;
    require(!locked, "the lock is taken once");
    locked = true;
}

static void unlock(void *context) {
    (void)context;
    require(locked, "only a held lock is released");
    locked = false;
}

static void *heap_create(const picket_fuzz_setup *setup) {
    picket_heap_options options = {HEAP_OPTIONS, .secret = SECRET, .hide_from_sanitizers = true};
    options.on_fault = on_fault;
    options.grow = GROW ? grow : NULL;
    options.lock = LOCKS ? lock : NULL;
    options.unlock = LOCKS ? unlock : NULL;
    memset(setup->memory, 0, setup->size < 32 ? setup->size : 32); /* these key the heap too */
    return picket_heap_create(setup->memory, setup->size, &options);
}

static void *heap_alloc(void *heap, size_t size) {
    return picket_heap_alloc(heap, size);
}

static void *heap_calloc(void *heap, size_t count, size_t size) {
    return picket_heap_calloc(heap, count, size);
}

static void *heap_alloc_aligned(void *heap, size_t alignment, size_t size) {
    return picket_heap_alloc_aligned(heap, alignment, size);
}

static void *heap_realloc(void *heap, void *block, size_t size) {
    return picket_heap_realloc(heap, block, size);
}

static void heap_free(void *heap, void *block) {
    const picket_status status = picket_heap_free(heap, block);
    require(status == PICKET_OK || now.by_call.kind != PICKET_OK, "a failed free reports a fault");
}

static void heap_free_sized(void *heap, void *block, size_t size) {
    const picket_status status = picket_heap_free_sized(heap, block, size);
    require(status == now.by_call.kind, "a free returns the kind of the fault that it reported");
}

static size_t heap_block_size(void *heap, void *block) {
    return picket_heap_block_size(heap, block);
}

static picket_status heap_check(void *heap, picket_fault *fault) {
    return picket_heap_check(heap, fault);
}

static const picket_subject allocator = {
    .create = heap_create,
    .alloc = heap_alloc,
    .free = heap_free,
    .calloc = heap_calloc,
    .alloc_aligned = heap_alloc_aligned,
    .realloc = heap_realloc,
    .free_sized = heap_free_sized,
    .block_size = heap_block_size,
    .check = heap_check,
    .alignment = PICKET_HEAP_ALIGNMENT,
    .claims = WIPES ? PICKET_WIPES : 0,
};

static bool count_block(const picket_heap_block *block, void *context) {
    picket_heap_stats *seen = context;
    if (block->state == PICKET_BLOCK_LIVE) {
        const test_block *known = live_block_at(block->address);
        require(written || (known && known->size == block->size), "iteration gives live blocks");
        seen->live_blocks++;
    }
    seen->free_blocks += block->state == PICKET_BLOCK_FREE;
    seen->held_blocks += block->state == PICKET_BLOCK_HELD;
    return true;
}

static void check_totals(void) {
    const picket_heap_stats stats = picket_heap_get_stats(self);
    size_t live_blocks = 0;
    size_t live_bytes = 0;
    for (size_t i = 0; i < block_count; i++) {
        live_blocks += blocks[i].live;
        live_bytes += blocks[i].live ? blocks[i].size : 0;
    }
    CHECK(stats.live_blocks == live_blocks && stats.requested_bytes == live_bytes);
    CHECK(stats.region_bytes == stats.overhead_bytes + stats.used_bytes + stats.held_bytes +
                                    stats.free_bytes + stats.retired_bytes);
}

HELPER void iterate(void) {
    picket_heap_stats seen = {0};
    picket_heap_iterate(enter(), count_block, &seen);
    const picket_heap_stats stats = picket_heap_get_stats(self);
    CHECK(written ||
          (seen.live_blocks == stats.live_blocks && seen.free_blocks == stats.free_blocks &&
           seen.held_blocks == stats.held_blocks));
}

/* A budget of 0 is a whole pass, in small steps. */
HELPER void walk(size_t budget) {
    static picket_heap_cursor kept;
    picket_heap_cursor fresh = {0};
    picket_heap_cursor *cursor = budget ? &kept : &fresh;
    picket_fault fault;
    do {
        if (picket_heap_check_step(self, cursor, budget ? budget : 3, &fault) != PICKET_OK) {
            now.by_call = fault;
        }
    } while (!budget && now.by_call.kind == PICKET_OK && fresh.passes == 0);
}

HELPER void allocate_largest(size_t id) {
    size_t size;
    if (picket_heap_largest_request(enter(), &size)) {
        allocate(id, size);
        require(written || now.result, "the largest request is served");
    }
}

HELPER void extend(size_t size) {
    enter();
    picket_heap_extend(self, add_to_region(size));
}

HELPER void fail_requests(size_t count, size_t delay) {
    enter();
    failures_left = count;
    successes_first = delay;
}

HELPER void *foreign(ptrdiff_t offset) {
    static unsigned char memory[1024];
    const picket_heap_options options = {.secret = SECRET, .hide_from_sanitizers = true};
    return (char *)picket_heap_alloc(picket_heap_create(memory, sizeof memory, &options), 1) +
           (size_t)offset % 64;
}

HELPER void finish(void) {
    release_all();
    iterate();
    const picket_heap_stats stats = picket_heap_get_stats(self);
    if (!written && stats.high_water > stats.overhead_bytes + 8) {
        allocate(0, stats.high_water - stats.overhead_bytes - 8);
        require(now.result, "all the memory comes back");
    }
}

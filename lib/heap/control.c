/* The life of a heap: making it, extending it, entering it, ending it. */
#include "heap/control.h"

#include "core/port.h"
#include "heap/inspect.h"
#include "heap/pool.h"
#include "heap/quarantine.h"

enum {
    REGION_BYTES_PER_LIST = 256,
    REGION_BYTES_PER_QUEUE = 512, /* which leaves room for two blocks in each window */
    MIN_LISTS = 3,
    MAX_COARSENESS = 5, /* three lists then part at 512 bytes and 2 KiB */
    MIN_QUEUES = 1,
    MAX_QUEUES = MAX_FAST_SPAN / GRANULE + 1,
    REGION_BYTES_PER_WINDOW_BYTE = 16,
    MIN_WINDOW = 2 * GRANULE,
    MAX_WINDOW = 255 * 1024, /* so that a block is rechecked within 256 KiB of requests */
};

static uint32_t clamp(size_t value, uint32_t low, uint32_t high) {
    return value < low ? low : value > high ? high : (uint32_t)value;
}

static uint64_t setup_seal(const picket_heap *heap) {
    uint64_t seal = 1;
    for (size_t word = 0; word < sizeof heap->setup / sizeof seal; word++) {
        seal = mix_bits(seal ^ ((const raw_u64 *)&heap->setup)[word]);
    }
    return seal;
}

static uint32_t extent_seal(const picket_heap *heap) {
    return (uint32_t)mix_bits(heap->seal ^ heap->end);
}

/* The heads end where the first block starts. */
static stored_offset heads_offset(const heap_setup *setup) {
    return setup->first - setup->lists * (uint32_t)LINK_BYTES;
}

bool picket_heap_setup_holds(const picket_heap *heap) {
    return heap->seal == setup_seal(heap);
}

bool picket_heap_control_holds(const picket_heap *heap) {
    return picket_heap_setup_holds(heap) && heap->extent_seal == extent_seal(heap) &&
           heap->heads == heads_offset(&heap->setup) && heap->next_victim < queue_count(heap) &&
           heap->top % GRANULE == HEADER_BYTES && heap->top >= heap->setup.first &&
           heap->top <= top_limit(heap);
}

static void set_end(picket_heap *heap, stored_offset end) {
    heap->end = end;
    heap->extent_seal = extent_seal(heap);
}

/* Sizes the control block's tables, and so places the first block. */
static void plan_tables(heap_setup *setup, uint32_t scale, uint32_t lists) {
    const size_t classes = size_class(setup->grow != NULL ? PICKET_HEAP_MAX_REGION : scale);
    const uint32_t budget =
        lists != 0 ? lists : clamp(scale / REGION_BYTES_PER_LIST, MIN_LISTS, PICKET_HEAP_MAX_LISTS);
    uint8_t coarseness = 0;
    while (classes >> coarseness >= budget && coarseness < MAX_COARSENESS) {
        coarseness++;
    }
    if (lists == 0) {
        lists = clamp((classes >> coarseness) + 1, MIN_LISTS, budget);
    }
    const uint32_t queues = clamp(scale / REGION_BYTES_PER_QUEUE, MIN_QUEUES, MAX_QUEUES);
    const uint32_t tables = queues * (uint32_t)sizeof(held_queue) +
                            bitmap_words(lists) * (uint32_t)sizeof(uint32_t) + lists * LINK_BYTES;
    setup->coarseness = coarseness;
    setup->lists = (uint16_t)lists;
    setup->queued_span = (uint16_t)((queues - 1) * GRANULE);
    setup->window = clamp(scale / REGION_BYTES_PER_WINDOW_BYTE, MIN_WINDOW, MAX_WINDOW);
    setup->first = (stored_offset)span_for(offsetof(picket_heap, queues) + tables) - HEADER_BYTES;
}

static uint32_t cap_for(uint32_t option) {
    return option != 0 ? option : UINT32_MAX;
}

static unsigned mode_for(const picket_heap_options *options) {
    return (options->no_wipe ? MODE_NO_WIPE : 0U) |
           (options->address_order ? MODE_ADDRESS_ORDER : 0U) |
           (options->no_quarantine ? MODE_NO_QUARANTINE : 0U) |
           (options->lock != NULL ? MODE_LOCKED : 0U);
}

/* The fast paths know no lock, sanitizer or cap. Batches would also upset a chosen list policy. */
static void plan_shortcuts(heap_setup *setup, const picket_heap_options *options) {
    if (BUILT_FOR_SIZE || (setup->mode & (MODE_LOCKED | MODE_WATCHED | MODE_NO_QUARANTINE)) != 0 ||
        options->quarantine_bytes != 0 || options->quarantine_blocks != 0 ||
        setup->queued_span == 0) {
        return;
    }
    setup->fast_sizes = (uint16_t)(setup->queued_span - HEADER_BYTES + 1);
    if (setup->window >= BATCH_BYTES && options->lists == 0 && !options->address_order) {
        setup->mode |= MODE_BATCHES;
    }
}

picket_heap *picket_heap_build(void *memory, size_t size, const picket_heap_options *options,
                               size_t scale, heap_mode extra_mode) {
    static const picket_heap_options defaults = {0};
    options = options != NULL ? options : &defaults;
    const size_t padding = (0 - (uintptr_t)memory) % GRANULE;
    if (memory == NULL || size < padding || options->lists > PICKET_HEAP_MAX_LISTS ||
        (options->lock == NULL) != (options->unlock == NULL)) {
        return NULL;
    }
    const stored_offset end = clamp(size - padding, 0, PICKET_HEAP_MAX_REGION);

    heap_setup setup;
    picket_wipe(&setup, sizeof setup);
    setup.on_fault = options->on_fault;
    setup.grow = options->grow;
    setup.lock = options->lock;
    setup.unlock = options->unlock;
    setup.context = options->context;
    setup.held_block_cap = options->no_quarantine ? 0 : cap_for(options->quarantine_blocks);
    setup.held_byte_cap = cap_for(options->quarantine_bytes);
    setup.mode = (uint8_t)(mode_for(options) | extra_mode);
    plan_tables(&setup, clamp(scale, 0, PICKET_HEAP_MAX_REGION), options->lists);
    if (end < setup.first + GRANULE + HEADER_BYTES) {
        return NULL;
    }

    picket_heap *const heap = (picket_heap *)((unsigned char *)memory + padding);
    if (WATCH_POSSIBLE && !options->hide_from_sanitizers && picket_watch_prepare(heap, end)) {
        setup.mode |= MODE_WATCHED;
    }
    const uint64_t secret = options->secret != 0 ? options->secret : picket_port_entropy();
    /* Its lower half makes stored links odd, and its upper half leaves footers even. */
    setup.key = (mix_bits(secret ^ mix_bits(load64(heap, 0) + 1)) | 1) & ~(UINT64_C(1) << 32);
    plan_shortcuts(&setup, options);

    picket_wipe(heap, offsetof(picket_heap, queues));
    picket_copy(&heap->setup, &setup, sizeof setup);
    heap->seal = setup_seal(heap);
    heap->heads = heads_offset(&setup);
    heap->top = setup.first;
    set_end(heap, end);
    picket_pool_reset(heap);
    write_header(heap, heap->top, 0, STATE_RETIRED | FLAG_LEFT_BUSY);
    if (IS_WATCHED(heap)) {
        picket_watch_begin(heap);
    }
    return heap;
}

picket_heap *picket_heap_create(void *memory, size_t size, const picket_heap_options *options) {
    return picket_heap_build(memory, size, options, size, 0);
}

/* With a broken seal, not even the fault handler can be trusted. */
static void require(bool holds, const picket_heap *heap, picket_call call) {
    if (UNLIKELY(!holds)) {
        picket_fault fault;
        picket_blame_heap(heap, PICKET_RULE_CONTROL, 0, &fault);
        fault.call = call;
        picket_port_fail(&fault);
    }
}

void picket_heap_end(picket_heap *heap) {
    require(picket_heap_control_holds(heap), heap, PICKET_CALL_FREE);
    if (IS_WATCHED(heap)) {
        picket_watch_end(heap);
    }
}

void picket_heap_destroy(picket_heap *heap) {
    if (heap == NULL) {
        return;
    }
    picket_heap_end(heap);
    /* What is left in the key's place tells the next heap here apart, and tells nothing else. */
    const uint64_t successor = heap->extent_seal;
    picket_wipe(heap, heap->top + HEADER_BYTES);
    heap->setup.key = successor;
}

void picket_heap_enter(const picket_heap *heap, picket_call call) {
    if (has_mode(heap, MODE_LOCKED)) {
        require(picket_heap_setup_holds(heap), heap, call);
        heap->setup.lock(heap->setup.context);
    }
    if (IS_WATCHED(heap)) {
        picket_watch_pause();
    }
}

void picket_heap_leave(const picket_heap *heap, picket_call call) {
    if (IS_WATCHED(heap)) {
        picket_watch_resume();
    }
    if (has_mode(heap, MODE_LOCKED)) {
        require(picket_heap_setup_holds(heap), heap, call);
        heap->setup.unlock(heap->setup.context);
    }
}

static bool add_bytes(picket_heap *heap, size_t size) {
    /* Sealing a damaged end again would launder it. */
    require(picket_heap_control_holds(heap), heap, PICKET_CALL_ALLOC);
    const uint32_t added = clamp(size, 0, PICKET_HEAP_MAX_REGION - heap->end);
    if (IS_WATCHED(heap)) {
        picket_watch_forbid(address_of(heap, heap->end), added);
    }
    set_end(heap, heap->end + added);
    return added != 0;
}

picket_status picket_heap_extend(picket_heap *heap, size_t size) {
    picket_heap_enter(heap, PICKET_CALL_ALLOC);
    const bool grew = add_bytes(heap, size);
    picket_heap_leave(heap, PICKET_CALL_ALLOC);
    return grew ? PICKET_OK : PICKET_BAD_ARGUMENT;
}

void picket_heap_grow_by(picket_heap *heap, heap_span needed) {
    needed -= heap->end % GRANULE;
    if (heap->setup.grow == NULL || needed > PICKET_HEAP_MAX_REGION - heap->end) {
        return;
    }
    require(picket_heap_control_holds(heap), heap, PICKET_CALL_ALLOC);
    void *const context = has_mode(heap, MODE_MAPPED) ? heap : heap->setup.context;
    add_bytes(heap, heap->setup.grow(address_of(heap, heap->end), needed, context));
}

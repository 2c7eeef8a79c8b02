/* The life of a heap: making it, extending it, entering it, ending it. */
#include "heap/control.h"

#include "core/port.h"
#include "heap/inspect.h"
#include "heap/pool.h"
#include "heap/quarantine.h"

enum {
    REGION_BYTES_PER_LIST = 256,
    REGION_BYTES_PER_QUEUE = 512, /* which leaves room for four blocks in each window */
    MIN_LISTS = 2,
    MAX_COARSENESS = 5, /* three lists then part at 512 bytes and 2 KiB */
    MIN_QUEUES = 1,
    MAX_QUEUES = MAX_FAST_SPAN / GRANULE + 1,
    REGION_BYTES_PER_WINDOW_BYTE = 8,
    MIN_WINDOW = 2 * GRANULE,
    MAX_WINDOW = 255 * 1024, /* so that a block is rechecked within 256 KiB of requests */
};

/* The headers' multiplier is there already, which saves firmware another. */
HOT_SHARED uint64_t stir(uint64_t word) {
    return mix_with(decode, word);
}

static uint64_t setup_seal(const picket_heap *heap) {
    uint64_t seal = 1;
    for (size_t word = 0; word < sizeof heap->setup / sizeof seal; word++) {
        seal = stir(seal ^ ((const raw_u64 *)&heap->setup)[word]);
    }
    return seal;
}

ALWAYS_INLINE uint32_t extent_seal(const picket_heap *heap) {
    return (uint32_t)stir(heap->seal ^ heap->end);
}

bool picket_heap_setup_holds(const picket_heap *heap) {
    return heap->seal == setup_seal(heap);
}

bool picket_heap_control_holds(const picket_heap *heap) {
    return picket_heap_setup_holds(heap) && heap->extent_seal == extent_seal(heap) &&
           heap->next_victim < queue_count(heap) && heap->top % GRANULE == HEADER_BYTES &&
           heap->top >= heap->setup.first && heap->top <= heap->end - HEADER_BYTES;
}

static void set_end(picket_heap *heap, stored_offset end) {
    heap->end = end;
    heap->extent_seal = extent_seal(heap);
}

/* Sizes the control block's tables, and so places the first block. */
ALWAYS_INLINE void plan_tables(heap_setup *setup, uint32_t scale) {
    const uint32_t chosen = setup->lists;
    const uint32_t budget =
        chosen != 0 ? chosen
                    : clamp(scale / REGION_BYTES_PER_LIST, MIN_LISTS, PICKET_HEAP_MAX_LISTS);
    size_t classes = size_class(setup->grow != NULL ? PICKET_HEAP_MAX_REGION : scale);
    size_t coarseness = 0;
    for (; classes >= budget && coarseness < MAX_COARSENESS; classes /= 2) {
        coarseness++;
    }
    setup->coarseness = (uint8_t)coarseness;
    const uint32_t lists = chosen != 0 ? chosen : clamp(classes + 1, MIN_LISTS, budget);
    const uint32_t queues = clamp(scale / REGION_BYTES_PER_QUEUE, MIN_QUEUES, MAX_QUEUES);
    const uint32_t tables = queues * (uint32_t)sizeof(held_queue) +
                            bitmap_words(lists) * (uint32_t)sizeof(uint32_t) + lists * LINK_BYTES;
    setup->lists = (uint16_t)lists;
    setup->queued_span = (uint16_t)((queues - 1) * GRANULE);
    /* Without zeros to look at, a recheck finds too little to be worth making so soon. */
    setup->window = !BUILT_FOR_SIZE && (setup->mode & MODE_NO_WIPE) != 0
                        ? scale / 2
                        : clamp(scale / REGION_BYTES_PER_WINDOW_BYTE, MIN_WINDOW, MAX_WINDOW);
    setup->first = (uint16_t)(span_for(offsetof(picket_heap, queues) + tables) - HEADER_BYTES);
    setup->heads = (uint16_t)(setup->first - lists * LINK_BYTES);
}

static uint32_t cap_for(uint32_t option) {
    return option != 0 ? option : UINT32_MAX;
}

/* Returns false if the options are invalid. */
static bool adopt_options(heap_setup *setup, const picket_heap_options *options) {
    setup->key = options->secret;
    setup->on_fault = options->on_fault;
    setup->grow = options->grow;
    setup->lock = options->lock;
    setup->unlock = options->unlock;
    setup->context = options->context;
    setup->lists = options->lists;
    setup->held_block_cap = options->no_quarantine ? 0 : cap_for(options->quarantine_blocks);
    setup->held_byte_cap = cap_for(options->quarantine_bytes);
    setup->mode |= (uint8_t)((options->no_wipe ? MODE_NO_WIPE : 0U) |
                             (options->lock != NULL ? MODE_LOCKED : 0U) |
                             (options->address_order ? MODE_ADDRESS_ORDER : 0U) |
                             (options->no_quarantine ? MODE_NO_QUARANTINE : 0U));
    return options->lists <= PICKET_HEAP_MAX_LISTS &&
           (options->lock == NULL) == (options->unlock == NULL);
}

/* The fast paths know no lock, sanitizer or cap. Batches would also upset a chosen list policy. */
static void plan_shortcuts(heap_setup *setup, bool has_chosen_lists) {
    if (BUILT_FOR_SIZE || (setup->mode & (MODE_LOCKED | MODE_WATCHED)) != 0 ||
        (setup->held_block_cap & setup->held_byte_cap) != UINT32_MAX || setup->queued_span == 0) {
        return;
    }
    setup->fast_sizes = (uint16_t)(setup->queued_span - HEADER_BYTES + 1);
    if (setup->window >= MIN_BATCH_BYTES && !has_chosen_lists &&
        (setup->mode & MODE_ADDRESS_ORDER) == 0) {
        setup->mode |= MODE_BATCHES;
    }
}

/* Makes an empty heap. The setup's key is still the caller's secret. */
static void start(picket_heap *heap, const heap_setup *setup, stored_offset end) {
    const uint64_t secret = setup->key != 0 ? setup->key : picket_port_entropy();
    /* Stirring keeps a zero, so none may come from memory that is all zeros or all ones. */
    const uint64_t key = stir(secret ^ stir(*(const raw_u64 *)heap + 2));
    picket_wipe(heap, offsetof(picket_heap, queues));
    picket_copy(&heap->setup, setup, sizeof *setup);
    /* The lower half makes stored links odd, and the upper half leaves footers even. */
    heap->setup.key = (key | 1) & ~(UINT64_C(1) << 32);
    heap->setup.key_fill = CANARY_TOP_BITS | (key & KEY_GAP);
    heap->seal = setup_seal(heap);
    set_end(heap, end);
    picket_pool_reset(heap);
    place_sentinel(heap, heap->setup.first);
}

picket_heap *picket_heap_build(void *memory, size_t size, const picket_heap_options *options,
                               size_t scale, heap_mode extra_mode) {
    heap_setup setup;
    picket_wipe(&setup, sizeof setup);
    setup.mode = (uint8_t)extra_mode;
    setup.held_block_cap = setup.held_byte_cap = cap_for(0);
    const size_t padding = (0 - (uintptr_t)memory) % GRANULE;
    if (memory == NULL || size < padding || (options != NULL && !adopt_options(&setup, options))) {
        return NULL;
    }
    const bool has_chosen_lists = setup.lists != 0;
    plan_tables(&setup, scale < UINT32_MAX ? (uint32_t)scale : UINT32_MAX);
    const stored_offset end =
        (stored_offset)(size - padding < PICKET_HEAP_MAX_REGION ? size - padding
                                                                : PICKET_HEAP_MAX_REGION);
    /* Room for a block, and for every word of the bitmap that a damaged summary could name. */
    if (end < (uint32_t)setup.first + 3 * GRANULE + HEADER_BYTES) {
        return NULL;
    }

    picket_heap *const heap = (picket_heap *)((unsigned char *)memory + padding);
    const bool hides = options != NULL && options->hide_from_sanitizers;
    if (WATCH_POSSIBLE && !hides && picket_watch_prepare(heap, end)) {
        setup.mode |= MODE_WATCHED;
    }
    plan_shortcuts(&setup, has_chosen_lists);
    start(heap, &setup, end);
    if (IS_WATCHED(heap)) {
        picket_watch_begin(heap);
    }
    return heap;
}

picket_heap *picket_heap_create(void *memory, size_t size, const picket_heap_options *options) {
    return picket_heap_build(memory, size, options, size, 0);
}

/* With a broken seal, not even the fault handler can be trusted. */
static void require_control(const picket_heap *heap, picket_call call) {
    if (!picket_heap_control_holds(heap)) {
        probe view;
        picket_probe_open(&view, heap, call);
        picket_port_fail(&view.fault);
    }
}

static void run_hook(const picket_heap *heap, picket_call call, picket_heap_lock *const *hook) {
    if (has_mode(heap, MODE_LOCKED)) {
        if (UNLIKELY(!picket_heap_setup_holds(heap))) {
            require_control(heap, call);
        }
        (*hook)(heap->setup.context);
    }
}

void picket_heap_end(picket_heap *heap) {
    require_control(heap, PICKET_CALL_FREE);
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
    run_hook(heap, call, &heap->setup.lock);
    if (IS_WATCHED(heap)) {
        picket_watch_pause();
    }
}

void picket_heap_leave(const picket_heap *heap, picket_call call) {
    if (IS_WATCHED(heap)) {
        picket_watch_resume();
    }
    run_hook(heap, call, &heap->setup.unlock);
}

static picket_status add_bytes(picket_heap *heap, size_t size) {
    /* Sealing a damaged end again would launder it. */
    require_control(heap, PICKET_CALL_ALLOC);
    const uint32_t most = PICKET_HEAP_MAX_REGION - heap->end;
    const uint32_t added = size < most ? (uint32_t)size : most;
    if (IS_WATCHED(heap)) {
        picket_watch_forbid(address_of(heap, heap->end), added);
    }
    set_end(heap, heap->end + added);
    return added != 0 ? PICKET_OK : PICKET_BAD_ARGUMENT;
}

picket_status picket_heap_extend(picket_heap *heap, size_t size) {
    picket_heap_enter(heap, PICKET_CALL_ALLOC);
    const picket_status status = add_bytes(heap, size);
    picket_heap_leave(heap, PICKET_CALL_ALLOC);
    return status;
}

void picket_heap_grow_by(picket_heap *heap, heap_span needed) {
    needed -= heap->end % GRANULE;
    if (heap->setup.grow == NULL || needed > PICKET_HEAP_MAX_REGION - heap->end) {
        return;
    }
    require_control(heap, PICKET_CALL_ALLOC);
    void *const context =
        __STDC_HOSTED__ && has_mode(heap, MODE_MAPPED) ? heap : heap->setup.context;
    add_bytes(heap, heap->setup.grow(address_of(heap, heap->end), needed, context));
}

#include "script/interfaces.h"

#include <stdlib.h>
#include <string.h>

#include "core/port.h"
#include "script/heap_subject.h"
#include "script/run.h"

/* Bounds on what the system always grants, and on the heap's own bytes: in all, and for a block. */
enum { MODEST_BYTES = 1 << 24, CONTROL_BYTES = 5000, BLOCK_BYTES = 24 };

/* One run at a time, since the classic interfaces are global. */
static script_run *current;
static size_t capacity; /* that its heap is sure to reach */

static void require(bool holds, const char *contract) {
    if (!holds) {
        run_fail(current, SCRIPT_RULE_CONTRACT, 0, 0, contract, "it did not");
    }
}

/* Maps a heap that is bounded and repeatable, and reports to the run. */
static picket_heap *map_for_run(size_t size, size_t max_size, const picket_heap_options *wanted) {
    picket_heap_options options = *wanted;
    require(options.address_order ||
                run_setting(current, SCRIPT_SET_INTERFACE) != SCRIPT_INTERFACE_GETMEM,
            "getmem keeps its lists in address order");
    options.secret = script_heap_options(&current->header).secret;
    options.hide_from_sanitizers = true;
    options.context = current;
    options.on_fault = options.on_fault != NULL ? options.on_fault : run_on_fault;
    const uint64_t most =
        run_setting(current, SCRIPT_SET_REGION) + run_setting(current, SCRIPT_SET_SPARE);
    max_size = max_size < most ? max_size : (size_t)most;
    picket_heap *const heap = picket_heap_map(size, max_size, &options);
    capacity = size > max_size ? size : max_size;
    require(heap != NULL || size == 0 || capacity > MODEST_BYTES || options.lists != 0,
            "a heap of a modest size can be mapped");
    return heap;
}

/* However the live blocks lie, the largest gap between them is no less than the mean. */
static void *judge_refusal(void *block, size_t size) {
    const model *const blocks = &current->blocks;
    const size_t taken = CONTROL_BYTES + blocks->live_bytes + BLOCK_BYTES * blocks->live_blocks;
    const size_t room = taken < capacity && capacity <= MODEST_BYTES ? capacity - taken : 0;
    const size_t gap = room / (blocks->live_blocks + 1);
    if (block == NULL && current->reports == 0 && run_is_intact(current) && size > 0 &&
        gap > BLOCK_BYTES && size <= gap - BLOCK_BYTES) {
        run_fail(current, SCRIPT_RULE_REFUSAL, 0, 0, "a request is served while a fit exists",
                 "%zu bytes were refused with room for %zu", size, gap - BLOCK_BYTES);
    }
    return block;
}

static picket_fault walker_fault;
static bool is_walking;

static void report(const picket_fault *fault) {
    if (is_walking) {
        walker_fault = *fault;
    } else {
        run_on_fault(fault, current);
    }
}

/* Each classic interface keeps its heap in a static variable for the life of the process. A private
 * copy, under other names, can be reset for each input. */
#define picket_heap_map map_for_run
#define picket_port_print_fault report
#define picket_port_fail report
#define Mem_Init script_Mem_Init
#define Mem_Alloc script_Mem_Alloc
#define Mem_Free script_Mem_Free
#define Mem_Check script_Mem_Check
#define getmem script_getmem
#define freemem script_freemem
#define get_mem_stats script_get_mem_stats
#define print_heap script_print_heap
#define check_heap script_check_heap
#define heap fixed_heap
#include "heap/classic_fixed.c" // NOLINT(bugprone-suspicious-include)
#undef heap
#define heap growing_heap
#include "heap/classic_growing.c" // NOLINT(bugprone-suspicious-include)
#undef heap

static void *create_mapped(const picket_fuzz_setup *setup) {
    current = setup->context;
    const picket_heap_options options = script_heap_options(&current->header);
    if (options.no_wipe) {
        current->claims &= ~(unsigned)(PICKET_WIPES | PICKET_CATCHES_WRITE_AFTER_FREE);
    }
    return map_for_run(run_size(run_setting(current, SCRIPT_SET_REGION)), SIZE_MAX, &options);
}

static void destroy_mapped(void *self) {
    picket_heap_unmap(self);
}

static void *alloc_mapped(void *self, size_t size) {
    return judge_refusal(picket_heap_alloc(self, size), size);
}

static void *resize_mapped(void *self, void *block, size_t size) {
    return picket_heap_realloc(self, block, size);
}

static void free_mapped(void *self, void *block) {
    picket_heap_free(self, block);
}

static picket_status check_mapped(void *self, picket_fault *fault) {
    return picket_heap_check(self, fault);
}

static int as_int(uint64_t size) {
    return size <= INT32_MAX ? (int)size : -1;
}

static void *create_fixed(const picket_fuzz_setup *setup) {
    current = setup->context;
    require(Mem_Alloc(1) == NULL && Mem_Free(NULL) == 0 && Mem_Free(current) == -1 &&
                Mem_Check() == 0 && Mem_Init(0) == -1,
            "each call knows that there is no heap yet");
    const int status = Mem_Init(as_int(run_setting(current, SCRIPT_SET_REGION)));
    require(status == 0 || run_setting(current, SCRIPT_SET_REGION) > MODEST_BYTES,
            "the first Mem_Init succeeds");
    require(status != 0 || Mem_Init(1) == -1, "a second Mem_Init fails");
    return status == 0 ? &fixed_heap : NULL;
}

/* Their `self` is the address of their variable. */
static void destroy_classic(void *self) {
    picket_heap **const variable = self;
    picket_heap_unmap(*variable);
    *variable = NULL;
}

static void *alloc_fixed(void *self, size_t size) {
    (void)self;
    void *const block = Mem_Alloc(as_int(size));
    require(size > 0 || block != NULL || Mem_Alloc(1) == NULL || current->reports > 0,
            "Mem_Alloc serves 0 bytes if it serves 1");
    return judge_refusal(block, size);
}

static void free_fixed(void *self, void *block) {
    (void)self;
    const int status = Mem_Free(block);
    require(status == (current->reports > 0 ? -1 : 0), "Mem_Free returns -1 just after a fault");
}

static picket_status check_classic(void *self, picket_fault *fault) {
    walker_fault.kind = PICKET_OK;
    is_walking = true;
    if (self == &fixed_heap) {
        const int status = Mem_Check();
        require(status == (walker_fault.kind != PICKET_OK ? -1 : 0),
                "Mem_Check returns -1 just after a fault");
    } else {
        check_heap();
    }
    is_walking = false;
    *fault = walker_fault;
    return fault->kind;
}

static void *create_growing(const picket_fuzz_setup *setup) {
    current = setup->context;
    capacity = MODEST_BYTES; /* until the first request maps the heap */
    is_walking = true;       /* which keeps the report from the model */
    freemem(current);
    is_walking = false;
    require(walker_fault.kind == PICKET_INVALID_POINTER && walker_fault.call == PICKET_CALL_FREE &&
                walker_fault.block == current && walker_fault.size == PICKET_SIZE_UNKNOWN,
            "freemem refuses any pointer before the first getmem");
    return &growing_heap;
}

static void *alloc_growing(void *self, size_t size) {
    (void)self;
    void *const block = getmem(size);
    require(size > 0 || block == NULL, "getmem gives NULL for 0 bytes");
    return judge_refusal(block, size);
}

static void free_growing(void *self, void *block) {
    (void)self;
    freemem(block);
}

static void check_listing(void) {
    char *text = NULL;
    size_t length = 0;
    FILE *const out = open_memstream(&text, &length);
    if (out == NULL) {
        run_out_of_memory(current);
        return;
    }
    print_heap(out);
    fclose(out);
    uintptr_t total = 0;
    uintptr_t free_bytes = 0;
    uintptr_t free_blocks = 0;
    get_mem_stats(&total, &free_bytes, NULL);
    get_mem_stats(NULL, NULL, &free_blocks);
    size_t lines = 0;
    size_t bytes = 0;
    size_t held = 0;
    for (char *line = text; line != NULL && *line != '\0'; lines++) {
        char *rest = NULL;
        const model_block *const block = model_at(&current->blocks, strtoull(line, &rest, 16));
        bytes += strtoull(rest, &rest, 16);
        held += strncmp(rest, " held\n", strlen(" held\n")) == 0;
        require(block == NULL || !block->live, "print_heap lists no live block");
        line = strchr(rest, '\n');
        line += line != NULL;
    }
    free(text);
    run_statistic_is(current, "bytes from print_heap", free_bytes, bytes);
    run_statistic_is(current, "held lines from print_heap",
                     growing_heap != NULL ? picket_heap_get_stats(growing_heap).held_blocks : 0,
                     held);
    run_statistic_is(current, "lines from print_heap", free_blocks, lines);
    run_statistic_within(current, "live and free bytes", total,
                         current->blocks.live_bytes + free_bytes);
}

static picket_status check_growing(void *self, picket_fault *fault) {
    if (check_classic(self, fault) == PICKET_OK) {
        check_listing();
    }
    return fault->kind;
}

#define REGION_HEAP .alignment = PICKET_HEAP_ALIGNMENT, .own_memory = true, .claims = RUN_ALL_CLAIMS

const picket_subject script_interfaces[SCRIPT_INTERFACE_COUNT] = {
    [SCRIPT_INTERFACE_MAP] = {.create = create_mapped,
                              .destroy = destroy_mapped,
                              .alloc = alloc_mapped,
                              .realloc = resize_mapped,
                              .free = free_mapped,
                              .check = check_mapped,
                              REGION_HEAP},
    [SCRIPT_INTERFACE_MEM] = {.create = create_fixed,
                              .destroy = destroy_classic,
                              .alloc = alloc_fixed,
                              .free = free_fixed,
                              .check = check_classic,
                              REGION_HEAP},
    [SCRIPT_INTERFACE_GETMEM] = {.create = create_growing,
                                 .destroy = destroy_classic,
                                 .alloc = alloc_growing,
                                 .free = free_growing,
                                 .check = check_growing,
                                 REGION_HEAP},
};

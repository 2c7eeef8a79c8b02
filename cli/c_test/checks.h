/* The steps at the end of this file call these. They check what any allocator must do. */
#include <picket/fuzz.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HELPER __attribute__((unused)) static

/* A step must meet no fault, meet that fault, or merely come back. */
#define CLEAN(call) FAULT(PICKET_OK, call)
#define FAULT(kind, call) (begin_step(__LINE__, #call, true), call, end_step(), expect_fault(kind))
#define SURVIVES(call) (begin_step(__LINE__, #call, false), call, end_step())
/* Calls are promised to be safe only on a heap that its walker passes. Else this is taken back. */
#define WILD(write) (wild = true, SURVIVES(write), wild = false)
#define CHECK(condition) require(condition, #condition)

typedef struct test_block {
    unsigned char *at;
    size_t size;
    size_t serial; /* keys the contents */
    bool live;
    bool overwritten;
} test_block;

typedef struct test_step {
    int line;
    const char *text;
    bool judged;
    void *argument;
    void *result;
    picket_fault by_call;
    picket_fault by_walker;
} test_step;

static const picket_subject *subject;
static void *self;
static unsigned char *region;
static size_t region_size = REGION;
static test_block blocks[STEPS + 2];
static size_t block_count;
static test_block *named[IDS + 1];
static test_step now, before;
static void *just_freed;
static bool written, wild;
static struct { unsigned char *at, was; } undo[256 * (STEPS + 1)];
static size_t undo_count;
static _Alignas(64) unsigned char elsewhere[256];

static void check_totals(void);

static void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "%s:%d: %s: failed: %s\n", __FILE__, now.line, now.text, what);
        _Exit(EXIT_FAILURE);
    }
}

static void on_fault(const picket_fault *fault, void *context) {
    (void)context;
    if (now.by_call.kind == PICKET_OK) {
        now.by_call = fault ? *fault : (picket_fault){.kind = PICKET_CORRUPT};
    }
}

static void begin_step(int line, const char *text, bool judged) {
    before = now;
    now = (test_step){.line = line, .text = text, .judged = judged};
    alarm(60); /* a hang fails too */
}

static void end_step(void) {
    picket_fault fault = {.kind = PICKET_CORRUPT};
    if (self && subject->check && subject->check(self, &fault) != PICKET_OK) {
        now.by_walker = fault;
    } else {
        undo_count = 0;
    }
}

HELPER picket_fault first_fault(void) {
    return now.by_call.kind != PICKET_OK ? now.by_call : now.by_walker;
}

static void expect_fault(picket_status kind) {
    const picket_fault fault = first_fault();
    char seen[PICKET_FAULT_TEXT_MAX] = "no fault";
    char text[2 * PICKET_FAULT_TEXT_MAX];
    if (fault.kind != PICKET_OK) {
        picket_fault_format(&fault, seen, sizeof seen);
    }
    snprintf(text, sizeof text, "expected %s, but got %s",
             kind == PICKET_OK ? "no fault" : picket_status_name(kind), seen);
    require(fault.kind == kind, text);
    if (self && !written) {
        check_totals();
    }
}

static void *enter(void) {
    while (undo_count > 0) {
        undo_count--;
        *undo[undo_count].at = undo[undo_count].was;
    }
    return self;
}

__attribute__((weak)) void __asan_poison_memory_region(const volatile void *memory, size_t size);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *memory, size_t size);

/* The new bytes are dirty. AddressSanitizer, if it is there, watches the bytes around the region.
 */
static void open_region(size_t from) {
    const size_t added = region_size - from;
    if (__asan_poison_memory_region) {
        __asan_unpoison_memory_region(region + from, 1024);
        __asan_poison_memory_region(region - 1024, 1024);
        __asan_poison_memory_region(region + region_size, 1024);
    }
    memset(region + from, DIRT, added < (1 << 20) ? added : 1 << 20);
}

static void start(const picket_subject *chosen) {
    static picket_fuzz_setup setup = {.size = REGION, .secret = SECRET, .on_fault = on_fault};
    const size_t alignment = 1 << 24;
    subject = chosen;
    if (!subject->own_memory) {
        region = mmap(NULL, (size_t)REGION + SPARE + 2 * alignment, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        require(region != MAP_FAILED, "the region can be mapped");
        setup.memory = region += alignment - (uintptr_t)region % alignment + SKEW;
        open_region(0);
    }
    self = subject->create(&setup);
}

static unsigned char pattern(const test_block *block, size_t index) {
    return (unsigned char)((block->serial * 38 + index * 2 + index / 128 * 6) | 1);
}

static void check_contents(const test_block *block, const unsigned char *bytes, size_t size) {
    for (size_t i = 0; i < size && now.judged && !block->overwritten; i++) {
        require(bytes[i] == pattern(block, i), "a live block keeps its contents");
    }
}

static test_block *live_block_at(const void *address) {
    for (size_t i = block_count; i-- > 0;) {
        if (blocks[i].live && blocks[i].at == address) {
            return &blocks[i];
        }
    }
    return NULL;
}

static void check_place(uintptr_t at, size_t size, size_t alignment) {
    const size_t least = subject->alignment ? subject->alignment : sizeof(void *);
    const size_t offset = at - (uintptr_t)region;
    require(size <= PTRDIFF_MAX && alignment != 0 && (alignment & (alignment - 1)) == 0,
            "an impossible request is refused");
    require(at % least == 0 && at % alignment == 0, "the block is aligned");
    require(subject->own_memory || (offset <= region_size && size <= region_size - offset),
            "the block lies inside the region");
    for (size_t i = 0; i < block_count; i++) {
        const uintptr_t other = (uintptr_t)blocks[i].at;
        require(!blocks[i].live ||
                    (at - other >= blocks[i].size && other - at >= size && at != other),
                "live blocks do not overlap");
    }
}

static void keep(size_t id, void *result, size_t size, size_t alignment) {
    named[id] = NULL;
    now.result = result;
    if (result) {
        check_place((uintptr_t)result, size, alignment);
        named[id] = &blocks[block_count++];
        *named[id] = (test_block){result, size, block_count, true, false};
    }
}

static void fill(const test_block *block) {
    for (size_t i = 0; block && i < block->size; i++) {
        block->at[i] = pattern(block, i);
    }
}

/* The pointer that an id holds, also after a free. 0 is the id of no block. */
HELPER void *byte_at(size_t id, ptrdiff_t offset) {
    return (void *)((named[id] ? (uintptr_t)named[id]->at : 0) + (uintptr_t)offset);
}

/* The same, as the argument of a call. */
HELPER void *at(size_t id, ptrdiff_t offset) {
    return byte_at(FREED_IS_NULL && named[id] && !named[id]->live ? 0 : id, offset);
}

HELPER void allocate(size_t id, size_t size) {
    keep(id, subject->alloc(enter(), size), size, 1);
    fill(named[id]);
}

HELPER void allocate_aligned(size_t id, size_t size, size_t alignment) {
    keep(id, subject->alloc_aligned(enter(), alignment, size), size, alignment);
    fill(named[id]);
}

HELPER void allocate_zeroed(size_t id, size_t count, size_t size) {
    const size_t bytes = size && count > SIZE_MAX / size ? SIZE_MAX : count * size;
    keep(id, subject->calloc(enter(), count, size), bytes, 1);
    for (size_t i = 0; named[id] && now.judged && i < bytes; i++) {
        require(named[id]->at[i] == 0, "calloc gives zeros");
    }
    fill(named[id]);
}

static void note_freed(test_block *block) {
    if (!block || now.by_call.kind != PICKET_OK) {
        return;
    }
    block->live = false;
    just_freed = block->at;
    for (size_t i = 8; (subject->claims & PICKET_WIPES) && !written && i + 8 < block->size; i++) {
        require(block->at[i] != pattern(block, i), "freed memory is wiped");
    }
}

HELPER void resize(size_t id, void *pointer, size_t size) {
    test_block *old = live_block_at(now.argument = pointer);
    unsigned char *result = subject->realloc(enter(), pointer, size);
    if (result && old) {
        old->live = false;
        keep(id, result, size, 1);
        check_contents(old, result, size < old->size ? size : old->size);
        fill(named[id]);
    } else if (result || !pointer) {
        keep(id, result, size, 1);
        fill(named[id]);
    } else if (size == 0 && now.by_call.kind == PICKET_OK) {
        note_freed(old);
        named[id] = NULL;
    }
}

static test_block *about_to_free(void *pointer) {
    test_block *block = live_block_at(pointer);
    enter();
    if (block) {
        check_contents(block, block->at, block->size);
    }
    return block;
}

static void release(void *pointer) {
    test_block *block = about_to_free(pointer);
    subject->free(self, pointer);
    note_freed(block);
}

/* SIZE_MAX stands for the block's own size. */
HELPER void release_sized(void *pointer, size_t size) {
    test_block *block = about_to_free(pointer);
    subject->free_sized(self, pointer, size != SIZE_MAX ? size : block ? block->size : 0);
    note_freed(block);
}

HELPER void ask_size(void *pointer) {
    const test_block *block = live_block_at(pointer);
    const size_t size = subject->block_size(enter(), pointer);
    require(!block || !now.judged || now.by_call.kind != PICKET_OK || size == block->size ||
                (size > block->size && !EXACT_SIZES),
            "a block has the size that was requested");
}

HELPER void write_byte(void *pointer, unsigned char value) {
    unsigned char *byte = pointer;
    for (size_t i = 0; i < block_count; i++) {
        blocks[i].overwritten |= (uintptr_t)byte - (uintptr_t)blocks[i].at < blocks[i].size;
    }
    if (wild) {
        undo[undo_count].at = byte;
        undo[undo_count++].was = *byte;
    }
    written = true;
    *byte = value;
}

HELPER void flip(void *pointer, unsigned char mask) {
    write_byte(pointer, *(unsigned char *)pointer ^ mask);
}

HELPER void overflow(size_t id, unsigned char mask) {
    flip(named[id]->at + named[id]->size, mask);
}

HELPER void underflow(size_t id, unsigned char mask) {
    flip(named[id]->at - 1, mask);
}

HELPER void scribble(void *pointer, size_t length, const char *bytes) {
    unsigned char *first = pointer;
    for (size_t i = 0; i < length && first + i < region + region_size; i++) {
        write_byte(first + i, (unsigned char)bytes[i]);
    }
}

static void release_all(void) {
    for (size_t i = 0; i < block_count; i++) {
        if (blocks[i].live) {
            release(blocks[i].at);
        }
    }
}

/* For a finding in which the wrong fault was reported. */
HELPER bool reported(picket_status kind, ptrdiff_t offset, size_t size) {
    const picket_fault fault = first_fault();
    return fault.kind == kind && fault.offset == offset && fault.size == size;
}

HELPER void *outside(ptrdiff_t offset) {
    return elsewhere + sizeof elsewhere / 2 + (size_t)offset % (sizeof elsewhere / 4);
}

#include "script/pages.h"

#include <string.h>
#include <sys/mman.h>

enum { PAGE_UNMAPPED, PAGE_OPEN, PAGE_PROTECTED, PAGE_GUARD };

/* Beyond the limit, so that alignment and holes seldom cause a refusal. */
enum { SPARE_ADDRESSES = 64 * SEGMENT_BYTES };

/* The allocator keys its canaries and tables by address, so every run asks for the same place. */
#define PREFERRED_BASE ((uintptr_t)(UINT64_C(1) << 45))

#define PRIVATE_PAGES (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static size_t padding_to(uintptr_t address, size_t alignment) {
    return (0 - address) & (alignment - 1);
}

bool script_pages_open(script_pages *pages, script_run *run, size_t page_size, uint64_t limit) {
    if (limit > SIZE_MAX / 3) {
        return false;
    }
    const size_t count = ((size_t)(limit + limit / 2) + SPARE_ADDRESSES) / page_size;
    const size_t table_size = count + padding_to(count, page_size);
    const size_t size = SEGMENT_BYTES + count * page_size + table_size;
    uint8_t *const start = mmap((void *)PREFERRED_BASE, size, PROT_NONE, PRIVATE_PAGES, -1, 0);
    if (start == MAP_FAILED) {
        return false;
    }
    *pages = (script_pages){
        .run = run,
        .reservation = start,
        .reservation_size = size,
        .base = start + padding_to((uintptr_t)start, SEGMENT_BYTES),
        .states = start + size - table_size,
        .count = count,
        .page_size = page_size,
        .limit = (size_t)limit,
        .protected_limit = SIZE_MAX,
    };
    return mprotect(pages->states, table_size, PROT_READ | PROT_WRITE) == 0;
}

void script_pages_close(script_pages *pages) {
    if (pages->reservation != NULL) {
        munmap(pages->reservation, pages->reservation_size);
    }
    *pages = (script_pages){0};
}

/* Whether every page of the range has a state from PAGE_OPEN up to `worst`. */
static bool are_mapped(const script_pages *pages, uintptr_t address, size_t size, uint8_t worst) {
    const uintptr_t offset = address - (uintptr_t)pages->base;
    const size_t end = pages->count * pages->page_size;
    if (offset >= end || size > end - offset) {
        return false;
    }
    for (size_t i = offset / pages->page_size; i * pages->page_size < offset + size; i++) {
        if (pages->states[i] == PAGE_UNMAPPED || pages->states[i] > worst) {
            return false;
        }
    }
    return true;
}

bool script_pages_accessible(const script_pages *pages, uintptr_t address, size_t size) {
    return size == 0 || are_mapped(pages, address, size, PAGE_OPEN);
}

bool script_pages_guard_at(const script_pages *pages, const void *address, bool costly) {
    const size_t index = ((uintptr_t)address - (uintptr_t)pages->base) / pages->page_size;
    return index < pages->count && pages->states[index] == (costly ? PAGE_PROTECTED : PAGE_GUARD);
}

static bool refuse(script_pages *pages) {
    pages->refusals++;
    pages->run->source_refused = true;
    return false;
}

static bool has_mappings_left(script_pages *pages) {
    const bool has_some = pages->protected_pages < pages->protected_limit;
    pages->refusals_for_mappings += !has_some;
    return has_some;
}

/* Checks a call's range, and then whether the script lets the call succeed. */
static bool admit(script_pages *pages, const void *start, size_t length, uint8_t worst) {
    if (length == 0 || ((uintptr_t)start | length) % pages->page_size != 0 ||
        !are_mapped(pages, (uintptr_t)start, length, worst)) {
        run_fail(pages->run, SCRIPT_RULE_CONTRACT, 0, 0,
                 "the page source is given whole pages that it has mapped",
                 "it was given %zu bytes that are not", length);
        return false;
    }
    return !run_source_fails(pages->run) || refuse(pages);
}

/* What was freed in these pages is no longer watched, and its address may come to mean anything. */
static void recycle(const script_pages *pages, const void *start, size_t length) {
    model_mark_stale(&pages->run->blocks, (uintptr_t)start, length);
    pages->run->recycled = true;
}

static bool set_state(script_pages *pages, void *start, size_t length, uint8_t state) {
    const size_t first = (size_t)((uint8_t *)start - pages->base) / pages->page_size;
    const bool done =
        state == PAGE_UNMAPPED
            ? mmap(start, length, PROT_NONE, PRIVATE_PAGES | MAP_FIXED, -1, 0) != MAP_FAILED
            : mprotect(start, length, state == PAGE_OPEN ? PROT_READ | PROT_WRITE : PROT_NONE) == 0;
    if (!done) {
        return refuse(pages);
    }
    for (size_t i = first; i < first + length / pages->page_size; i++) {
        pages->protected_pages -= pages->states[i] == PAGE_PROTECTED;
        pages->protected_pages += state == PAGE_PROTECTED;
        pages->states[i] = state;
    }
    if (state == PAGE_UNMAPPED) {
        run_note_unmapped(pages->run, (uintptr_t)start, length);
        pages->mapped_bytes -= length;
        pages->lowest_unmapped = first < pages->lowest_unmapped ? first : pages->lowest_unmapped;
    }
    return true;
}

static uint8_t *find_room(script_pages *pages, size_t length, size_t alignment, size_t lead) {
    const size_t page = pages->page_size;
    while (pages->lowest_unmapped < pages->count &&
           pages->states[pages->lowest_unmapped] != PAGE_UNMAPPED) {
        pages->lowest_unmapped++;
    }
    for (size_t first = pages->lowest_unmapped;;) {
        first += padding_to((uintptr_t)pages->base + first * page + lead, alignment) / page;
        size_t end = first + length / page;
        if (end > pages->count) {
            return NULL;
        }
        while (end > first && pages->states[end - 1] == PAGE_UNMAPPED) {
            end--;
        }
        if (end == first) {
            return pages->base + first * page;
        }
        first = end;
    }
}

static void *map(void *context, size_t length, size_t alignment, size_t lead) {
    script_pages *const pages = context;
    if (length == 0 || (length | alignment | lead) % pages->page_size != 0 ||
        __builtin_popcountll(alignment) != 1 || length > PTRDIFF_MAX) {
        run_fail(pages->run, SCRIPT_RULE_CONTRACT, 0, 0, "the page source is asked for whole pages",
                 "it was asked for %zu bytes aligned to %zu", length, alignment);
        return NULL;
    }
    const bool allowed = !run_source_fails(pages->run) && alignment <= SPARE_ADDRESSES &&
                         length <= pages->limit - pages->mapped_bytes && has_mappings_left(pages);
    uint8_t *const start = allowed ? find_room(pages, length, alignment, lead) : NULL;
    if (start == NULL || !set_state(pages, start, length, PAGE_OPEN)) {
        refuse(pages);
        return NULL;
    }
    pages->mapped_bytes += length;
    pages->maps++;
    return start;
}

static bool unmap(void *context, void *start, size_t length) {
    script_pages *const pages = context;
    recycle(pages, start, length);
    const bool done =
        admit(pages, start, length, PAGE_GUARD) && set_state(pages, start, length, PAGE_UNMAPPED);
    pages->releases += done;
    pages->kept_unwanted |= !done;
    pages->may_leak |= !done && pages->run->op.kind <= SCRIPT_REALLOC;
    return done;
}

static bool discard(void *context, void *start, size_t length) {
    script_pages *const pages = context;
    if (!admit(pages, start, length, PAGE_GUARD) || madvise(start, length, MADV_DONTNEED) != 0) {
        pages->kept_unwanted = true;
        return false;
    }
    for (model_block *block = model_reaching(&pages->run->blocks, (uintptr_t)start);
         block != NULL && block->address < (uintptr_t)start + length; block = block->next) {
        block->discarded = true;
    }
    pages->releases++;
    return true;
}

static bool protect(void *context, void *start, size_t length, bool accessible) {
    script_pages *const pages = context;
    if (accessible) {
        recycle(pages, start, length);
    }
    return admit(pages, start, length, PAGE_PROTECTED) &&
           (accessible || has_mappings_left(pages) || refuse(pages)) &&
           set_state(pages, start, length, accessible ? PAGE_OPEN : PAGE_PROTECTED);
}

static bool guard(void *context, void *start, size_t length) {
    script_pages *const pages = context;
    return run_setting(pages->run, SCRIPT_SET_NO_LIGHT_GUARDS) == 0 &&
           admit(pages, start, length, PAGE_GUARD) && set_state(pages, start, length, PAGE_GUARD);
}

static bool move(void *context, void *from, size_t length, void *to, size_t new_length) {
    script_pages *const pages = context;
    if (!admit(pages, from, length, PAGE_OPEN) || !admit(pages, to, new_length, PAGE_OPEN)) {
        return false;
    }
    madvise(to, new_length, MADV_DONTNEED);
    memcpy(to, from, length < new_length ? length : new_length);
    recycle(pages, from, length);
    return set_state(pages, from, length, PAGE_UNMAPPED);
}

static void prefer_huge(void *context, void *start, size_t length) {
    script_pages *const pages = context;
    pages->huge_hints += admit(pages, start, length, PAGE_GUARD);
}

const page_source script_page_source = {
    .map = map,
    .unmap = unmap,
    .discard = discard,
    .protect = protect,
    .guard = guard,
    .move = move,
    .prefer_huge = prefer_huge,
};

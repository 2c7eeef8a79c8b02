/* A page source for the process allocator that is bounded, repeatable, and fails on request. It
 * hands out pages of one reservation, lowest first, and really protects those that it should. */
#ifndef PICKET_SCRIPT_PAGES_H
#define PICKET_SCRIPT_PAGES_H

#include "malloc/instance.h"
#include "script/run.h"

typedef struct script_pages {
    script_run *run;
    void *reservation;
    size_t reservation_size;
    uint8_t *base;
    uint8_t *states; /* one for each page */
    size_t count;
    size_t page_size;
    size_t lowest_unmapped; /* no page below this index is unmapped */
    size_t mapped_bytes;
    size_t limit;       /* on the mapped bytes */
    bool kept_unwanted; /* an unmap or a discard has been refused */
    bool may_leak;      /* an unmap was refused in a request, which does not try it again */
    size_t protected_pages;
    size_t protected_limit; /* at which the process is out of mappings */
    /* Counts of calls, ever. */
    size_t refusals;
    size_t refusals_for_mappings; /* among those */
    size_t maps;
    size_t releases; /* unmaps and discards */
    size_t huge_hints;
} script_pages;

/* Its calls take the script_pages as their context. */
extern const page_source script_page_source;

/* Returns false if the address space is refused. */
bool script_pages_open(script_pages *pages, script_run *run, size_t page_size, uint64_t limit);
void script_pages_close(script_pages *pages);

bool script_pages_accessible(const script_pages *pages, uintptr_t address, size_t size);
/* Whether the page is mapped, and forbidden by `guard` or, if `costly`, by `protect`. */
bool script_pages_guard_at(const script_pages *pages, const void *address, bool costly);

#endif

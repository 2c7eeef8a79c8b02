/* The machine's libgcc and libstdc++ were built for glibc, and ask these of it. */
#include <link.h>
#include <stdint.h>
#include <sys/random.h>

#pragma GCC visibility push(hidden)

char __libc_single_threaded;

uint32_t arc4random(void) {
    uint32_t number = 0;
    return getrandom(&number, sizeof number, 0) > 0 ? number : 0;
}

/* The start of glibc's struct dl_find_object, on x86-64 and AArch64. */
typedef struct found_object {
    unsigned long long flags;
    void *map_start;
    void *map_end;
    void *link_map;
    void *eh_frame;
} found_object;

typedef struct search {
    uintptr_t address;
    uintptr_t eh_frame;
} search;

static int visit(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    search *const wanted = context;
    int holds = 0;
    wanted->eh_frame = 0;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *const segment = &object->dlpi_phdr[i];
        const uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        holds |= segment->p_type == PT_LOAD && wanted->address - start < segment->p_memsz;
        wanted->eh_frame = segment->p_type == PT_GNU_EH_FRAME ? start : wanted->eh_frame;
    }
    return holds;
}

int find_object(void *address, found_object *found) __asm__("_dl_find_object");

int find_object(void *address, found_object *found) {
    search wanted = {.address = (uintptr_t)address};
    if (dl_iterate_phdr(visit, &wanted) == 0) {
        return -1;
    }
    *found = (found_object){.eh_frame = (void *)wanted.eh_frame};
    return 0;
}

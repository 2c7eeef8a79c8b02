/* Lists the blocks that were never freed, by the site that allocated them. The C and C++ runtimes
 * keep some for good, such as stdout's buffer: those are left out. */
#include <link.h>
#include <string.h>

#include "core/text.h"
#include "malloc/internal.h"
#include "malloc/libc/process.h"
#include "malloc/report/history.h"
#include "malloc/report/report.h"

enum { LISTED_SITES = 100, POINTER_HOPS = 512, LINE_BYTES = 128 };

/* Another thread may have freed a block and not yet have recorded that. */
static bool is_readable(const instance *heap, const void *block) {
    const large_range *const range = picket_range_find(&heap->large, block);
    return range != NULL ? range->state == RANGE_LIVE
                         : segment_of(heap, block) != NULL && view_at(heap, block)->slot_count != 0;
}

// NOLINTNEXTLINE(misc-no-recursion): `hops` bounds it.
static void keep_reachable(const instance *heap, uintptr_t start, size_t length, unsigned hops) {
    for (uintptr_t at = round_up(start, sizeof(void *)); at + sizeof(void *) <= start + length;
         at += sizeof(void *)) {
        uintptr_t word;
        memcpy(&word, (const void *)at, sizeof word);
        /* glibc's tsearch keeps a node's colour in the low bit of a link. */
        const void *const pointer = (const void *)(word & ~(uintptr_t)1);
        block_record *const record = picket_history_find(pointer);
        if (record != NULL && !was_freed(record) && !record->kept_by_runtime) {
            record->kept_by_runtime = true;
            if (hops > 0 && is_readable(heap, pointer)) {
                keep_reachable(heap, (uintptr_t)pointer, record->size, hops - 1);
            }
        }
    }
}

static bool is_runtime(const char *path) {
    static const char *const names[] = {"/libc.so", "/ld-", "/libstdc++.so", "/libc++"};
    const char *const name = strrchr(path, '/');
    for (size_t i = 0; name != NULL && i < sizeof names / sizeof names[0]; i++) {
        if (strncmp(name, names[i], strlen(names[i])) == 0) {
            return true;
        }
    }
    return false;
}

static int keep_runtime_blocks(struct dl_phdr_info *module, size_t info_size, void *heap) {
    (void)info_size;
    if (!is_runtime(module->dlpi_name)) {
        return 0;
    }
    picket_instance_freeze(heap);
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *const part = &module->dlpi_phdr[i];
        if (part->p_type == PT_LOAD && (part->p_flags & PF_W) != 0) {
            keep_reachable(heap, module->dlpi_addr + part->p_vaddr, part->p_memsz, POINTER_HOPS);
        } else if (part->p_type == PT_TLS && module->dlpi_tls_data != NULL) {
            keep_reachable(heap, (uintptr_t)module->dlpi_tls_data, part->p_memsz, POINTER_HOPS);
        }
    }
    picket_instance_thaw(heap);
    return 0;
}

static site *tally_sites(instance *heap) {
    site *leaking = NULL;
    picket_instance_freeze(heap);
    for (block_record *record = NULL; (record = picket_history_next(record)) != NULL;) {
        site *const where = record->allocated.where;
        if (where == NULL || was_freed(record) || record->kept_by_runtime) {
            continue;
        }
        where->leaked_bytes += record->size;
        if (where->leaked_blocks++ == 0) {
            where->next_leaking = leaking;
            leaking = where;
        }
    }
    picket_instance_thaw(heap);
    return leaking;
}

/* The loader's records of threads hang from their stacks, where no scan finds them. */
static void drop_loader_sites(site **list) {
    while (*list != NULL) {
        if (picket_stack_starts_in_loader((*list)->frames, (*list)->depth)) {
            *list = (*list)->next_leaking;
        } else {
            list = &(*list)->next_leaking;
        }
    }
}

static const site *take_largest(site **list) {
    site **largest = list;
    for (site **link = list; *link != NULL; link = &(*link)->next_leaking) {
        if ((*link)->leaked_bytes > (*largest)->leaked_bytes) {
            largest = link;
        }
    }
    const site *const taken = *largest;
    *largest = taken->next_leaking;
    return taken;
}

static void add_count(text_buffer *line, size_t count, const char *noun) {
    picket_text_add_number(line, count, 10);
    picket_text_add(line, noun);
    picket_text_add(line, count == 1 ? "" : "s");
}

static void add_amount(text_buffer *line, size_t bytes, size_t blocks) {
    add_count(line, bytes, " byte");
    picket_text_add(line, " in ");
    add_count(line, blocks, " block");
}

static void print_sum(const char *opening, const site *list) {
    size_t bytes = 0;
    size_t blocks = 0;
    size_t sites = 0;
    for (; list != NULL; list = list->next_leaking) {
        bytes += list->leaked_bytes;
        blocks += list->leaked_blocks;
        sites++;
    }
    if (sites > 0) {
        char storage[LINE_BYTES];
        text_buffer line = {storage, sizeof storage, 0};
        picket_text_add(&line, opening);
        add_amount(&line, bytes, blocks);
        picket_text_add(&line, " from ");
        add_count(&line, sites, " site");
        picket_text_add(&line, "\n");
        picket_process_log(storage, line.length);
    }
}

static void print_site(const site *where) {
    char storage[LINE_BYTES];
    text_buffer line = {storage, sizeof storage, 0};
    picket_text_add(&line, "  ");
    add_amount(&line, where->leaked_bytes, where->leaked_blocks);
    picket_text_add(&line, " allocated at:\n");
    picket_process_log(storage, line.length);
    picket_stack_print(where->frames, where->depth);
}

static void print_leaks(void *heap) {
    dl_iterate_phdr(keep_runtime_blocks, heap);
    site *leaking = tally_sites(heap);
    drop_loader_sites(&leaking);
    print_sum("picket: leaked at exit: ", leaking);
    for (unsigned listed = 0; leaking != NULL && listed < LISTED_SITES; listed++) {
        print_site(take_largest(&leaking));
    }
    print_sum("  and not listed: ", leaking);
}

/* Unlike atexit, this can tie the handler to no module, so that it follows all their destructors.
 */
int __cxa_atexit(void (*handler)(void *), void *argument, void *module);

void picket_list_leaks_at_exit(instance *heap) {
    __cxa_atexit(print_leaks, heap, NULL);
}

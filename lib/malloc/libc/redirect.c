/* Some lookups pass this library by, and find glibc's own malloc: those of a plugin that is opened
 * with RTLD_DEEPBIND, as PHP opens its own, and dlsym on libc's handle, as in Python's ctypes.
 * Blocks would then cross between two heaps. So libc's symbols for those calls are made to lead
 * here. */
#include "malloc/libc/module.h"
#include "malloc/libc/process.h"

#ifdef __GLIBC__

#include <errno.h>
#include <gnu/lib-names.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char calls[][20] = {
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "free",
    "free_sized",
    "free_aligned_sized",
    "aligned_alloc",
    "posix_memalign",
    "memalign",
    "valloc",
    "pvalloc",
    "malloc_usable_size",
    "malloc_trim",
    "mallinfo2",
    "malloc_stats",
    "malloc_info",
    "mallopt",
};

/* The start of a DT_GNU_HASH table. Then come its filter, its buckets, and a word for each hashed
 * symbol, whose lowest bit ends a bucket's chain. */
typedef struct hash_table {
    uint32_t bucket_count;
    uint32_t first_hashed; /* most imports come before it */
    uint32_t filter_length;
    uint32_t filter_shift;
    uint64_t filter[];
} hash_table;

typedef struct symbol_table {
    Elf64_Sym *symbols;
    const char *names;
    const hash_table *hash; /* NULL if there is none, as in a static program */
    uintptr_t base;
    int access; /* to the symbols' pages */
} symbol_table;

typedef struct modules {
    bool may_open; /* some module imports dlopen */
    symbol_table own;
    symbol_table libc;
} modules;

/* glibc has added the base to a dynamic entry's address, unless the entry is read-only. */
static void *target_of(const struct dl_phdr_info *module, const Elf64_Dyn *entry) {
    const uintptr_t place = entry->d_un.d_ptr;
    return (void *)(place + (loaded_part_at(module, place) != NULL ? 0 : module->dlpi_addr));
}

static void read_dynamic(const struct dl_phdr_info *module, const Elf64_Dyn *entry,
                         symbol_table *table) {
    for (; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_SYMTAB) {
            table->symbols = target_of(module, entry);
        } else if (entry->d_tag == DT_STRTAB) {
            table->names = target_of(module, entry);
        } else if (entry->d_tag == DT_GNU_HASH) {
            table->hash = target_of(module, entry);
        }
    }
}

static symbol_table table_of(const struct dl_phdr_info *module) {
    symbol_table table = {.base = module->dlpi_addr};
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_DYNAMIC) {
            read_dynamic(module, (const void *)(table.base + module->dlpi_phdr[i].p_vaddr), &table);
        }
    }
    const Elf64_Phdr *const home = loaded_part_at(module, (uintptr_t)table.symbols);
    const Elf64_Word flags = home != NULL ? home->p_flags : 0;
    table.access = PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
    return table;
}

static bool has_name(const symbol_table *table, size_t index, const char *name) {
    return strncmp(table->names + table->symbols[index].st_name, name, sizeof calls[0]) == 0;
}

/* Among the hashed symbols: a definition, or else an import. Each of these calls has one version.
 */
static Elf64_Sym *find(const symbol_table *table, const char *name, bool defined) {
    if (table->hash == NULL) {
        return NULL;
    }
    uint32_t hash = 5381;
    for (const char *letter = name; *letter != '\0'; letter++) {
        hash = hash * 33 + (unsigned char)*letter;
    }
    const uint32_t *const buckets = (const void *)&table->hash->filter[table->hash->filter_length];
    const uint32_t *const chains = buckets + table->hash->bucket_count;
    for (size_t index = buckets[hash % table->hash->bucket_count]; index != 0;) {
        if (has_name(table, index, name) &&
            (table->symbols[index].st_shndx != SHN_UNDEF) == defined) {
            return &table->symbols[index];
        }
        index = chains[index - table->hash->first_hashed] % 2 == 0 ? index + 1 : 0;
    }
    return NULL;
}

/* A program's hash table may be missing or empty, and then says nothing of its imports. */
static bool may_import(const symbol_table *table, const char *name, bool is_program) {
    const size_t unhashed = table->hash != NULL ? table->hash->first_hashed : 0;
    for (size_t index = 1; index < unhashed; index++) {
        if (has_name(table, index, name)) {
            return true;
        }
    }
    return is_program && (unhashed <= 1 || find(table, name, false) != NULL);
}

static bool is_file(const struct dl_phdr_info *module, const char *prefix) {
    const char *const slash = strrchr(module->dlpi_name, '/');
    return slash != NULL && strncmp(slash + 1, prefix, strlen(prefix)) == 0;
}

static int note_module(struct dl_phdr_info *module, size_t info_size, void *context) {
    (void)info_size;
    modules *const found = context;
    const symbol_table table = table_of(module);
    const bool is_own = loaded_part_at(module, (uintptr_t)calls) != NULL;
    const bool is_program = *module->dlpi_name == '\0';
    if (is_own) {
        found->own = table;
    } else if (found->own.hash == NULL && find(&table, "malloc", true) != NULL) {
        return 1; /* the program's malloc is that one, which may well use libc's heap */
    } else if (is_file(module, LIBC_SO)) {
        found->libc = table;
    }
    /* This library opens only the C++ runtime. libselinux opens only libsepol, and many small
     * commands link it. */
    if (!found->may_open && (is_program || !is_own) && !is_file(module, "libselinux.")) {
        found->may_open = may_import(&table, "dlopen", is_program);
    }
    return found->may_open && found->libc.hash != NULL;
}

/* Changes all the symbols or none. */
static void redirect(const symbol_table *libc, const symbol_table *own) {
    enum { CALLS = sizeof calls / sizeof calls[0] };
    Elf64_Sym *entries[CALLS];
    const size_t page = (size_t)getpagesize();
    const uintptr_t start = (uintptr_t)libc->symbols & ~(page - 1);
    uintptr_t end = start;
    for (size_t i = 0; i < CALLS; i++) {
        entries[i] = find(libc, calls[i], true);
        end = larger(end, (uintptr_t)entries[i] + sizeof(Elf64_Sym));
    }
    if (mprotect((void *)start, end - start, libc->access | PROT_WRITE) != 0) {
        return;
    }
    for (size_t i = 0; i < CALLS; i++) {
        const Elf64_Sym *const ours = find(own, calls[i], true);
        if (entries[i] != NULL && ours != NULL) {
            entries[i]->st_value = own->base + ours->st_value - libc->base;
            entries[i]->st_info = ours->st_info; /* a plain function, whatever it was */
        }
    }
    mprotect((void *)start, end - start, libc->access);
}

void picket_redirect_libc(void) {
    modules found = {0};
    dl_iterate_phdr(note_module, &found);
    /* It costs a dozen page faults, so a program that opens nothing is spared. */
    if (found.may_open && found.own.hash != NULL && found.libc.hash != NULL) {
        const int saved_errno = errno;
        redirect(&found.libc, &found.own);
        errno = saved_errno;
    }
}

#else

/* musl has no deep binding, and is left as it is. */
void picket_redirect_libc(void) {}

#endif

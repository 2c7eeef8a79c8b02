/* A loaded program or library, as dl_iterate_phdr describes it. */
#ifndef PICKET_MALLOC_MODULE_H
#define PICKET_MALLOC_MODULE_H

#include <link.h>
#include <stddef.h>
#include <stdint.h>

/* NULL if the address is not the module's. */
static inline const Elf64_Phdr *loaded_part_at(const struct dl_phdr_info *module,
                                               uintptr_t address) {
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *const part = &module->dlpi_phdr[i];
        if (part->p_type == PT_LOAD &&
            address - module->dlpi_addr - part->p_vaddr < part->p_memsz) {
            return part;
        }
    }
    return NULL;
}

#endif

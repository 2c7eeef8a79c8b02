/* operator new and delete. As the standard says, each form calls the plain one, so a program may
 * replace only that. The size given to delete is checked unless it has. */
#include "malloc/libc/cxx.h"

#define OWN(function) __attribute__((alias(#function)))

COLD static void *retry_new(size_t size, size_t alignment) {
    void *block = NULL;
    while (block == NULL) {
        picket_cxx_out_of_memory();
        block = is_power_of_two(alignment) ? picket_dispatch_alloc(size, alignment) : NULL;
    }
    return block;
}

static void *own_new(size_t size) {
    void *const block = process_alloc(size);
    return LIKELY(block != NULL) ? block : retry_new(size, 1);
}

static void *own_new_aligned(size_t size, size_t alignment) {
    void *const block = is_power_of_two(alignment) ? process_alloc_aligned(size, alignment) : NULL;
    return LIKELY(block != NULL) ? block : retry_new(size, alignment);
}

static void *own_new_array(size_t size) {
    return cxx_new(size);
}

static void *own_new_array_aligned(size_t size, size_t alignment) {
    return cxx_new_aligned(size, alignment);
}

void *cxx_new(size_t size) OWN(own_new);
void *cxx_new_array(size_t size) OWN(own_new_array);
void *cxx_new_aligned(size_t size, size_t alignment) OWN(own_new_aligned);
void *cxx_new_array_aligned(size_t size, size_t alignment) OWN(own_new_array_aligned);

bool picket_cxx_owns_new(bool array, bool aligned) {
    return aligned ? cxx_new_aligned == own_new_aligned &&
                         (!array || cxx_new_array_aligned == own_new_array_aligned)
                   : cxx_new == own_new && (!array || cxx_new_array == own_new_array);
}

void cxx_delete(void *block) REPLACEABLE("_ZdlPv") OWN(own_delete);
void cxx_delete_array(void *block) REPLACEABLE("_ZdaPv") OWN(own_delete_array);
void cxx_delete_aligned(void *block, size_t alignment) REPLACEABLE("_ZdlPvSt11align_val_t")
    OWN(own_delete_aligned);
void cxx_delete_array_aligned(void *block, size_t alignment) REPLACEABLE("_ZdaPvSt11align_val_t")
    OWN(own_delete_array_aligned);

static void own_delete(void *block) {
    process_free(block);
}

static void own_delete_array(void *block) {
    if (LIKELY(cxx_delete == own_delete)) {
        process_free(block);
    } else {
        cxx_delete(block);
    }
}

static void own_delete_aligned(void *block, size_t alignment) {
    (void)alignment;
    own_delete(block);
}

static void own_delete_array_aligned(void *block, size_t alignment) {
    cxx_delete_aligned(block, alignment);
}

void cxx_delete_sized(void *block, size_t size) REPLACEABLE("_ZdlPvm");
void cxx_delete_sized(void *block, size_t size) {
    if (LIKELY(cxx_delete == own_delete && picket_cxx_owns_new(false, false))) {
        process_free_sized(block, size);
    } else {
        cxx_delete(block);
    }
}

void cxx_delete_array_sized(void *block, size_t size) REPLACEABLE("_ZdaPvm");
void cxx_delete_array_sized(void *block, size_t size) {
    if (cxx_delete_array == own_delete_array && cxx_delete == own_delete &&
        picket_cxx_owns_new(true, false)) {
        process_free_sized(block, size);
    } else {
        cxx_delete_array(block);
    }
}

void cxx_delete_sized_aligned(void *block, size_t size, size_t alignment)
    REPLACEABLE("_ZdlPvmSt11align_val_t");
void cxx_delete_sized_aligned(void *block, size_t size, size_t alignment) {
    if (cxx_delete_aligned == own_delete_aligned && picket_cxx_owns_new(false, true)) {
        picket_dispatch_free_sized(block, size, alignment);
    } else {
        cxx_delete_aligned(block, alignment);
    }
}

void cxx_delete_array_sized_aligned(void *block, size_t size, size_t alignment)
    REPLACEABLE("_ZdaPvmSt11align_val_t");
void cxx_delete_array_sized_aligned(void *block, size_t size, size_t alignment) {
    if (cxx_delete_array_aligned == own_delete_array_aligned &&
        cxx_delete_aligned == own_delete_aligned && picket_cxx_owns_new(true, true)) {
        picket_dispatch_free_sized(block, size, alignment);
    } else {
        cxx_delete_array_aligned(block, alignment);
    }
}

void cxx_delete_nothrow(void *block, const void *tag) REPLACEABLE("_ZdlPvRKSt9nothrow_t");
void cxx_delete_nothrow(void *block, const void *tag) {
    (void)tag;
    cxx_delete(block);
}

void cxx_delete_array_nothrow(void *block, const void *tag) REPLACEABLE("_ZdaPvRKSt9nothrow_t");
void cxx_delete_array_nothrow(void *block, const void *tag) {
    (void)tag;
    cxx_delete_array(block);
}

void cxx_delete_aligned_nothrow(void *block, size_t alignment, const void *tag)
    REPLACEABLE("_ZdlPvSt11align_val_tRKSt9nothrow_t");
void cxx_delete_aligned_nothrow(void *block, size_t alignment, const void *tag) {
    (void)tag;
    cxx_delete_aligned(block, alignment);
}

void cxx_delete_array_aligned_nothrow(void *block, size_t alignment, const void *tag)
    REPLACEABLE("_ZdaPvSt11align_val_tRKSt9nothrow_t");
void cxx_delete_array_aligned_nothrow(void *block, size_t alignment, const void *tag) {
    (void)tag;
    cxx_delete_array_aligned(block, alignment);
}

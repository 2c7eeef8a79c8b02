#include "heap/watch.h"

/* The header is all that Valgrind needs. A build without it cannot talk to Valgrind. */
#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#define TELL_VALGRIND(request) request
#define UNDER_VALGRIND (RUNNING_ON_VALGRIND != 0)
#else
#define TELL_VALGRIND(request) (void)0
#define UNDER_VALGRIND false
#endif

/* Weak, so that one build of the library serves programs with and without a sanitizer. */
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *addr, size_t size);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *addr, size_t size);
__attribute__((weak)) void __msan_unpoison(const volatile void *a, size_t size);

#define UNSEEN_BY_ASAN __attribute__((no_sanitize_address, noinline))

static void set_poison(const void *memory, size_t size, bool poisoned) {
    if (__asan_poison_memory_region != NULL) {
        (poisoned ? __asan_poison_memory_region : __asan_unpoison_memory_region)(memory, size);
    }
}

void picket_watch_allow(const void *memory, size_t size) {
    set_poison(memory, size, false);
    TELL_VALGRIND(VALGRIND_MAKE_MEM_UNDEFINED(memory, size));
}

static void end_pool(const void *region) {
    (void)region;
    TELL_VALGRIND(if (VALGRIND_MEMPOOL_EXISTS(region)) { VALGRIND_DESTROY_MEMPOOL(region); });
}

bool picket_watch_prepare(void *region, size_t size) {
    end_pool(region);
    picket_watch_allow(region, size);
    /* The heap mixes its first word into the key, whether or not anyone ever wrote it. */
    picket_watch_define(region, sizeof(uint64_t));
    return __asan_poison_memory_region != NULL || UNDER_VALGRIND;
}

void picket_watch_begin(const picket_heap *heap) {
    TELL_VALGRIND(VALGRIND_CREATE_MEMPOOL(heap, HEADER_BYTES, false));
    picket_watch_forbid((const char *)heap + heap->setup.first, heap->end - heap->setup.first);
}

void picket_watch_end(const picket_heap *heap) {
    end_pool(heap);
    picket_watch_allow((const char *)heap + heap->setup.first, heap->end - heap->setup.first);
}

void picket_watch_forbid(const void *memory, size_t size) {
    set_poison(memory, size, true);
    TELL_VALGRIND(VALGRIND_MAKE_MEM_NOACCESS(memory, size));
}

void picket_watch_alloc(const picket_heap *heap, const void *block, size_t size) {
    (void)heap;
    set_poison(block, size, false);
    TELL_VALGRIND(VALGRIND_MEMPOOL_ALLOC(heap, block, size));
}

void picket_watch_resize(const picket_heap *heap, const void *old_block, const void *block,
                         size_t kept, size_t size, const void *limit) {
    (void)heap, (void)old_block;
    const char *const end = (const char *)block + size;
    TELL_VALGRIND(VALGRIND_MEMPOOL_CHANGE(heap, old_block, block, size));
    picket_watch_allow((const char *)block + kept, size - kept);
    picket_watch_forbid(end, (size_t)((const char *)limit - end));
}

void picket_watch_free(const picket_heap *heap, const void *block, size_t size) {
    (void)heap;
    set_poison(block, size, true);
    TELL_VALGRIND(VALGRIND_MEMPOOL_FREE(heap, block));
}

void picket_watch_define(const void *block, size_t size) {
    if (__msan_unpoison != NULL) {
        __msan_unpoison(block, size);
    }
    TELL_VALGRIND(VALGRIND_MAKE_MEM_DEFINED(block, size));
}

void picket_watch_pause(void) {
    TELL_VALGRIND(VALGRIND_DISABLE_ERROR_REPORTING);
}

void picket_watch_resume(void) {
    TELL_VALGRIND(VALGRIND_ENABLE_ERROR_REPORTING);
}

/* Volatile keeps these loops from becoming calls into libc, which ASan intercepts. */

UNSEEN_BY_ASAN uint64_t picket_watch_load(const void *word, size_t size) {
    if (size == sizeof(uint64_t)) {
        return *(const volatile unaligned_u64 *)word;
    }
    uint64_t value = 0;
    while (size-- > 0) {
        value = value << 8 | ((const volatile uint8_t *)word)[size];
    }
    return value;
}

UNSEEN_BY_ASAN void picket_watch_store(void *word, size_t size, uint64_t value) {
    for (size_t i = 0; i < size; i++, value >>= 8) {
        ((volatile uint8_t *)word)[i] = (uint8_t)value;
    }
}

UNSEEN_BY_ASAN void picket_watch_wipe(void *memory, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((volatile char *)memory)[i] = 0;
    }
}

UNSEEN_BY_ASAN size_t picket_watch_first_nonzero(const void *memory, size_t size) {
    size_t index = 0;
    while (size - index >= sizeof(uint64_t) &&
           *(const volatile unaligned_u64 *)((const char *)memory + index) == 0) {
        index += sizeof(uint64_t);
    }
    while (index < size && ((const volatile char *)memory)[index] == 0) {
        index++;
    }
    return index;
}

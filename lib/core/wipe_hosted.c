/* With libc, and with the widest vectors that the processor has. */
#include "core/wipe.h"

#include <string.h>

enum {
    WIDE_MIN = 256, /* four of the widest vectors */
    /* Past this, memset wins: it can store whole cache lines without reading them first. */
    VECTOR_WIPE_MAX = 256 * 1024,
};

/* The two loops for one width of vector, on at least four vectors' worth of bytes. The middle goes
 * by aligned accesses, and unaligned ones that overlap it take both ends. */
#define DEFINE_LOOPS(width, attribute)                                                             \
    typedef uint64_t __attribute__((vector_size(width), may_alias, aligned(1))) vector##width;     \
                                                                                                   \
    static __attribute__((attribute)) void wipe_by_##width(unsigned char *start, size_t length) {  \
        vector##width *const last = (vector##width *)(start + length) - 4;                         \
        vector##width *at = (vector##width *)(start + (0 - (uintptr_t)start) % (width));           \
        *(vector##width *)start = (vector##width){0};                                              \
        for (; at < last; at += 4) {                                                               \
            at[0] = at[1] = at[2] = at[3] = (vector##width){0};                                    \
            OPAQUE(at);                                                                            \
        }                                                                                          \
        last[0] = last[1] = last[2] = last[3] = (vector##width){0};                                \
    }                                                                                              \
                                                                                                   \
    static __attribute__((attribute)) bool is_wiped_by_##width(const unsigned char *start,         \
                                                               size_t length) {                    \
        const vector##width *const last = (const vector##width *)(start + length) - 4;             \
        const vector##width *at =                                                                  \
            (const vector##width *)(start + (0 - (uintptr_t)start) % (width));                     \
        vector##width seen =                                                                       \
            *(const vector##width *)start | last[0] | last[1] | last[2] | last[3];                 \
        for (; at < last; at += 4) {                                                               \
            seen |= (at[0] | at[1]) | (at[2] | at[3]);                                             \
        }                                                                                          \
        uint64_t bits = 0;                                                                         \
        for (size_t lane = 0; lane < (width) / sizeof bits; lane++) {                              \
            bits |= seen[lane];                                                                    \
        }                                                                                          \
        return bits == 0;                                                                          \
    }

DEFINE_LOOPS(16, )

#ifdef __x86_64__
DEFINE_LOOPS(32, target("avx2"))
DEFINE_LOOPS(64, target("avx512f"))
#define WIDEST(loop, start, length)                                                                \
    (picket_widest_lanes() == 64   ? loop##_64(start, length)                                      \
     : picket_widest_lanes() == 32 ? loop##_32(start, length)                                      \
                                   : loop##_16(start, length))
#else
#define WIDEST(loop, start, length) loop##_16(start, length)
#endif

#ifdef __x86_64__
/* glibc has asked the processor already. Asking again takes a virtual machine 40 microseconds. */
#if defined(__GLIBC__) && __has_include(<sys/platform/x86.h>)
#include <sys/platform/x86.h>
#define HAS(glibc_name, compiler_name) CPU_FEATURE_ACTIVE(glibc_name)
#else
#define HAS(glibc_name, compiler_name) (__builtin_cpu_init(), __builtin_cpu_supports(compiler_name))
#endif

/* VBMI2 marks the processors that keep their clock speed on 64-byte vectors. */
COLD static uint8_t ask_for_lanes(void) {
    if (!HAS(AVX2, "avx2") || !HAS(BMI2, "bmi2")) {
        return 16;
    }
    return HAS(AVX512_VBMI2, "avx512vbmi2") && HAS(AVX512F, "avx512f") ? 64 : 32;
}

uint8_t picket_widest_lanes(void) {
    static uint8_t known;
    uint8_t bytes = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (UNLIKELY(bytes == 0)) {
        bytes = ask_for_lanes();
        __atomic_store_n(&known, bytes, __ATOMIC_RELAXED);
    }
    return bytes;
}
#else
uint8_t picket_widest_lanes(void) {
    return 16;
}
#endif

void picket_wipe(void *memory, size_t length) {
    if (length > WIDE_MIN && length <= VECTOR_WIPE_MAX) {
        WIDEST(wipe_by, memory, length);
    } else {
        memset(memory, 0, length);
    }
}

void picket_copy(void *to, const void *from, size_t length) {
    memmove(to, from, length);
}

bool picket_is_wiped(const void *memory, size_t length) {
    if (length > WIDE_MIN) {
        return WIDEST(is_wiped_by, memory, length);
    }
    if (length < sizeof(unaligned_vector)) {
        return picket_first_nonzero(memory, length) == length;
    }
    const unsigned char *at = memory;
    const unsigned char *const last = at + length - sizeof(unaligned_vector);
    unaligned_vector seen = *(const unaligned_vector *)last;
    for (; at < last; at += sizeof seen) {
        seen |= *(const unaligned_vector *)at;
    }
    return (seen[0] | seen[1]) == 0;
}

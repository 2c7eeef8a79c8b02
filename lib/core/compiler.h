/* What picket asks of gcc and clang beyond C11. */
#ifndef PICKET_CORE_COMPILER_H
#define PICKET_CORE_COMPILER_H

#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "a word's low byte must be the first that an overflow reaches");

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define COLD __attribute__((cold, noinline))
#define NOINLINE __attribute__((noinline))
#define HIDDEN __attribute__((visibility("hidden")))

/* Makes the compiler load values again, where keeping them would overflow the registers. */
#define FORGET_MEMORY() __asm__("" ::: "memory")

/* Hides where a value came from. A loop over it then cannot become a call of memset or memcpy, and
 * the values that it was made from need no registers. */
#define OPAQUE(variable) __asm__("" : "+r"(variable))

/* For the common paths. A build for size leaves the choice to the compiler, but for the helpers
 * whose 64-bit arithmetic it takes to be shorter than it is. */
#ifdef __OPTIMIZE_SIZE__
#define BUILT_FOR_SIZE 1
#define HOT_INLINE static inline
#define HOT_SHARED static __attribute__((noinline, unused))
#else
#define BUILT_FOR_SIZE 0
#define HOT_INLINE static inline __attribute__((always_inline))
#define HOT_SHARED HOT_INLINE
#endif

/* Views of heap memory, which the program may have written as any type. */
typedef uint8_t raw_u8;
typedef uint32_t __attribute__((may_alias)) raw_u32;
typedef uint32_t __attribute__((may_alias, aligned(1))) unaligned_u32;
typedef uint64_t __attribute__((may_alias)) raw_u64;
typedef uint64_t __attribute__((may_alias, aligned(1))) unaligned_u64;
typedef uint64_t __attribute__((vector_size(16), may_alias, aligned(1))) unaligned_vector;

#endif

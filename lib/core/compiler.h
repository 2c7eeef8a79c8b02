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
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))

/* Shared between picket's files alone. Where those are one unit, the compiler can do more. */
#define HOSTED __attribute__((visibility("hidden"))) /* and defined only where there is a libc */
#ifdef PICKET_ONE_UNIT
#define HIDDEN static __attribute__((unused))
#else
#define HIDDEN HOSTED
#endif

/* Makes the compiler load values again, where keeping them would overflow the registers. */
#define FORGET_MEMORY() __asm__("" ::: "memory")

/* Hides where a value came from. A loop over it then cannot become a call of memset or memcpy, and
 * the values that it was made from need no registers. */
#define OPAQUE(variable) __asm__("" : "+r"(variable))

/* How the region heap's functions are compiled, for speed or for size:
 *
 *   HOT_INLINE  inlined, or left to the compiler
 *   HOT_SHARED  inlined, or never: the compiler takes it to be shorter than it is
 *   HOT_APART   never inlined, so that the common path need not save its registers, or left
 *   HOT_WHOLE   has what it calls inlined, or left
 *   REFRESH     has addresses worked out anew from a variable, and not kept in registers
 *   PREFETCH    asks for memory early
 *   JOIN        keeps the code that follows from being copied for each way of getting a value */
#ifdef __OPTIMIZE_SIZE__
#define BUILT_FOR_SIZE 1
#define HOT_INLINE static inline
#define HOT_SHARED static __attribute__((noinline, unused))
#define HOT_APART static
#define HOT_WHOLE
#define REFRESH(variable) ((void)0)
#define PREFETCH(address) ((void)0)
#define JOIN(variable) OPAQUE(variable)
#else
#define BUILT_FOR_SIZE 0
#define HOT_INLINE ALWAYS_INLINE
#define HOT_SHARED ALWAYS_INLINE
#define HOT_APART static NOINLINE
#define HOT_WHOLE __attribute__((flatten))
#define REFRESH(variable) OPAQUE(variable)
#define PREFETCH(address) __builtin_prefetch(address)
#define JOIN(variable) ((void)0)
#endif

/* Views of heap memory, which the program may have written as any type. */
typedef uint8_t raw_u8;
typedef uint32_t __attribute__((may_alias)) raw_u32;
typedef uint32_t __attribute__((may_alias, aligned(1))) unaligned_u32;
typedef uint64_t __attribute__((may_alias)) raw_u64;
typedef uint64_t __attribute__((may_alias, aligned(1))) unaligned_u64;
typedef uint64_t __attribute__((vector_size(16), may_alias, aligned(1))) unaligned_vector;

#endif

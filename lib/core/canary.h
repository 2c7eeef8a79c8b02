/* Keyed patterns. The mixers are fast, not cryptographic: they stop accidents and blind writes. */
#ifndef PICKET_CORE_CANARY_H
#define PICKET_CORE_CANARY_H

#include "core/compiler.h"

#define CANARY_TOP_BITS UINT64_C(0x8080808080808080)
#define MIX_MULTIPLIER UINT64_C(0x9E3779B97F4A7C15)

/* A bijection in which each input bit reaches each output bit. For keys and seals. `multiply` takes
 * a word times a large odd constant. */
ALWAYS_INLINE uint64_t mix_with(uint64_t multiply(uint64_t), uint64_t value) {
    value = multiply(value ^ (value >> 32));
    value = multiply(value ^ (value >> 29));
    return value ^ (value >> 32);
}

static inline uint64_t times_mix_multiplier(uint64_t value) {
    return value * MIX_MULTIPLIER;
}

static inline uint64_t mix_bits(uint64_t value) {
    return mix_with(times_mix_multiplier, value);
}

/* Eight canary bytes for one place. Each has its top bit set, so a canary can start at any of them
 * and still differ from NUL and all of ASCII. The rotation puts the best-mixed bits lowest. */
static inline uint64_t canary_word(uint64_t key, uint64_t place) {
    const uint64_t product = (key ^ place) * MIX_MULTIPLIER;
    return (product >> 32 | product << 32) | CANARY_TOP_BITS;
}

#endif

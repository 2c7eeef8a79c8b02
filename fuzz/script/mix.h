/* The engine's own bit mixer, apart from the one that it tests. */
#ifndef PICKET_SCRIPT_MIX_H
#define PICKET_SCRIPT_MIX_H

#include <stdint.h>

static inline uint64_t script_mix(uint64_t value) {
    value = (value + 1) * UINT64_C(0xD1342543DE82EF95);
    value = (value ^ (value >> 31)) * UINT64_C(0xD1342543DE82EF95);
    return value ^ (value >> 33);
}

/* The bytes that a scribble writes. */
static inline uint8_t script_noise(uint64_t key, uint64_t index) {
    return key == 0 ? 0 : (uint8_t)script_mix(script_mix(key) + index);
}

#endif

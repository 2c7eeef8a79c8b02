#include "script/pattern.h"

#include "script/mix.h"

/* The runner has checked these bounds itself, and sanitizing each word would halve its speed. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

typedef uint64_t __attribute__((may_alias, aligned(1))) loose_word;

enum { WORD = sizeof(uint64_t), SHORTEST_REMNANT = 6 };

UNCHECKED static inline uint64_t word_at(uint64_t key, size_t index) {
    return (key + index / WORD * UINT64_C(0x2545F4914F6CDD1D)) | UINT64_C(0x0101010101010101);
}

UNCHECKED static inline uint8_t byte_at(uint64_t key, size_t index) {
    return (uint8_t)(word_at(key, index) >> (index % WORD * 8));
}

uint8_t pattern_byte(uint32_t serial, size_t index) {
    return byte_at(script_mix(serial), index);
}

UNCHECKED void pattern_fill(uint8_t *block, uint32_t serial, size_t from, size_t to) {
    const uint64_t key = script_mix(serial);
    for (; from < to && from % WORD != 0; from++) {
        block[from] = byte_at(key, from);
    }
    for (; from + WORD <= to; from += WORD) {
        *(loose_word *)(block + from) = word_at(key, from);
    }
    for (; from < to; from++) {
        block[from] = byte_at(key, from);
    }
}

UNCHECKED size_t pattern_first_change(const uint8_t *block, uint32_t serial, size_t from,
                                      size_t to) {
    const uint64_t key = script_mix(serial);
    from -= from % WORD;
    while (from + WORD <= to && *(const loose_word *)(block + from) == word_at(key, from)) {
        from += WORD;
    }
    while (from < to && block[from] == byte_at(key, from)) {
        from++;
    }
    return from;
}

UNCHECKED size_t pattern_first_remnant(const uint8_t *block, uint32_t serial, size_t from,
                                       size_t to) {
    const uint64_t key = script_mix(serial);
    for (from += (WORD - from % WORD) % WORD; from + WORD <= to; from += WORD) {
        if (*(const loose_word *)(block + from) == word_at(key, from)) {
            return from;
        }
    }
    return from + SHORTEST_REMNANT <= to && pattern_first_change(block, serial, from, to) == to
               ? from
               : to;
}

UNCHECKED size_t pattern_first_nonzero(const uint8_t *block, size_t to) {
    size_t index = 0;
    while (index + WORD <= to && *(const loose_word *)(block + index) == 0) {
        index += WORD;
    }
    while (index < to && block[index] == 0) {
        index++;
    }
    return index;
}

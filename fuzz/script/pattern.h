/* The contents of a block: a pattern keyed by its serial number, in which no byte is zero.
 * Each call covers the block's bytes from `from` up to `to`. A search returns `to` for none. */
#ifndef PICKET_SCRIPT_PATTERN_H
#define PICKET_SCRIPT_PATTERN_H

#include <stddef.h>
#include <stdint.h>

void pattern_fill(uint8_t *block, uint32_t serial, size_t from, size_t to);
size_t pattern_first_change(const uint8_t *block, uint32_t serial, size_t from, size_t to);

/* The first place where six or more bytes of one word of the pattern still stand. */
size_t pattern_first_remnant(const uint8_t *block, uint32_t serial, size_t from, size_t to);

size_t pattern_first_nonzero(const uint8_t *block, size_t to);
uint8_t pattern_byte(uint32_t serial, size_t index);

#endif

/* A first-fit allocator with global state, as a course would have you write. It has one bug. */
#ifndef TINY_H
#define TINY_H

#include <stdbool.h>
#include <stddef.h>

enum { TINY_ALIGNMENT = 16 };

/* `memory` is aligned to TINY_ALIGNMENT. Returns false if it is too small. */
bool tiny_init(void *memory, size_t size);

void *tiny_malloc(size_t size);
void *tiny_realloc(void *payload, size_t size);
void tiny_free(void *payload);

/* Whether the blocks tile the memory. */
bool tiny_check(void);

#endif

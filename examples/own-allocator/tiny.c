#include "tiny.h"

#include <string.h>

/* Blocks follow one another, each behind its header. Free ones merge when a search passes them. */
typedef struct header {
    _Alignas(TINY_ALIGNMENT) size_t span; /* with the header */
    bool is_free;
} header;

static header *first;
static header *end;

static size_t bytes_left(const header *block) {
    return (size_t)(end - block) * sizeof(header);
}

static header *right_of(header *block) {
    return block + block->span / sizeof(header);
}

static size_t span_for(size_t size) {
    return (size + 2 * sizeof(header) - 1) / sizeof(header) * sizeof(header);
}

static void absorb_free_neighbours(header *block) {
    while (right_of(block) != end && right_of(block)->is_free) {
        block->span += right_of(block)->span;
    }
}

static void split(header *block, size_t span) {
    if (block->span > span) {
        block[span / sizeof(header)] = (header){block->span - span, true};
        block->span = span;
    }
}

bool tiny_init(void *memory, size_t size) {
    if (size < 2 * sizeof(header)) {
        return false;
    }
    first = memory;
    end = first + size / sizeof(header);
    *first = (header){bytes_left(first), true};
    return true;
}

void *tiny_malloc(size_t size) {
    if (size > bytes_left(first)) {
        return NULL;
    }
    for (header *block = first; block != end; block = right_of(block)) {
        if (!block->is_free) {
            continue;
        }
        absorb_free_neighbours(block);
        if (block->span >= span_for(size)) {
            split(block, span_for(size));
            block->is_free = false;
            return block + 1;
        }
    }
    return NULL;
}

void tiny_free(void *payload) {
    if (payload != NULL) {
        ((header *)payload - 1)->is_free = true;
    }
}

void *tiny_realloc(void *payload, size_t size) {
    if (payload == NULL || size > bytes_left(first)) {
        return tiny_malloc(size);
    }
    header *const block = (header *)payload - 1;
    const size_t old_span = block->span;
    absorb_free_neighbours(block);
    if (block->span >= size) {
        split(block, span_for(size));
        return payload;
    }
    split(block, old_span);
    void *const moved = tiny_malloc(size);
    if (moved != NULL) {
        memcpy(moved, payload, old_span - sizeof(header));
        tiny_free(payload);
    }
    return moved;
}

bool tiny_check(void) {
    for (header *block = first; block != end; block = right_of(block)) {
        if (block->span == 0 || block->span % sizeof(header) != 0 ||
            block->span > bytes_left(block)) {
            return false;
        }
    }
    return true;
}

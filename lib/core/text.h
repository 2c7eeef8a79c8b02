/* Builds text in a fixed buffer, for places where stdio is absent or might allocate. */
#ifndef PICKET_CORE_TEXT_H
#define PICKET_CORE_TEXT_H

#include <stddef.h>
#include <stdint.h>

#include "core/compiler.h"

/* Text that does not fit is dropped. After any call it ends in a NUL, unless capacity is 0. */
typedef struct text_buffer {
    char *start;
    size_t capacity;
    size_t length;
} text_buffer;

HIDDEN void picket_text_add(text_buffer *text, const char *string);

/* `base` is 10 or 16; no prefix is written. */
HIDDEN void picket_text_add_number(text_buffer *text, uintptr_t number, unsigned base);

#endif

#include "core/text.h"

void picket_text_add(text_buffer *text, const char *string) {
    if (text->capacity == 0) {
        return;
    }
    while (*string != '\0' && text->length + 1 < text->capacity) {
        text->start[text->length++] = *string++;
    }
    text->start[text->length] = '\0';
}

void picket_text_add_number(text_buffer *text, uintptr_t number, unsigned base) {
    char digits[3 * sizeof number + 1];
    char *first = &digits[sizeof digits - 1];
    *first = '\0';
    do {
        *--first = "0123456789abcdef"[number % base];
        number /= base;
    } while (number != 0);
    picket_text_add(text, first);
}

#include "script/print.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct sink {
    char *next;
    char *last; /* kept for the NUL */
} sink;

static void put(sink *to, char letter) {
    if (to->next < to->last) {
        *to->next++ = letter;
    }
}

static void put_string(sink *to, const char *string, size_t length, bool ends_at_nul) {
    for (size_t i = 0; i < length && !(ends_at_nul && string[i] == '\0'); i++) {
        put(to, (char)(string[i] >= ' ' && string[i] <= '~' ? string[i] : '?'));
    }
}

static inline void put_number(sink *to, uint64_t number, unsigned base) {
    char digits[20];
    size_t count = 0;
    do {
        digits[count++] = "0123456789abcdef"[number % base];
        number /= base;
    } while (number != 0);
    while (count > 0) {
        put(to, digits[--count]);
    }
}

static void put_signed(sink *to, ptrdiff_t number) {
    if (number < 0) {
        put(to, '-');
    }
    put_number(to, number < 0 ? 0 - (uint64_t)number : (uint64_t)number, 10);
}

size_t script_vprint(char *out, size_t capacity, const char *format, va_list arguments) {
    sink to = {out, out + capacity - 1};
    for (const char *at = format; *at != '\0'; at++) {
        if (*at != '%') {
            put(&to, *at);
            continue;
        }
        switch (*++at) {
        case 's':
            put_string(&to, va_arg(arguments, const char *), SIZE_MAX, true);
            break;
        case '.': {
            const size_t length = (size_t)va_arg(arguments, int);
            put_string(&to, va_arg(arguments, const char *), length, false);
            at += 2;
            break;
        }
        case 'u':
            put_number(&to, va_arg(arguments, unsigned), 10);
            break;
        case 'z':
            put_number(&to, va_arg(arguments, size_t), 10);
            at++;
            break;
        case 't':
            put_signed(&to, va_arg(arguments, ptrdiff_t));
            at++;
            break;
        default:
            at += 2;
            if (*at == 'x') {
                put_number(&to, va_arg(arguments, script_llu), 16);
            } else {
                put_number(&to, va_arg(arguments, script_llu), 10);
            }
        }
    }
    *to.next = '\0';
    return (size_t)(to.next - out);
}

size_t script_print(char *out, size_t capacity, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t length = script_vprint(out, capacity, format, arguments);
    va_end(arguments);
    return length;
}

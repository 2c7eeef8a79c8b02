/* A small snprintf, since the engine also runs without libc. */
#ifndef PICKET_SCRIPT_PRINT_H
#define PICKET_SCRIPT_PRINT_H

#include <stdarg.h>
#include <stddef.h>

#define SCRIPT_PRINTF(index) __attribute__((format(printf, index, (index) + 1)))

typedef unsigned long long script_llu;

/* Knows %s, %.*s, %u, %zu, %td, %llu and %llx. Strings are cut down to printable ASCII, so that a
 * quoted input cannot drive a terminal. Returns the length written, without the final NUL. */
SCRIPT_PRINTF(3) size_t script_print(char *out, size_t capacity, const char *format, ...);
size_t script_vprint(char *out, size_t capacity, const char *format, va_list arguments);

#endif

/* What depends on whether a person is watching: colour and progress. */
#ifndef PICKET_CLI_TERMINAL_H
#define PICKET_CLI_TERMINAL_H

#include <stdbool.h>
#include <stdio.h>

typedef enum style { STYLE_PLAIN, STYLE_BAD, STYLE_GOOD, STYLE_HEADING } style;

/* The escape sequence for a style; empty unless `out` is a terminal and NO_COLOR is unset. */
const char *style_code(FILE *out, style wanted);

/* Seconds on a clock that never goes back. */
double seconds_now(void);

/* Whether to call progress_show now: never in the first second, often on a terminal, and every ten
 * seconds in a log. */
bool progress_due(void);

/* Writes one line to standard error. On a terminal it replaces the last one. */
void progress_show(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Removes the line, to make way for other output. */
void progress_clear(void);

#endif

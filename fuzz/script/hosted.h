/* What the script engine takes from an operating system. */
#ifndef PICKET_SCRIPT_HOSTED_H
#define PICKET_SCRIPT_HOSTED_H

#include <stdio.h>

#include "script/runner.h"

/* Large requests are mapped, so they cost nothing until touched. */
extern const script_memory script_hosted_memory;

/* Options with that memory, a reserve that fits the largest heap, and the walks that the target
 * uses: after every step for a fuzz target, else spaced. `subject` may be NULL for the target's
 * own, which SCRIPT_TARGET_CUSTOM does not have. */
script_run_options script_hosted_options(script_target target, const picket_subject *subject);

/* Prints "rule NAME broken at step N", then what was expected and what was seen. */
void script_print_verdict(FILE *out, const script_verdict *verdict);

#endif
